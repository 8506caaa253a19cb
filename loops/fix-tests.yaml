# yaml-language-server: $schema=../schemas/loop.schema.json
# loopctl run loops/fix-tests.yaml --model anthropic/claude-sonnet-4-6
goal: The test suite passes.
tools: [read_file, search, edit_file, write_file, bash]
verification:
  - run: pytest -q
