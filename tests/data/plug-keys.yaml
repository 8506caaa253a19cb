goal: The digest is written.
maker:
  cli: {name: claude, model: sonnet, args: [--effort, low], env: [EXTRA], hosts: [api.example.com], acp: null}
tools:
  - web_fetch: [example.com, "*.example.org", "localhost:8080"]
  - mcp: {name: git, command: mcp-server-git, env: [GIT_TOKEN], read: [git_log], timeout: 30s}
  - mcp: {name: far, url: "https://example.com/mcp", api_key_env: FAR_TOKEN, read: [find], write: []}
items:
  feeds:
    urls: ["https://example.com/feed"]
    about: Agents
    model: openai/text-embedding-3-small
    since: 3d
    top: 5
    min_similarity: 0.4
verification:
  - agent: It is right.
