# yaml-language-server: $schema=../schemas/loop.schema.json
# Writes a security report, which a checker spot-checks.
# loopctl run loops/security-audit.yaml --input area="the upload handlers"
goal: SECURITY-AUDIT.md lists the real security weaknesses in {{ inputs.area }}, most serious first.
inputs:
  area: this repository
maker:
  instructions: >
    Follow untrusted input to where it is used: shells, queries, paths, templates, deserialisers.
    Give each finding its file and line, how it could be exploited, and a fix. End with what you
    did not examine. "No findings" is a fine result if it is true.
tools: [read_file, search, write_file, edit_file]
workspace:
  editable: [/SECURITY-AUDIT.md]
verification:
  - run: test -s SECURITY-AUDIT.md
  - agent: >
      Spot-check at least three findings, or all if there are fewer: the cited file and line exist
      and show what is claimed. No finding is invented or padded, and the report says what it left out.
budget:
  max_turns: 4
