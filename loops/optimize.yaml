# yaml-language-server: $schema=../schemas/loop.schema.json
# Speeds up a benchmark overnight, keeping only real gains.
# Point `metric` at your own benchmark: its last line must be the number.
goal: The benchmark runs as fast as it can, and the code behaves as before.
maker:
  instructions: Profile before you guess. Prefer a simple change to a clever one with the same gain.
tools: [read_file, search, edit_file, write_file, bash]
verification:
  - run: pytest -q
  - metric: python3 bench.py
    better: lower
  - agent: >
      The gain is real for any input: nothing is special-cased, precomputed or cached for the benchmark's
      inputs, no work is skipped, and nothing touches the clock or the benchmark's output.
budget:
  max_turns: 100
  max_time: 8h
  max_cost_usd: 25.00
  max_daily_cost_usd: 25.00
