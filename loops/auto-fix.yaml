# yaml-language-server: $schema=../schemas/loop.schema.json
# Opens pull requests for serious bugs, and sorts the rest.
goal: The bug is fixed, and a new test fails without the fix.
items:
  github_issues: {labels: [bug]}
  max: 5
triage:
  agent: >
    P0: serious, and the report says enough to reproduce it. P1: may be serious, but cannot be
    reproduced from the report. P2: minor, or has an easy workaround.
  routes:
    P0: work
    P1: loops/ask-for-reproduction.yaml
    P2: loops/label-minor.yaml
tools: [read_file, search, edit_file, write_file, bash, github]
verification:
  - run: pytest -q
  - agent: The change fixes the cause of the reported bug, adds a test for it, and does nothing else.
    revisions: 3
publish: pull_request
handoff: draft_pr
budget:
  max_turns: 8
  max_cost_usd: 5.00
