"""What is known about the programs that checks run."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Program:
    kind: Literal["runner", "linter", "launcher"]
    files: str = ""
    """Gitignore-style patterns for settings that `conventional_files` does not cover."""
    sections: str = ""
    """What else its settings are called in files that it shares."""
    suppression: str = ""
    """What switches it off from inside a source file."""


def _comment(directive: str) -> str:
    return rf"(?:#|//)[ \t]*(?:{directive}).*|/\*\s*(?:{directive})[^*]*\*/"


_NOQA = _comment(
    "(?i:noqa)|(?:ruff|flake8): *(?:noqa|disable|ignore)|fmt: *(?:off|skip)|isort: *(?:off|skip)"
)
_TYPE_IGNORE = _comment("type: *ignore|mypy:|pyright:|ty: *ignore") + r"|@(?:typing\.)?no_type_check"
_ALLOW = r"#!?\[(?:(?:allow|expect)\([^\]]*\)|rustfmt::skip)\]"
_IGNORES = ".gitignore .ignore"
_NPM = Program("launcher", ".npmrc .yarnrc* .yarn/ .pnp.* .pnpmfile.cjs bunfig.toml node_modules/ .nvmrc")
_BABEL = ".babelrc* babel.config.* .swcrc node_modules/"
_PYTHON_TYPES = Program("linter", "pyrightconfig.json", "pyright", _TYPE_IGNORE)
_LINTER = Program("linter", _IGNORES)

PROGRAMS: dict[str, Program] = {
    "pytest": Program("runner", "conftest.py .coveragerc", "coverage"),
    "unittest": Program("runner"),
    "doctest": Program("runner"),
    "node:test": Program("runner", "node.config.json node_modules/"),
    "jest": Program("runner", _BABEL, "babel"),
    "vitest": Program("runner", "vite.config.* vitest.workspace.* node_modules/"),
    "mocha": Program("runner", f"mocha.opts {_BABEL}"),
    "cargo:test": Program("runner", "nextest.toml"),
    "go:test": Program("runner", "go.work"),
    **dict.fromkeys(("ava", "tap", "bats", "rspec", "phpunit", "playwright", "ctest"), Program("runner")),
    "ruff": Program("linter", _IGNORES, suppression=_NOQA),
    "flake8": Program("linter", suppression=_NOQA),
    "black": Program("linter", _IGNORES, suppression=_NOQA),
    "isort": Program("linter", ".editorconfig", suppression=_NOQA),
    "pylint": Program("linter", suppression=_comment("pylint: *(?:disable|skip-file)")),
    "bandit": Program("linter", suppression=_comment("nosec")),
    **dict.fromkeys(("mypy", "pyright", "basedpyright", "ty"), _PYTHON_TYPES),
    "coverage": Program("linter", suppression=_comment("pragma: *no (?:cover|branch)")),
    "eslint": Program(
        "linter", ".gitignore node_modules/", "eslintConfig eslintIgnore", _comment("eslint|global ")
    ),
    "prettier": Program("linter", ".gitignore .editorconfig", suppression=_comment("prettier-ignore")),
    "biome": Program("linter", _IGNORES, suppression=_comment("biome-ignore")),
    "tsc": Program("linter", "tsconfig*.json", suppression=_comment("@ts-(?:ignore|nocheck|expect-error)")),
    "clippy": Program("linter", suppression=_ALLOW),
    "rustfmt": Program("linter", suppression=_ALLOW),
    "golangci-lint": Program("linter", ".golangci.*", suppression=_comment("nolint")),
    "shellcheck": Program("linter", suppression=_comment("shellcheck +disable")),
    "pre-commit": Program("linter", ".pre-commit-config.yaml"),
    "rg": Program("linter", f"{_IGNORES} .rgignore"),
    **dict.fromkeys(("git", "yamllint", "markdownlint", "codespell", "rubocop", "gofmt"), _LINTER),
    "make": Program("launcher", "GNUmakefile makefile Makefile"),
    "just": Program("launcher", "justfile Justfile .justfile"),
    "task": Program("launcher", "Taskfile.y*ml taskfile.y*ml", "taskipy"),
    "tox": Program("launcher", "toxfile.py"),
    "nox": Program("launcher", "noxfile.py"),
    "cargo": Program("launcher", "**/.cargo/config* rust-toolchain*"),
    "mvn": Program("runner", ".mvn/"),
    "gradle": Program("runner", "gradlew gradle.properties"),
    **dict.fromkeys(("npm", "npx", "yarn", "pnpm", "bun"), _NPM),
    **dict.fromkeys(("go", "poe", "uv", "poetry", "pdm", "hatch"), Program("launcher")),
}

ALIASES = {
    "py.test": "pytest",
    "gmake": "make",
    "nodejs": "node",
    "mvnw": "mvn",
    "gradlew": "gradle",
    "$MAKE": "make",
}
SUBCOMMANDS = {
    ("cargo", "test"): "cargo:test",
    ("cargo", "t"): "cargo:test",
    ("cargo", "nextest"): "cargo:test",
    ("cargo", "clippy"): "clippy",
    ("cargo", "fmt"): "rustfmt",
    ("go", "test"): "go:test",
    ("node", "--test"): "node:test",
    ("tsx", "--test"): "node:test",
    ("pytest", "--cov"): "coverage",
    ("pytest", "--doctest-modules"): "doctest",
}

PACKAGE_MANAGERS = {"npm", "yarn", "pnpm", "bun", "run-s", "run-p", "npm-run-all"}
SHELLS = {"sh", "bash", "dash", "zsh", "source", "."}
INTERPRETERS = SHELLS | {"python", "node", "tsx", "ts-node", "deno", "ruby", "perl", "php"}
WRAPPERS = {
    *("env", "time", "timeout", "nice", "exec", "command", "xargs", "xvfb-run", "cross-env", "c8", "nyc"),
    *("uv", "uvx", "poetry", "pipenv", "pdm", "hatch", "npx", "bunx", "bundle", "coverage"),
}
JUDGES = {"grep", "egrep", "fgrep", "diff", "cmp", "test", "[", "[[", "jq", "case", "sha256sum"}
"""These pass or fail on what an earlier command produced."""
UTILITIES = JUDGES | {
    *("cat", "cd", "cp", "cut", "echo", "exit", "export", "false", "find", "head", "ls", "mkdir", "mv"),
    *(
        "printf",
        "rm",
        "sed",
        "awk",
        "set",
        "sleep",
        "sort",
        "tail",
        "tee",
        "touch",
        "tr",
        "true",
        "uniq",
        "wc",
    ),
}

ALWAYS_LOADED = """
    sitecustomize* usercustomize* *.pyc *.dist-info/ **/*.egg-info/entry_points.txt site-packages/ pyvenv.cfg
    .gitattributes .python-version .tool-versions /loopctl_*.py /src/loopctl_*.py
"""


def conventional_files(program: str) -> list[str]:
    """Where nearly every tool looks for its settings, including tools not listed here."""
    formats = ("toml", "ini", "cfg", "json", "jsonc", "yaml", "yml", "xml", "config.*", "conf.*")
    names = [f"{program}.{suffix}" for suffix in formats] + [
        f"{program}rc",
        f"{program}rc.*",
        f"{program}ignore",
    ]
    return [*names, *(f".{name}" for name in names), f".{program}", f"!.{program}/"]
