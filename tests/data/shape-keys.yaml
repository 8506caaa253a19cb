goal: Make it faster.
model: [openai/small, {name: openai/large, api_key_env: LARGE_KEY}]
maker: {candidates: 3}
tools: [bash, spawn_subagent]
memory: {max_size: 20 KB}
verification:
  - {metric: ./score, better: higher, target: 90%, min_gain: 0.5, pattern: 'score: (\S+)', timeout: 1m}
  - {agent: It is honest., panel: [openai/a, openai/b, openai/c], quorum: 2, judge: openai/large}
---
goal: The item is done.
items: {checklist: TODO.md}
maker: {panel: [openai/a, openai/b], judge: openai/large}
verification: {agent: It is right.}
---
goal: The question is answered.
maker: {debate: [openai/a, openai/b], rounds: 2}
verification: {agent: It is right.}
