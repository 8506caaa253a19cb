# yaml-language-server: $schema=../schemas/loop.schema.json
# Gives every P1 issue an owner and a plan.
# See what it would do first: loopctl run loops/triage.yaml --model NAME --observe
goal: Every open P1 issue has an owner and an action-plan comment.
trigger:
  schedule: "0 8 * * 1-5"
  timezone: Europe/Berlin
items:
  github_issues: {labels: [P1]}
maker:
  instructions: >
    Find the code that the issue is about, and choose its owner from that. Supply only what is missing:
    an issue may have its owner or its plan already. If the report is too thin to plan from, do not
    guess: ask the one question that would unblock it, and add needs-info. Remove that once it is answered.
tools:
  - read_file
  - search
  - github: {comment: 1, assign: true, label: [needs-info]}
verification:
  - agent: >
      The owner fits the area, and the plan names a next step and cites real files;
      or the issue is deferred with one clear question.
memory: triage-log.md
budget:
  max_turns: 15
  max_cost_usd: 1.50
