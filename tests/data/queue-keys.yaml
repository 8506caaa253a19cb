goal: "Issue {{ item.number }} is dealt with."
trigger: {schedule: "0 8 * * 1-5", timezone: Europe/Berlin}
items:
  github_issues:
    labels: [P1]
    state: open
    repos: [acme/shop]
    assignee: none
    creator: someone
    mentioned: someone
    milestone: 3
    type: Bug
  max: 10
  parallel: 4
triage:
  agent: Bugs are worked on.
  routes: {bug: work, other: skip}
tools:
  - github: {comment: 2, assign: ["@someone"], label: true, targets: [7]}
verification:
  - agent: It is right.
    revisions: 2
  - human: Ship it?
    until_approved: 5
publish:
  - pull_request: {base: develop, draft: true}
  - merge: main
  - {run: make deploy, env: [DEPLOY_KEY], timeout: 5m}
  - notify: TEAM_CHAT
handoff: {notify: $TEAM_CHAT, draft_pr: true}
