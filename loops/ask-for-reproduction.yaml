# yaml-language-server: $schema=../schemas/loop.schema.json
# Asks a reporter for what is needed to reproduce a bug.
# auto-fix.yaml routes P1 bugs here. On its own, it takes those labelled unconfirmed.
goal: The reporter is asked for exactly what is missing to reproduce the bug.
items:
  github_issues: {labels: [unconfirmed]}
maker:
  instructions: Ask in one short comment, with defer set, so that a reply brings the issue back.
tools:
  - read_file
  - search
  - github: {comment: 1}
verification:
  - agent: The comment defers the item, asks only for what the issue does not say yet, and is courteous.
    revisions: 2
