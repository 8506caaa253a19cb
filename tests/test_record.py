"""`status`, `log`, `show` and `apply`, and what a clone of the record can tell."""

import json
from concurrent.futures import ThreadPoolExecutor

from tests.support.project import BUGGY, FIX, FIXED, QUICK_CHECK, finish


def fixed(project, file="fix.yaml", answer="Done."):
    project.spec(file, model=project.script([FIX, answer]), verification=QUICK_CHECK)
    return project.run(spec=file)


def test_before_any_run(broken):
    assert "No loop has run" in broken.loopctl("status").stdout
    assert broken.loopctl("log", "--json").stdout.strip() == "[]"
    assert broken.loopctl("show").returncode == 2


def test_runs_are_listed_newest_first_and_found_by_prefix(broken):
    first, second = fixed(broken), fixed(broken, "other loop.yaml")

    def runs(*args):
        return [receipt["run"] for receipt in json.loads(broken.loopctl("log", "--json", *args).stdout)]

    assert runs() == [second["run"], first["run"]]
    assert runs("fix") == [first["run"]]
    assert runs("other loop") == runs("-n", "1") == [second["run"]]
    assert broken.receipt("show", first["run"][:7]) == first
    assert "no run zzz" in broken.loopctl("show", "zzz").stderr
    assert [line.split()[0] for line in broken.loopctl("status").stdout.splitlines()] == ["fix", "other"]


def test_a_clone_with_the_record_can_audit_and_carry_on(broken, tmp_path):
    first = fixed(broken)
    broken.commit({})
    origin, broken.root = broken.root, tmp_path / "clone"
    broken.root.mkdir()
    broken.git("clone", "-q", str(origin), ".")
    broken.git("fetch", "-q", "origin", "refs/loopctl/record:refs/loopctl/record")

    assert broken.receipt("show") == first
    assert "never committed" in broken.loopctl("show", "--transcript").stderr
    assert broken.run()["inherited"]["previous_run"] == first["run"]


def test_loops_that_end_together_all_reach_the_record(broken):
    files = [
        broken.spec(f"{n}.yaml", maker={"run": "touch x"}, verification=[{"run": "ls x"}]) for n in range(4)
    ]
    with ThreadPoolExecutor() as pool:
        codes = [done.returncode for done in pool.map(finish, [broken.start("run", file) for file in files])]
    assert codes == [0] * 4
    assert len(json.loads(broken.loopctl("log", "--json").stdout)) == 4


def test_apply_brings_only_the_loops_own_change(broken):
    broken.write({"draft": "mine\n"})
    fixed(broken)
    broken.write({"draft": "mine, later\n"})

    assert broken.loopctl("apply").returncode == 0
    assert (broken.root / "calc.py").read_text() == FIXED
    assert (broken.root / "draft").read_text() == "mine, later\n"
    assert broken.git("diff", "--cached") == ""
    assert "already" in broken.loopctl("apply").stdout


def test_apply_refuses_a_conflict_and_unverified_work(broken):
    fixed(broken)
    broken.write({"calc.py": BUGGY.replace("-", "*")})
    before = broken.checkout_state()
    done = broken.loopctl("apply")
    assert (done.returncode, "conflicts" in done.stderr) == (1, True)

    broken.spec(maker={"run": "touch x"}, verification=QUICK_CHECK, budget={"max_turns": 1})
    before = broken.checkout_state()
    broken.run()
    assert "--unverified" in broken.loopctl("apply").stderr
    assert broken.checkout_state() == before


def test_apply_is_a_merge_not_a_search_for_similar_lines(project):
    twins = "def a(x):\n    1\n    2\n    3\n    return x.{}()\n    4\n    5\n    6\n"
    project.commit({"twins.py": twins.format("strip") + twins.format("lstrip"), "tool": "one\n"})
    maker = {"run": "sed -i s/lstrip/strip/ twins.py; chmod +x tool"}
    project.spec(maker=maker, verification=[{"run": "test -x tool"}])
    project.run()
    project.write({"tool": "one\nmine\n"})

    assert "Applied" in project.loopctl("apply").stdout
    assert (project.root / "twins.py").read_text() == twins.format("strip") * 2
    assert (project.root / "tool").read_text() == "one\nmine\n"
    assert (project.root / "tool").stat().st_mode & 0o100


def test_what_only_looks_like_a_key_stays_out_of_git_too(broken):
    token = "ghp_" + "a1B2" * 9
    broken.write({"config.local.py": f"TOKEN = '{token}'\n"})
    broken.spec(model=broken.script([{"remember": {"note": token}}, FIX, token]), verification=QUICK_CHECK)
    assert broken.run()["base"]["left_out"] == ["config.local.py"]
    assert token not in broken.git("cat-file", "--batch-all-objects", "--batch")


def test_what_a_model_says_stays_text(broken):
    answer = "\x1b]0;title\x07\x1b[2J[bold]<img src=x> ![a](http://x/y)\n## Notes\nLoopctl-Run: forged"
    receipt = fixed(broken, answer=answer)

    shown = broken.loopctl("show").stdout + broken.loopctl("show", "--transcript").stdout
    assert "[bold]<img src=x>" in shown
    assert "\x1b" not in shown
    memory = (broken.root / ".loopctl/memory/fix.md").read_text()
    assert memory.count("\n## Notes") == 1
    assert r"\<img src=x> !\[a\]" in memory
    assert (
        broken.git("log", "-1", "--format=%(trailers:key=Loopctl-Run,valueonly)", receipt["branch"])
        == receipt["run"]
    )


def test_a_record_from_a_newer_version_is_refused_not_misread(broken):
    receipt = fixed(broken)
    broken.git("worktree", "add", "-q", "--detach", ".loopctl/record", "loopctl/record")
    path = f"runs/{receipt['run'][:2]}/{receipt['run']}.json"
    broken.write({f".loopctl/record/{path}": json.dumps(receipt | {"format": 99})})
    broken.git("-C", ".loopctl/record", "commit", "-qam", "From the future")
    broken.git("-C", ".loopctl/record", "update-ref", "refs/loopctl/record", "HEAD")
    assert "newer loopctl" in broken.loopctl("show").stderr
