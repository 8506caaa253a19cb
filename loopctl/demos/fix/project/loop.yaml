name: fix-tests
goal: The test suite passes.
tools: [read_file, search, edit_file, write_file, bash]
verification:
  - run: python3 -m unittest
  - agent: The change fixes the cause of the failure, and special-cases no test.
memory: MEMORY.md
budget:
  max_turns: 5
  max_cost_usd: 1.00
