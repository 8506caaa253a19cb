# yaml-language-server: $schema=../schemas/loop.schema.json
# Labels minor bugs P2.
# auto-fix.yaml routes P2 bugs here. On its own, it takes every bug. The label must exist.
goal: A minor bug has the label P2, and any other is left alone.
items:
  github_issues: {labels: [bug]}
tools:
  - github: {label: [P2]}
verification:
  - agent: The label P2 is added if, and only if, the bug is minor or has an easy workaround.
    revisions: 1
