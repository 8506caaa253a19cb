# yaml-language-server: $schema=../schemas/loop.schema.json
# Fixes lint with a command, and no model.
goal: Ruff reports nothing, and the code is formatted.
maker:
  run: |
    ruff check --fix --exit-zero .
    ruff format .
verification:
  - run: ruff check .
  - run: ruff format --check .
budget:
  max_stalled_turns: 1 # the same command would only do the same again
