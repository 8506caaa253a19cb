# yaml-language-server: $schema=../schemas/loop.schema.json
# Raises line coverage to 90%.
# Needs coverage.py in the project's environment.
goal: The tests cover at least 90% of the lines.
maker:
  instructions: Take one module in each turn, starting with the one that has the most lines uncovered.
tools: [read_file, search, edit_file, write_file, bash]
workspace:
  editable: [/tests/]
verification:
  - run: pytest -q
  - metric: |
      coverage run --source=. --omit='tests/*' -m pytest -q
      coverage report --format=total --precision=2 --fail-under=0
    name: coverage
    better: higher
    target: 90
  - agent: >
      Each new test asserts what the code should do, and would fail if the code were wrong. No existing test
      is weakened, and nothing changes how coverage is measured.
budget:
  max_turns: 25
  max_cost_usd: 8.00
  max_time: 2h
