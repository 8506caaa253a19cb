# yaml-language-server: $schema=../schemas/loop.schema.json
# Makes a flaky suite pass five times in a row.
goal: The test suite passes five times in a row, with no test skipped.
maker:
  instructions: >
    Run the failing test many times to reproduce it, then remove the cause: shared state, ordering,
    the clock, randomness or a race. Retries and longer sleeps only hide it.
tools: [read_file, search, edit_file, write_file, bash]
verification:
  - run: pytest -q
    times: 5
    skips: none
budget:
  max_turns: 10
