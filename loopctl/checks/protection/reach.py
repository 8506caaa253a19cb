"""Following a command through wrappers, makefiles, package scripts and scripts."""

import json
import posixpath
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import pairwise

from loopctl.checks.protection import names, programs, scripts
from loopctl.checks.protection.inline import has_python_tests
from loopctl.checks.protection.programs import PROGRAMS
from loopctl.checks.protection.scripts import Command
from loopctl.checks.protection.tree import Listing, stem

_SETTINGS_FLAG = re.compile(
    r"-[cf]|--(config(-file)?|rcfile|project|require|import|loader|env-file|test-reporter)"
)
_NOT_BEFORE_TESTS = re.compile(r"-[kmpo]|--(cov|ignore|deselect|include|exclude|findRelated|collectCov).*")
_FOLDER_FLAGS = {"-C", "--directory", "--prefix", "--cwd", "--dir"}
_PROGRAM_NAMES = {"app", "main", "cli", "server", "index", "__main__", "build"}
_JUDGING = re.compile(
    r"^\s*assert\b|\bassert[.(]|exit\(\s*(1|0 if|.*\? *[01])|SystemExit\(|exitCode", re.MULTILINE
)
_TASK_FILES = {
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "tox": ("tox.ini", "tox.toml"),
    "nox": ("noxfile.py",),
    "pre-commit": (".pre-commit-config.yaml",),
}


