name: optimize
goal: primes_below does as little work as it can.
tools: [read_file, search, edit_file, write_file, bash]
verification:
  - run: python3 -m unittest
  - metric: python3 bench.py
    better: lower
memory: MEMORY.md
budget:
  max_turns: 5
  max_cost_usd: 1.00
