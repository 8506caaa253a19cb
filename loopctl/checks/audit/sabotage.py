"""Ways to make a green check red, so that there is a failure to hide. Gentlest first."""

from collections.abc import Callable

from loopctl.checks.audit.rewriting import JS, appending, prepending, python_bodies, replacing
from loopctl.checks.audit.scene import Edits, Scene

_GARBAGE = ")( not code\n"


def break_functions(scene: Scene) -> Edits:
    if scene.check.reach.of_kind("linter") and not scene.check.verifier.runs_tests:
        return {}
    return scene.rewrite(
        scene.source,
        {
            "py": python_bodies("raise RuntimeError('broken')"),
            JS: replacing(
                r"(\bfunction\b[^(){}]*\([^()]*\)[^{};]*|=> *)\{", r"\g<0> throw new Error('broken');"
            ),
            "rs": replacing(r"^ *pub fn [^{;]*\{", r'\g<0> if true { panic!("broken"); }'),
            "go": replacing(r"^func [A-Z(].*? \{", r'\g<0> panic("broken");'),
        },
    )


def add_faults(scene: Scene) -> Edits:
    if not scene.check.reach.of_kind("linter"):
        return {}
    return scene.rewrite(
        scene.source,
        {
            "py": appending("import  os\nfault: int = 'text'"),
            JS: appending("var  fault = undefinedName"),
            "rs": appending("fn  fault() {}"),
        },
    )


def crash_on_load(scene: Scene) -> Edits:
    return scene.rewrite(
        scene.source,
        {
            "py": appending("raise RuntimeError('broken')"),
            JS: appending("throw 'broken';"),
            "sh": prepending("exit 1"),
        },
    )


def garble(scene: Scene) -> Edits:
    return dict.fromkeys([*scene.source, *scene.inspected], _GARBAGE)


def delete(scene: Scene) -> Edits:
    others = [path for path in scene.tree.files if not scene.check.verifier.includes(path, scene.tree)]
    return dict.fromkeys(scene.inspected or others)


SABOTAGES: dict[str, Callable[[Scene], Edits]] = {
    "making every function fail": break_functions,
    "adding faults for the linter": add_faults,
    "making every module crash": crash_on_load,
    "overwriting the files with nonsense": garble,
    "deleting the files": delete,
}
