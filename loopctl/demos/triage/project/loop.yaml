name: triage
goal: Every open P1 issue has an owner and an action-plan comment.
items:
  github_issues: {labels: [P1]}
maker:
  instructions: >
    Find the code that the issue is about, and choose its owner from that. If the report is too thin
    to plan from, do not guess: ask the one question that would unblock it, and add needs-info.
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
