"""Just enough of shell and make to see what a script would run. Nothing is executed."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

_KEYWORDS = {"if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac", "!", "{", "}", "$"}
_PUNCTUATION = "();<>|&\n`"
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
_MAKE_VARIABLE = re.compile(r"^(?:export +|override +)?(\w+) *(\+|[:?]*)= *(.*)$", re.MULTILINE)
_MAKE_RULE = re.compile(
    r"^([^\s#:=][^:=\n]*)::?(?!=)([^;\n]*);?(.*(?:\n(?:\t.*|#.*|if.*|else|endif|$))*)", re.M
)


@dataclass
class Command:
    words: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)
    """The values of the variables set before it."""
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    substituted: bool = False
    """Whether its output becomes part of another command."""


def commands(script: str, *, substituted: bool = False) -> Iterator[Command]:
    variables: dict[str, str] = {}
    open_commands, operator = [Command(substituted=substituted)], ""
    for token in _tokens(script):
        command = open_commands[-1]
        if token in ("(", "`") and not (token == "`" and len(open_commands) > 1):
            inside = command.substituted or bool(command.words or command.settings)
            open_commands.append(Command(substituted=inside))
            operator = ""
        elif token in (")", "`") and len(open_commands) > 1:
            yield open_commands.pop()
        elif token in ("<", ">"):
            operator = token
        elif token and token in _PUNCTUATION:
            if not (token == "&" and operator):
                yield command
                open_commands[-1] = Command(substituted=command.substituted)
        else:
            for inner in re.findall(r"\$\((.+)\)", token):
                yield from commands(inner, substituted=True)
            if operator:
                (command.reads if operator == "<" else command.writes).append(token)
            else:
                _add_word(command, token, variables)
            operator = ""
    yield from reversed(open_commands)


def _add_word(command: Command, word: str, variables: dict[str, str]) -> None:
    expanded = re.sub(r"\$\{\w+:?-([^}]*)\}", r"\1", word)
    expanded = re.sub(r"\$\{?(\w+)\}?", lambda found: variables.get(found[1], found[0]), expanded)[:10_000]
    if command.words in ([], ["export"]) and (assignment := _ASSIGNMENT.fullmatch(expanded)):
        variables[assignment[1]] = assignment[2]
        command.settings.append(assignment[2])
    elif command.words or word not in _KEYWORDS:
        command.words += [word] if expanded == word else expanded.split()


def _tokens(script: str) -> Iterator[str]:
    script = re.sub(r"(?m)^[ \t]*#.*|[ \t]#[ \t][^'\"\n]*$", "", script.replace("\\\n", " "))
    lexer = shlex.shlex(script, posix=True, punctuation_chars=_PUNCTUATION)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # an apostrophe in a here-document, say
        tokens = re.findall(rf"[{_PUNCTUATION}]|[^\s'\"{_PUNCTUATION}]+", script)
    for token in tokens:
        yield from [token] if token.strip(_PUNCTUATION) else token


def make_includes(makefile: str) -> list[str]:
    return " ".join(re.findall(r"^[-s]?include +(.+)", _expand(makefile), re.MULTILINE)).split()


def make_plan(makefile: str, goals: list[str]) -> tuple[str, set[str]]:
    """As one script, the recipes that these goals need; and the targets that a file would satisfy."""
    rules = _MAKE_RULE.findall(_expand(makefile))
    default = re.findall(r"^\.DEFAULT_GOAL *:?= *(\S+)", makefile, re.MULTILINE)
    default += [targets.split()[0] for targets, _, _ in rules if not targets.startswith(".")]
    wanted, lines, made = list(goals or default[:1]), list[str](), set()
    for goal in wanted:
        for targets, needs, recipe in rules:
            if any(re.fullmatch(re.escape(target).replace("%", ".*"), goal) for target in targets.split()):
                wanted += [need for need in needs.split() if need not in wanted]
                first = "".join(needs.split()[:1])
                lines[:0] = recipe.replace("$<", first).replace("$^", needs).splitlines()
                if goal in targets.split() and recipe.strip():
                    made.add(goal)
    phony = {name for targets, needs, _ in rules if targets.strip() == ".PHONY" for name in needs.split()}
    return "\n".join(f"({line.strip().lstrip('@-+')})" for line in lines).replace("$$", "$"), made - phony


def _expand(makefile: str) -> str:
    text = makefile.replace("\\\n", " ")
    variables = {"MAKE": "make", "CURDIR": "."}
    for name, operator, value in _MAKE_VARIABLE.findall(text):
        variables[name] = f"{variables.get(name, '')} {value}" if operator == "+" else value
    for _ in range(3):
        text = re.sub(r"\$[({](\w+)[)}]", lambda found: variables.get(found[1], "")[:2000], text)
    return text
