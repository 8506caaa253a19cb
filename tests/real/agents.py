"""Real coding agents, each installed into a folder of its own."""

import sys

from tests.real.downloads import cached, run
from tests.support.project import BIN

PACKAGES = {
    "claude": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.4",
    "opencode": "opencode-ai@1.19.5",
    "gemini": "@google/gemini-cli@0.72.0",
    "aider": "aider-chat@0.86.2",
}


def installed(name):
    """The folder that holds its program."""
    package = PACKAGES[name]

    def fill(folder):
        if name != "aider":
            return run("npm", "install", "--prefix", folder, "--no-audit", "--no-fund", package)
        run(BIN / "uv", "venv", "--python", sys.executable, folder)
        return run(
            BIN / "uv", "pip", "install", "--compile-bytecode", "--python", folder, package.replace("@", "==")
        )

    folder = cached(f"agent-{name}-{package.rpartition('@')[2]}", fill)
    return folder / ("bin" if name == "aider" else "node_modules/.bin")
