# yaml-language-server: $schema=../schemas/loop.schema.json
# Has several models answer a question about the code.
# loopctl run loops/panel.yaml --input question="Why is the import so slow?"
goal: "This question about the repository is answered: {{ inputs.question }}"
inputs:
  question: Which part of the code is most likely to hide a bug, and why?
maker:
  panel: [anthropic/claude-sonnet-4-6, openai/gpt-5, anthropic/claude-haiku-4-5]
  judge: anthropic/claude-opus-4-6
verification:
  - agent: It answers what was asked, and the files and lines that it cites show what it claims.
    model: openai/gpt-5
budget:
  max_turns: 2
  max_cost_usd: 5.00
