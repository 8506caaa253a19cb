# yaml-language-server: $schema=../schemas/loop.schema.json
# Works through a TODO.md or prd.json, one commit an item.
# loopctl run loops/backlog.yaml --input list=prd.json
goal: The item is built as it is described, with tests.
inputs:
  list: TODO.md
items:
  checklist: "{{ inputs.list }}"
tools: [read_file, search, edit_file, write_file, bash]
verification:
  - run: pytest -q
  - agent: All that the item asks for is there and is tested, with no stub, and nothing else was changed.
budget:
  max_turns: 6
  max_stalled_turns: 3
  max_cost_usd: 15.00
  max_time: 4h