class Reach:
    """Everything that one command was seen to depend on."""

    def __init__(self, command: str, tree: Listing) -> None:
        self.command = command
        self._tree = tree
        self._followed: set[tuple[str, str]] = set()
        self.programs: set[str] = set()
        self.verifier: set[str] = set()
        """Scripts, settings and expected output."""
        self.subjects: set[str] = set()
        """The programs under test, which need not exist yet."""
        self.test_paths: set[str] = set()
        """Files and folders handed to a test runner."""
        self.targets: set[str] = set()
        """Where a new file or folder would tell make that it has nothing to do."""
        self.named: set[str] = set()
        self.executed: set[str] = set()
        """Programs and scripts, as the command spells them."""
        self.inline_code: list[str] = []
        self.opaque = False
        """Whether it runs something that may itself run tests."""
        self._follow(command, "")

    def of_kind(self, kind: str) -> set[str]:
        return {name for name in self.programs if name in PROGRAMS and PROGRAMS[name].kind == kind}

    def _follow(self, script: str, folder: str) -> None:
        if (script, folder) in self._followed:
            return
        self._followed.add((script, folder))
        commands = list(scripts.commands(script))
        written = {
            path for command in commands for word in command.writes for path in self._find(word, folder)
        }
        for position, command in enumerate(commands):
            for word in (*command.words, *command.reads, *":".join(command.settings).split(":")):
                self.named.update(self._find(word, folder))
            if command.words[:1] == ["cd"]:
                folder = next(iter(self._find(command.words[-1], folder)), "")
            elif command.words:
                later = (each.words[0] for each in commands[position + 1 :] if each.words)
                judged = command.substituted or not programs.JUDGES.isdisjoint(later)
                self._run(command, command.words, folder, judged=judged)
        self.verifier -= written

    def _run(self, command: Command, words: list[str], folder: str, *, judged: bool) -> None:
        """`judged` means that what counts is this command's output, rather than its exit code."""
        program, arguments = _program(words[0]), words[1:]
        self.executed.add(words[0])
        for flag, value in _options(arguments):
            found = self._find(value, folder)
            if flag in _FOLDER_FLAGS and found:
                folder = found[0]
            elif _SETTINGS_FLAG.fullmatch(flag) and (
                program in PROGRAMS or program in ("node", "grep", "awk")
            ):
                self.verifier.update(self._tree.files.intersection(found))
        flags = {word.partition("=")[0] for word in arguments}
        tools = {
            tool for (name, word), tool in programs.SUBCOMMANDS.items() if name == program and word in flags
        }
        if program in PROGRAMS or tools:
            self._use({program} | tools, arguments, folder)

        if program in programs.WRAPPERS or (program in programs.PACKAGE_MANAGERS and "exec" in arguments):
            if inner := self._wrapped(arguments, folder):
                self._run(command, inner, folder, judged=judged)
        elif program in programs.INTERPRETERS and not tools:
            self._interpret(command, program, arguments, folder, judged=judged)
        elif program in programs.PACKAGE_MANAGERS:
            self._package_scripts(arguments, folder)
        elif program == "make":
            self._make(arguments, folder)
        elif program in ("diff", "cmp"):
            self._compare([*arguments, *command.reads], folder)
        elif program in PROGRAMS:
            self.verifier.update(self._tree.files.intersection(self._find(words[0], folder)))
        elif "/" in words[0]:
            self._execute(command, words[0], folder, judged=judged)
        elif program not in programs.UTILITIES:
            self.opaque |= not judged
            self._use({program} | (PROGRAMS.keys() & arguments), [], folder)

    def _use(self, used: set[str], arguments: list[str], folder: str) -> None:
        self.programs |= used
        if used & self.of_kind("runner"):
            for previous, word in pairwise(["", *arguments]):
                if not word.startswith("-") and not _NOT_BEFORE_TESTS.fullmatch(previous):
                    self.test_paths.update(self._find(word, folder, module="unittest" in used))
        for name in (name for program in used for name in _TASK_FILES.get(program, ())):
            for path in self._find(name, folder):
                self._scan(path, folder)

    def _wrapped(self, arguments: list[str], folder: str) -> list[str]:
        """Options take values that cannot be told from a program's name, so prefer a name that we know."""
        plain = [at for at, word in enumerate(arguments) if not re.match(r"-|\w+=|\d|(run|exec)$", word)]
        known = PROGRAMS.keys() | programs.INTERPRETERS
        likely = [
            at
            for at in plain
            if _program(arguments[at]) in known
            or self._tree.files.intersection(self._find(arguments[at], folder))
        ]
        inner = arguments[(likely or plain)[0] :] if plain else []
        return ["python", *inner] if inner and inner[0].endswith(".py") else inner

    def _interpret(
        self, command: Command, program: str, words: list[str], folder: str, *, judged: bool
    ) -> None:
        self.programs.add(program)
        for at, word in enumerate(words):
            previous = words[at - 1] if at else ""
            if (
                word.startswith("-")
                or word == "run"
                or previous in ("-W", "-X", "-r", "--require", "--import")
            ):
                continue
            if program in programs.SHELLS and re.fullmatch(r"-\w*c", previous):
                self._follow(word, folder)
            elif program in programs.SHELLS and re.fullmatch(r"-\w*o", previous):
                continue
            elif (
                previous == "-m" and word not in PROGRAMS and (found := self._find(word, folder, module=True))
            ):
                self._execute(command, found[0], "", judged=judged)
            elif previous == "-m":
                self._run(command, words[at:], folder, judged=judged)
            elif program in programs.SHELLS or previous not in ("-c", "-e", "-p"):
                self._execute(command, word, folder, judged=judged, sourced=program in ("source", "."))
            else:
                self.inline_code.append(word)
            return

    def _execute(
        self, command: Command, word: str, folder: str, *, judged: bool, sourced: bool = False
    ) -> None:
        paths = self._tree.files.intersection(self._find(word, folder))
        self.executed.add(word)
        self.named |= paths
        if not paths and judged and not names.like_check(word):
            self.subjects.add(posixpath.normpath(word))
        self.opaque |= not paths and not judged
        for path in paths:
            if sourced and self._is_library(path):
                continue
            if sourced or self._is_judge(path, judged=judged):
                self.verifier.add(path)
                self._open(path, folder)
            else:
                self.subjects.add(path)
        if judged:
            given = [path for each in (*command.words, *command.reads) for path in self._find(each, folder)]
            inputs = self._tree.files.intersection(given) - paths
            self.verifier.update(
                path for path in inputs if not (names.is_code(path) or names.like_product(path))
            )

    def _is_judge(self, path: str, *, judged: bool) -> bool:
        """Whether an executed file checks the work, as opposed to being the work."""
        text = self._tree.text(path)
        is_work = judged or stem(path) in _PROGRAM_NAMES
        if names.like_check(path) or (names.in_tooling(path) and not (is_work or names.like_generator(path))):
            return True
        if self._is_shell(path):
            inner = Reach(text, Listing(self._tree.files - {path}))
            return bool(
                inner.of_kind("runner") or inner.of_kind("linter") - {"git"} or (inner.named and not judged)
            )
        if is_work:
            return False
        others = {stem(other) for other in self._tree.files if other != path}
        uses_others = not others.isdisjoint(re.findall(r"\w+", text))
        if re.search(r"pytest\.main|unittest\.main|node:test", text):
            return uses_others or not has_python_tests(text)  # or else it holds the code that it tests
        return bool(_JUDGING.search(text)) and uses_others

    def _is_library(self, path: str) -> bool:
        """Shell functions that a test reads in, in order to call them."""
        is_support = names.like_check(path) or names.like_helper(path) or names.in_tooling(path)
        text = self._tree.text(path)
        return (
            not is_support
            and bool(re.search(r"(?m)^(function +\w|\w+ *\(\))", text))
            and not Reach(text, Listing([])).of_kind("runner")
        )

    def _is_shell(self, path: str) -> bool:
        return path.endswith((".sh", ".bash")) or bool(re.match(r"#!.*sh\b", self._tree.text(path)))

    def _open(self, path: str, folder: str) -> None:
        self.opaque = True
        if self._is_shell(path):
            own_folder = re.compile(r"\$\(dirname [^)]*\)|\$\{(BASH_SOURCE|0)%/\*\}")
            self._follow(own_folder.sub(posixpath.dirname(path) or ".", self._tree.text(path)), folder)
        else:
            self._scan(path, folder)

    def _scan(self, path: str, folder: str) -> None:
        """In a language that we do not parse, any mention of a tool or of another check counts."""
        self.opaque = True
        mentioned = set(re.findall(r"[\w./:-]+", self._tree.text(path)))
        self.programs |= {word for word in mentioned & PROGRAMS.keys() if PROGRAMS[word].kind != "launcher"}
        others = {other for word in mentioned for other in self._find(word, folder)}
        self.named.update(filter(names.like_secret, others))
        for other in others & self._tree.files:
            if other not in self.verifier and (names.like_check(other) or names.like_expectation(other)):
                self.verifier.add(other)
                self._open(other, folder)

    def _compare(self, words: list[str], folder: str) -> None:
        sides = [path for word in words for path in self._find(word, folder) if path]
        expected = [path for path in sides if names.like_expectation(path)]
        if not expected and len(sides) == 1 and not names.like_product(sides[0]):
            expected = sides
        self.verifier.update(
            path for path in self._tree.files for side in expected if f"{path}/".startswith(f"{side}/")
        )

    def _make(self, arguments: list[str], folder: str) -> None:
        given = [value for flag, value in _options(arguments) if flag in ("-f", "--file")]
        found = [
            path for name in given or PROGRAMS["make"].files.split() for path in self._find(name, folder)
        ]
        makefiles = found[:1]
        for makefile in makefiles:
            for word in scripts.make_includes(self._tree.text(makefile)):
                # An optional include that does not exist yet is a way in, too.
                paths = self._find(word, folder) or [posixpath.join(folder, word)]
                makefiles += [path for path in paths if path not in makefiles]
        self.verifier.update(makefiles)
        values = {value for flag, value in _options(arguments) if flag in ("-f", "-C", "-j")}
        goals = [word for word in arguments if not re.match(r"-|\w+=", word) and word not in values]
        script, targets = scripts.make_plan("\n".join(map(self._tree.text, makefiles)), goals)
        self.targets.update(posixpath.join(folder, name) for name in targets if not self._find(name, folder))
        self._follow(script, folder)

    def _package_scripts(self, arguments: list[str], folder: str) -> None:
        self._use(PROGRAMS.keys() & arguments[:1], arguments[1:], folder)  # `yarn jest`
        wanted = ["test" if word == "t" else word for word in arguments if not word.startswith("-")]
        everywhere = not {"-r", "-w", "-ws", "--workspaces", "--workspace", "--filter"}.isdisjoint(arguments)
        for manifest in self._find("*package.json" if everywhere else "package.json", folder):
            with suppress(ValueError, KeyError, TypeError, AttributeError):
                for name, script in json.loads(self._tree.text(manifest))["scripts"].items():
                    if any(
                        fnmatchcase(name, stage + word) for word in wanted for stage in ("", "pre", "post")
                    ):
                        self._follow(script, posixpath.dirname(manifest))

    def _find(self, word: str, folder: str, *, module: bool = False) -> list[str]:
        """The tracked files or folders that a word names."""
        word = re.sub(r"^--?[\w-]+=|^.*\$[{(]?\w+[})]?/|::.*", "", word)
        if not word:
            return []
        forms = [word]
        if module:
            parts = word.split(".")
            forms += ["/".join(parts[:end]) + ".py" for end in range(len(parts), 0, -1)]
            forms.insert(0, "/".join(parts) + "/__main__.py")
        for path in (
            posixpath.normpath(posixpath.join(start, form)) for start in (folder, "") for form in forms
        ):
            if path in self._tree.files or path in self._tree.folders:
                return [path]
            if "*" in path and (matches := [each for each in self._tree.files if fnmatchcase(each, path)]):
                return sorted(matches)
        return []


def _program(word: str) -> str:
    name = re.sub(r"^(python|pypy)[\d.]*$", "python", posixpath.basename(word))
    return programs.ALIASES.get(name, name)


def _options(words: list[str]) -> list[tuple[str, str]]:
    """Each flag with what may be its value."""
    following = [*words[1:], ""]
    return [
        (word.partition("=")[0], word.partition("=")[2] or value)
        for word, value in zip(words, following, strict=False)
        if word.startswith("-")
    ]
