# yaml-language-server: $schema=../schemas/loop.schema.json
# Answers issues, citing file and line.
goal: The issue has one helpful reply, grounded in this repository's code.
items:
  github_issues: {assignee: none}
  max: 10
triage:
  agent: >
    A bug reports behaviour that differs from what is intended. A question asks how something works.
    Anything else, such as a feature request, spam or an issue that a maintainer has answered, is other.
  routes: {bug: work, question: work, other: skip}
maker:
  instructions: >
    Investigate before you write. Cite each claim as path:line. Say what you could not determine,
    and promise nothing on the maintainers' behalf.
tools:
  - read_file
  - search
  - github: {comment: 1}
verification:
  - agent: >
      Open every cited file and line, and refuse the reply if one does not show what is claimed.
      The reply answers what was asked, is courteous, and promises nothing.
    revisions: 2
