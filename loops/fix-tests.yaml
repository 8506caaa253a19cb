# yaml-language-server: $schema=../schemas/loop.schema.json
# Makes the test suite pass.
goal: The test suite passes.
tools: [read_file, search, edit_file, write_file, bash]
verification:
  - run: pytest -q
