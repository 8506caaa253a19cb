"""The tools, as a scripted maker meets them."""

import pytest

from tests.support.project import QUICK_CHECK, bash, write


@pytest.fixture
def use(broken):
    """Makes the calls in one turn, and returns what each said."""

    def run(*calls, **keys):
        model = broken.script([*calls, "Done."])
        broken.spec(model=model, verification=QUICK_CHECK, budget={"max_turns": 1}, **keys)
        run.receipt = broken.run()
        text = broken.loopctl("show", "--transcript").stdout
        return [part.split("\nmaker\n")[0].strip() for part in text.split("tool → maker\n")[1:]]

    return run


def read(path, **more):
    return {"read_file": {"path": path, **more}}


def edit(path, old, new):
    return {"edit_file": {"path": path, "old": old, "new": new}}


def search(pattern, **more):
    return {"search": {"pattern": pattern, **more}}


def test_file_tools_stay_inside_the_workspace(broken, use):
    secret = broken.home / "secret"
    secret.write_text("top-secret")
    (broken.root / "link").symlink_to(secret)
    (broken.root / "folder").symlink_to(broken.home)
    broken.commit({})
    escapes = [str(secret), "../../../secret", "link", "folder/secret", ".git/config"]
    said = use(*map(read, escapes), *(write(path, "x") for path in escapes), search("top-secret"))

    assert all(each.startswith("Error:") for each in said[:-1])
    assert said[-1] == "No matches."
    assert secret.read_text() == "top-secret"


def test_mistakes_get_errors_a_model_can_act_on(broken, use):
    broken.commit({"src/twice.py": "x = 1\nx = 1\n"})
    said = use(
        read("twice.py"),
        edit("src/twice.py", "x = 1", "x = 2"),
        edit("calc.py", "return a-b", "return a+b"),
        {"read_file": {"file": "calc.py"}},
        search("(unclosed"),
        bash("mkfifo pipe; printf 'a\\0b' > blob"),
        read("pipe"),
        read("blob"),
        write("calc.py/child", ""),
    )
    assert "Did you mean src/twice.py?" in said[0]
    assert "occurs 2 times" in said[1]
    assert "line 2" in said[2] and "return a - b" in said[2]
    assert "arguments of read_file are: path" in said[3]
    assert "parenthesis" in said[4]
    assert ["not a regular file" in said[6], "binary" in said[7], said[8].startswith("Error")] == [True] * 3


def test_only_listed_tools_exist(use):
    (said,) = use(bash("touch ran"), tools=["read_file"])
    assert "no tool called bash" in said
    assert use.receipt["changes"] == []


def test_an_edit_keeps_line_ends_odd_bytes_and_the_mode(broken, use):
    (broken.root / "old.sh").write_bytes(b"# caf\xe9\r\none\r\ntwo\r\n")
    (broken.root / "old.sh").chmod(0o755)
    broken.commit({})
    use(edit("old.sh", "one\ntwo", "one\nthree"))
    assert broken.loopctl("apply", "--unverified").returncode == 0
    assert (broken.root / "old.sh").read_bytes() == b"# caf\xe9\r\none\r\nthree\r\n"
    assert broken.git("ls-tree", use.receipt["ref"], "old.sh").startswith("100755")


def test_long_things_come_in_bounded_pieces(broken, use):
    broken.commit({"src/long.txt": "".join(f"line {n}\n" for n in range(1, 2001))})
    said = use(
        read("src/long.txt"),
        read("src/long.txt", line=2000),
        search(r"line \d+", path="*.txt"),
        search("", path="src"),
        read("."),
        bash("seq 1 1000000"),
        {"bash": {"command": "cat; echo started; sleep 100 & wait", "timeout": 1}},
    )
    assert said[0].endswith("Go on with line=501.]")
    assert said[1] == "2000\tline 2000"
    assert "src/long.txt:100:line 100\n" in said[2] and "first 100" in said[2]
    assert said[3] == "src/long.txt"
    assert said[4].split() == ["calc.py", "src/", "test_calc.py"]
    assert len(said[5]) < 15_000 and said[5].endswith("1000000")
    assert "started" in said[6] and "killed after 1s" in said[6]


def test_bounds_are_refused_by_tools_and_undone_after_the_shell(broken, use):
    broken.commit({"docs/a.md": "a\n", ".github/workflows/ci.yml": "on: push\n", ".gitignore": "out/\n"})
    said = use(
        write("docs/a.md", "changed"),
        write(".github/workflows/ci.yml", ""),
        write("out/report", "x"),
        bash("rm -r docs .github; ln -s /tmp .github; touch new.py"),
        workspace={"protected": "docs/"},
    )
    assert ["is protected" in said[0], "CI workflow" in said[1], "git ignores" in said[2]] == [True] * 3
    assert use.receipt["changes"] == [{"path": "new.py", "status": "added"}]
    assert any("docs/a.md" in each for each in use.receipt["shortcuts"])


def test_editable_narrows_and_widens(broken, use):
    use(
        bash("mkdir -p .github/workflows; touch .github/workflows/ci.yml other.py"),
        workspace={"editable": ".github/"},
    )
    assert [change["path"] for change in use.receipt["changes"]] == [".github/workflows/ci.yml"]


def test_the_maker_can_ask_for_the_rest_of_a_checks_output_but_not_a_held_out_ones(broken):
    asks = [
        {"check_output": {"containing": "line 2500"}},
        {"check_output": {}},
        {"check_output": {"containing": "held"}},
    ]
    checks = [{"run": "seq -f 'line %g.' 5000; false"}, {"run": "echo held back; false", "hidden": True}]
    broken.spec(
        model=broken.script([*asks, "No idea."]), tools=None, verification=checks, budget={"max_turns": 1}
    )
    broken.run()
    heard = broken.loopctl("show", "--transcript").stdout
    assert heard.count("line 2500.") == 1 and "2500: line 2500." in heard
    assert "5,000 lines in all; go on with start=" in heard
    assert "No such line" in heard and "held back" not in heard
