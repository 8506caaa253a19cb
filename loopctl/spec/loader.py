"""From a file to a Spec, or to everything that is wrong with it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import ValidationError

from loopctl.spec import gates, lint, syntax, timetable
from loopctl.spec.document import Document, Scalar
from loopctl.spec.explain import explain
from loopctl.spec.fields import Role
from loopctl.spec.models import Spec
from loopctl.spec.problems import Problem, SpecError, Unreadable
from loopctl.text import digest, one_line

__all__ = [
    "Problem",
    "SpecError",
    "digest_of",
    "load_spec",
    "parse_spec",
    "read_source",
    "review",
    "spec_warnings",
]

MAX_BYTES = 1_000_000


def load_spec(path: Path) -> Spec:
    return parse_spec(read_source(path), path)


def digest_of(texts: Iterable[str]) -> str:
    """Of a loop file and those that it routes to."""
    return digest("".join(texts).replace("\r\n", "\n"))


def read_source(path: Path) -> str:
    where = 1, 1
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) <= MAX_BYTES:
            return content.decode("utf-8-sig")
        reason = "the file is over 1 MB: move long text to files named in `maker.context`"
    except OSError as error:
        reason = f"cannot read the file: {error.strerror}"
        if isinstance(error, FileNotFoundError) and (meant := Path(f"loops/{path.stem}.yaml")).is_file():
            reason += f": did you mean `{meant}`?"
    except UnicodeDecodeError as error:
        where = syntax.position_after(error.object[: error.start].decode())
        reason = "the file is not UTF-8: save it with that encoding"
    raise SpecError(path, "", [Problem(*where, "error", reason)])


def parse_spec(text: str, path: Path, root: Path | None = None) -> Spec:
    """`path` gives the default name, and is shown in messages."""
    spec, problems = review(text, path, root)
    if spec is None:
        raise SpecError(path, text, [problem for problem in problems if problem.severity == "error"])
    return spec


def spec_warnings(text: str, path: Path) -> list[Problem]:
    _, problems = review(text, path)
    return [problem for problem in problems if problem.severity == "warning"]


def review(text: str, path: Path, root: Path | None = None) -> tuple[Spec | None, list[Problem]]:
    """The Spec, unless there are errors, and every problem in the order of the file.

    With the repository's `root`, the files that triage routes to are reviewed too.
    """
    try:
        document = Document(text)
    except Unreadable as error:
        return None, [error.problem]
    problems = {*document.problems, *lint.document_problems(document)}

    def inspect(role: Role, value: str) -> str:
        if isinstance(value, Scalar):
            problems.update(lint.text_problems(document, role, value))
        return value

    data = document.data
    if isinstance(data, dict) and data.get("name") is None:
        data = data | {"name": one_line(path.stem, limit=255) or None}
    spec = None
    try:
        spec = Spec.model_validate(data, context=inspect)
        for route, severity, message in (
            *gates.problems(spec),
            *timetable.problems(spec),
            *_route_problems(spec, root),
        ):
            problems.add(Problem(*document.locate(route, key=True), severity, message))
    except ValidationError as error:
        problems.update(explain(error.errors(include_url=False), document))
    has_errors = any(problem.severity == "error" for problem in problems)
    return None if has_errors else spec, sorted(problems)


def _route_problems(spec: Spec, root: Path | None) -> Iterator[gates.Finding]:
    for name, file in spec.triage.routes.items() if spec.triage and root else ():
        if root and file.endswith((".yaml", ".yml")):
            try:
                findings = gates.ungated(load_spec(root / file), unattended=spec.trigger != "manual")
                yield from (
                    (("triage", "routes", name), level, f"{file}: {why}") for _, level, why in findings
                )
            except SpecError as error:
                first = error.problems[0]
                yield ("triage", "routes", name), "error", f"{file}:{first.line}: {first.message}"
