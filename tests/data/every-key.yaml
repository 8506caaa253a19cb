name: Café nightly
goal: The test suite passes.
inputs:
  area: api
mode: act
model:
  name: openai/local
  api_base: http://127.0.0.1:8080/v1
  api_key_env: LOCAL_API_KEY
  max_output_tokens: 8000
  params:
    temperature: 0.2
  price:
    input: 0.25
    output: 1.25
    cached_input: 0
    cache_write: 0.3
maker:
  instructions: |
    Keep changes small.
    Fix causes, not symptoms.
  context: [AGENTS.md]
  run: make format
tools: [read_file, search, edit_file, write_file, bash]
verification:
  - run: pytest -q
    name: tests
    times: 2
    timeout: 5m
    report: build/junit.xml
    skips: none
    hidden: false
    network: true
  - agent: No test was weakened.
    name: review
    model: anthropic/claude-sonnet-4-6
memory:
  file: notes/nightly.md
budget:
  max_turns: 15
  max_stalled_turns: 4
  max_steps: 30
  max_cost_usd: 1.50
  max_tokens: 500000
  max_time: 1h30m
  max_daily_cost_usd: 12
  max_failed_runs: 2
workspace:
  setup: make install
  editable: [src/]
  protected: ["*.lock"]
  hidden: [tests/held_out/]
  copy: [local.cfg]
  env: [DATABASE_URL]
  network: false
  sandbox: auto
trigger: manual
