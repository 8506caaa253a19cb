# yaml-language-server: $schema=../schemas/loop.schema.json
# Patches the docs once for each manifest change or release.
goal: The documentation agrees with the manifests and with the latest release.
trigger:
  # One run at first, then one for each change to a manifest and for each new tag.
  changed: |
    git ls-tree HEAD -- pyproject.toml requirements.txt package.json Cargo.toml go.mod
    git describe --tags --abbrev=0 || true
maker:
  instructions: >
    Use git log to see what changed in the manifests. Then correct only the statements that it made untrue:
    versions, install commands, supported platforms. If the documentation is right already, say "No change."
    If the manifests, the lock file and the changelog contradict each other, do not pick one: give up, and
    quote both, for a maintainer to decide.
tools: [read_file, search, edit_file, bash]
workspace:
  editable: ["*.md", "*.rst", /docs/]
verification:
  - agent: >
      Each edit is backed by a manifest or a tag, and nothing else is reworded. No statement about a
      dependency or a version is left that the manifests contradict. Making no edit is right if none is needed.
      Escalate if the sources contradict each other.
    revisions: 2
budget:
  max_turns: 4
  max_cost_usd: 1.00
