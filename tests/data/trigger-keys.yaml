goal: The report is current.
verification:
  - agent: It is true.
trigger:
  every: {min: 2m, max: 30m}
  after: 30m
  "on":
    - issues.opened
    - loop.completed: {loop: triage, outcome: done}
    - approval.granted: {loop: triage}
  paths: src/
  changed: git rev-parse HEAD
  when: test -d logs
  cooldown: 24h
  until: done
