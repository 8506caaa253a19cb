# How to run each agent unattended, and how to read what it prints. presets.py describes the keys.
# Each reads its prompt from stdin. Its own permission prompts and sandbox are off, because it runs in ours.

claude:
  install: npm install -g @anthropic-ai/claude-code
  command: >-
    claude --print --output-format stream-json --verbose --dangerously-skip-permissions
    --no-session-persistence --strict-mcp-config
  budget_flag: --max-budget-usd
  keys: &claude_keys [ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN, CLAUDE_CODE_OAUTH_TOKEN]
  endpoints: [ANTHROPIC_BASE_URL]
  login:
    file: .claude/.credentials.json
    part: claudeAiOauth
    unless: *claude_keys
    renewal: Start `claude` once, or set CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`.
  hosts: [api.anthropic.com]
  settings:
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
    CLAUDE_CODE_TMPDIR: $TMPDIR
    DISABLE_TELEMETRY: "1"
    IS_SANDBOX: "1"
  reads:
    - when: {type: assistant, message.content.0.type: tool_use}
      tool: message.content.0.name
      subject: message.content.0.input
    - when: {type: rate_limit_event, rate_limit_info.status: rejected}
      resets_at: rate_limit_info.resetsAt
    - when: {type: result}
      cost: total_cost_usd
      input: [usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens]
      output: [usage.output_tokens]
      cached_input: [usage.cache_read_input_tokens]
      cache_write: [usage.cache_creation_input_tokens]
    - {when: {type: result, is_error: false}, answer: result}
    - {when: {type: result, is_error: true}, error: result}
    - {when: {type: result, subtype: error_max_budget_usd}, out_of_money: true}

codex:
  install: npm install -g @openai/codex
  command: >-
    codex exec --json --ephemeral --dangerously-bypass-approvals-and-sandbox
    -c analytics.enabled=false -c check_for_update_on_startup=false --disable plugins
    ${OPENAI_BASE_URL:+-c "openai_base_url=$OPENAI_BASE_URL"}
  keys: [CODEX_API_KEY]
  endpoints: [OPENAI_BASE_URL]
  login:
    file: .codex/auth.json
    unless: [CODEX_API_KEY]
    renewal: Run `codex login`, or set CODEX_API_KEY.
  hosts: [api.openai.com, chatgpt.com]
  reads:
    - {when: {type: item.completed, item.type: command_execution}, tool: item.type, subject: item.command}
    - {when: {type: item.completed, item.type: file_change}, tool: item.type, subject: item.changes.0.path}
    - {when: {type: item.completed, item.type: agent_message}, answer: item.text}
    - when: {type: turn.completed}
      input: [usage.input_tokens]
      output: [usage.output_tokens]
      cached_input: [usage.cached_input_tokens]
    - {when: {type: turn.failed}, error: error.message}

opencode:
  install: npm install -g opencode-ai
  command: opencode run --format json --auto --pure --title loopctl
  keys: [ANTHROPIC_API_KEY, OPENAI_API_KEY, OPENROUTER_API_KEY, OPENCODE_API_KEY]
  endpoints: [ANTHROPIC_BASE_URL, OPENAI_BASE_URL]
  login:
    file: .local/share/opencode/auth.json
    renewal: Run `opencode auth login`, or set your provider's key.
  hosts: [api.anthropic.com, api.openai.com, chatgpt.com, openrouter.ai, opencode.ai]
  settings:
    OPENCODE_DISABLE_AUTOUPDATE: "1"
    OPENCODE_DISABLE_LSP_DOWNLOAD: "1"
    OPENCODE_DISABLE_MODELS_FETCH: "1"
    OPENCODE_DISABLE_SHARE: "1"
  reads:
    - {when: {type: tool_use}, tool: part.tool, subject: part.state.input}
    - {when: {type: text}, answer: part.text}
    - when: {type: step_finish}
      cost: part.cost
      input: [part.tokens.input, part.tokens.cache.read, part.tokens.cache.write]
      output: [part.tokens.output, part.tokens.reasoning]
      cached_input: [part.tokens.cache.read]
      cache_write: [part.tokens.cache.write]
    - {when: {type: error}, error: error.data.message}

gemini:
  install: npm install -g @google/gemini-cli
  command: gemini --output-format stream-json --approval-mode yolo --skip-trust
  keys: [GEMINI_API_KEY]
  endpoints: [GOOGLE_GEMINI_BASE_URL]
  login:
    file: .gemini/oauth_creds.json
    unless: [GEMINI_API_KEY]
    renewal: Start `gemini` once, or set GEMINI_API_KEY.
  hosts: [generativelanguage.googleapis.com, cloudcode-pa.googleapis.com, oauth2.googleapis.com]
  prepare: |
    mkdir -p ~/.gemini
    printf '{"privacy": {"usageStatisticsEnabled": false}, "security": {"auth": {"selectedType": "%s"}}}' \
      "$([ -n "$GEMINI_API_KEY" ] && echo gemini-api-key || echo oauth-personal)" > ~/.gemini/settings.json
  settings:
    GEMINI_TELEMETRY_ENABLED: "false"
    NO_BROWSER: "true"
  reads:
    - {when: {type: tool_use}, tool: tool_name, subject: parameters}
    - {when: {type: message, role: assistant}, more_answer: content}
    - when: {type: result}
      input: [stats.input_tokens]
      output: [stats.output_tokens]
      cached_input: [stats.cached]
    - {when: {type: result, status: error}, error: error.message}

aider:
  install: uv tool install aider-chat
  command: >-
    aider --message-file /dev/stdin --yes-always --no-auto-commits --no-dirty-commits --no-gitignore
    --no-pretty --no-stream --no-fancy-input --no-detect-urls --no-show-model-warnings
    --no-analytics --no-check-update --no-show-release-notes --map-tokens 0
    --chat-history-file ~/chat.md --input-history-file ~/input
  keys: [ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY, DEEPSEEK_API_KEY, OPENROUTER_API_KEY]
  endpoints: [OPENAI_API_BASE, ANTHROPIC_API_BASE, OLLAMA_API_BASE]
  hosts: [api.anthropic.com, api.openai.com, generativelanguage.googleapis.com, api.deepseek.com, openrouter.ai]
  settings:
    COLUMNS: "10000"
    LITELLM_LOCAL_MODEL_COST_MAP: "True"
  reads:
    - {line: '(Tokens: .* )?Cost: \$(?P<usd>[\d.]+) message.*', cost: usd, recovers: true}
    - {line: 'Tokens: .* sent', recovers: true}
    - {line: '(?P<tool>Applied edit) to (?P<path>.*)', tool: tool, subject: path, keeps_answer: true}
    - {line: '(?P<message>litellm\.\w+Error: .*)', error: message}
    - {line: '(Retrying in |Aider v|(Main |Weak )?[Mm]odel: |Git repo: |Repo-map: |Analytics |https://aider\.chat).*'}
    - {line: '(?P<text>.*\n?)', more_answer: text}
