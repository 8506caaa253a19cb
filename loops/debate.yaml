# yaml-language-server: $schema=../schemas/loop.schema.json
# Has two models debate a design question.
# loopctl run loops/debate.yaml --input question="Should the cache move into its own process?"
goal: "This design question has one recommendation, with its reasons and its costs: {{ inputs.question }}"
inputs:
  question: What one change would do the most to make this code easier to maintain?
maker:
  debate: [anthropic/claude-sonnet-4-6, openai/gpt-5]
  rounds: 3
verification:
  - agent: It makes one clear recommendation, names what that costs, and its claims about the code are true.
    model: anthropic/claude-opus-4-6
budget:
  max_turns: 2
  max_cost_usd: 5.00
