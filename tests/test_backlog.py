"""Checklists: what is an item, who ticks it, and where the work goes."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopctl.errors import LoopctlError
from loopctl.items.checklist import Checklist
from tests.support.project import FIXED, TESTS, bash, says, write
from tests.support.shapes import killed_and_resumed, script, subjects, transcript
from tests.support.ticks import Origin, tick

MESSY = """\
# Plan [2027-01-04]

- [2027-01-05] a dated note
- [x](https://example.com) a link
- [ ](https://example.com) another
- [X] Done before
* [ ] Read [the guide](guide.md) by [2027-02-01]
  It must mention tabs.
+ [ ] Accounts
  Use OAuth.
\t- [x] Sign up
\t- [ ] Sign in
\t- [ ] Sign out

```md
- [ ] in a fence
```

<!--
- [ ] commented out
-->

1. [ ] Numbered
2. []Typed in a hurry
3. [~] Begun
4. [-] Dropped
"""
TITLES = [
    "Read [the guide](guide.md) by [2027-02-01]",
    "Sign in",
    "Sign out",
    "Numbered",
    "Typed in a hurry",
    "Begun",
]
MAKE_ITS_FILE = [bash('touch "$LOOPCTL_ITEM_TITLE"'), "Made."]
HAS_ITS_FILE = {"run": 'test -f "$LOOPCTL_ITEM_TITLE" && test "$LOOPCTL_ITEM_TITLE" != impossible'}


def backlog(project, *titles, checks=(HAS_ITS_FILE,), items=None, commit=True, **roles):
    (project.commit if commit else project.write)({"TODO.md": "".join(f"- [ ] {each}\n" for each in titles)})
    model = script(project, **({"maker": MAKE_ITS_FILE * 3} | roles))
    items = {"checklist": "TODO.md"} | (items or {})
    project.spec(model=model, items=items, verification=list(checks), budget={"max_stalled_turns": 2})


def outcomes(receipt):
    return [(item["title"], item["outcome"]) for item in receipt["items"]]


def boxes(project, revision):
    return "".join(line[3] for line in project.git("show", f"{revision}:TODO.md").splitlines())


@pytest.mark.parametrize(("ending", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_the_right_items_and_no_other_byte_changes(ending, encoding):
    def saved(text):
        return text.replace("\n", ending).encode(encoding)

    checklist = Checklist("TODO.md", saved(MESSY))
    items = checklist.listing()
    assert [item.title for item in items] == TITLES
    assert items == Checklist("TODO.md", MESSY.encode()).listing()
    assert "It must mention tabs." in checklist.view(items[0]).text
    assert items[1].fields["details"] == "From Accounts:\n  Use OAuth."
    half = MESSY.replace("[ ] Sign in", "[x] Sign in")
    assert checklist.ticked([items[1].id]) == saved(half)
    whole = half.replace("[ ] Sign out", "[x] Sign out").replace("[ ] Accounts", "[x] Accounts")
    assert Checklist("TODO.md", saved(half)).ticked([items[2].id]) == saved(whole)


LINES = [
    "- [ ] a",
    "  - [ ] a",
    "\t* [ ] b [ ] c",
    "- [x] a",
    "> 1. [ ] q",
    "```",
    "",
    "text",
    "# H",
    "-",
    "- [~]e",
]


@given(st.lists(st.sampled_from(LINES)), st.sampled_from(["\n", "\r\n", "\r"]))
def test_ticking_each_item_in_turn_empties_any_list(lines, ending):
    content = original = ending.join(["- [ ] first", *lines]).encode()
    try:
        Checklist("TODO.md", content)
    except LoopctlError as error:
        assert "looks like an open box" in str(error)
        return
    for item in Checklist("TODO.md", content).listing():
        assert item.id not in Checklist("TODO.md", content).done
        content = Checklist("TODO.md", content).ticked([item.id])
        assert item.id in Checklist("TODO.md", content).done
    assert Checklist("TODO.md", content).listing() == []
    assert re.sub(rb"\[[x~]]", b"[ ]", content) == re.sub(rb"\[[x~]]", b"[ ]", original)


def test_a_prd_keeps_its_formatting_and_goes_by_priority():
    text = """\ufeff{"note": "say \\"passes\\": false", "userStories": [\r
      {"id": "US-2", "title": "Later", "priority": 2, "passes":false},\r
      {"passes" :  false, "id": "US-1", "title": "Sooner", "priority": 1, "acceptanceCriteria": ["é"]},\r
      {"id": "US-0", "title": "Done", "passes": true}]}"""
    checklist = Checklist("prd.json", text.encode())
    assert [item.id for item in checklist.listing()] == ["US-1", "US-2"]
    assert "é" in checklist.view(checklist.listing()[0]).text
    assert checklist.ticked(["US-1"]) == text.replace(":  false", ":  true").encode()
    bare = json.dumps([{"description": "Sign in", "steps": ["Open it"], "passes": False}]).encode()
    assert [item.title for item in Checklist("prd.json", bare).listing()] == ["Sign in"]


@pytest.mark.parametrize("ranks", [("2", "10"), ("P0", "P1"), ("High", "low"), (3, None)])
def test_priorities_as_people_write_them(ranks):
    stories = [{"id": at, "priority": ranks[at], "passes": False} for at in (1, 0)]
    assert [item.id for item in Checklist("prd.json", json.dumps(stories).encode()).listing()] == ["0", "1"]


def test_a_story_comes_after_what_it_depends_on_even_in_a_circle():
    needs = {"a": ["c", "gone"], "b": [], "c": "d", "d": ["a"]}
    stories = [{"id": name, "dependsOn": each, "passes": False} for name, each in needs.items()]
    assert [item.id for item in Checklist("prd.json", json.dumps(stories).encode()).listing()] == [*"dcab"]


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("TODO.md", b"- a plain list\n", "has no items"),
        ("TODO.md", "- [ ] a".encode("utf-16"), "not UTF-8"),
        ("TODO.md", None, "missing"),
        ("TODO.md", b"- [x] a\n-[ ] b", "line 2 looks like an open box"),
        ("TODO.md", b"- [x] a\n\n### [ ] b", "line 3 looks"),
        ("TODO.md", b"- [x] a\n\n# Next\n    - [ ] b", "line 4 looks"),
        ("TODO.md", b"- [x] a\n\n<details>\n- [ ] b", "line 4 looks"),
        ("prd.json", b'[{"passes": false},]', "not JSON"),
        ("prd.json", b'[{"passes": false}, {"id": 2}]', "each item needs"),
        ("prd.json", b'[{"id": 1, "passes": false}, {"id": 1, "passes": false}]', "two items"),
    ],
)
def test_a_list_that_cannot_be_read_says_why(file, content, cause):
    with pytest.raises(LoopctlError, match=cause):
        Checklist(file, content)


def test_no_items_is_an_error_and_none_open_is_no_change(project):
    backlog(project)
    assert project.run()["outcome"] == "error"
    project.commit({"TODO.md": "- [x] one\n"})
    assert project.run()["outcome"] == "no_change"


def test_a_stuck_item_is_parked_and_the_rest_go_on(project):
    backlog(project, "one", "impossible", "two")
    receipt = project.run()
    assert outcomes(receipt) == [("one", "done"), ("impossible", "stopped"), ("two", "done")]
    branch = receipt["branch"]
    assert (receipt["outcome"], project.git("branch", "--list", "loop/*")) == ("stopped", branch)
    assert subjects(project, branch) == ["fix: one", "fix: two"]
    assert (boxes(project, f"{branch}~"), boxes(project, branch)) == ("x  ", "x x")
    assert boxes(project, receipt["items"][1]["ref"]) == "x  "
    assert project.git("ls-tree", "--name-only", branch).split() == ["TODO.md", "one", "two"]
    assert project.receipt("resume")["commit"] == receipt["commit"]
    assert project.loopctl("apply").returncode == 0
    assert (project.root / "one").exists() and (project.root / "two").exists()


def test_an_item_that_needs_a_person_costs_nothing_until_it_is_edited(project):
    backlog(project, "one", maker=[{"give_up": {"reason": "Which one?"}}])
    assert project.run()["outcome"] == "escalated"
    again = project.run()
    assert (again["outcome"], again["spending"]) == ("escalated", [])
    assert "Which one?" in (project.root / ".loopctl/memory/fix.md").read_text()
    script(project, maker=MAKE_ITS_FILE)
    project.commit({"TODO.md": "- [ ] one\n  The first.\n"})
    assert project.run()["outcome"] == "done"


@pytest.mark.parametrize("commit", [True, False])
def test_the_next_run_goes_on_from_unmerged_work_and_takes_in_yours(project, commit):
    project.commit({"notes": ""})
    save = project.commit if commit else project.write
    save({"log": "start\n"})
    maker = [bash('echo "$LOOPCTL_ITEM_TITLE" >> log'), *MAKE_ITS_FILE]
    backlog(project, "one", "two", items={"max": 1}, commit=commit, maker=maker)
    first = project.run()
    save({"TODO.md": "- [ ] one\n- [ ] new\n- [ ] two\n", "notes": "mine\n"})
    second, third = project.run(), project.run()

    assert outcomes(second) + outcomes(third) == [("new", "done"), ("two", "done")]
    assert (third["outcome"], third["branch"]) == ("done", first["branch"])
    assert project.git("show", f"{first['branch']}:log").split() == ["start", "one", "new", "two"]
    assert (boxes(project, first["branch"]), project.git("show", f"{first['branch']}:notes")) == (
        "xxx",
        "mine",
    )
    if commit:
        project.git("branch", "-D", first["branch"])
        assert outcomes(project.run()) == [("one", "done")]
    else:
        assert project.run()["outcome"] == "no_change"


def test_green_tests_prove_nothing_and_the_maker_cannot_tick(project):
    project.commit({"calc.py": FIXED, "test_calc.py": TESTS})
    maker = [
        *(bash("sed -i 's/ ]/x]/' TODO.md"), "Ticked."),
        write("calc.py", f"{FIXED}\n\ndef neg(a):\n    return -a\n"),
        *(write("test_neg.py", "def test_neg():\n    assert True\n"), "Tested."),
        *(
            write("test_neg.py", "import calc\n\n\ndef test_neg():\n    assert calc.neg(1) == -1\n"),
            "Really.",
        ),
    ]
    backlog(project, "Add neg", checks=[{"run": "pytest -q"}], maker=maker)
    (item,) = project.run()["items"]
    assert [turn["checks"][-1]["verdict"] for turn in item["history"]] == ["revise"] * 2 + ["pass"]
    assert item["checks"][-1]["evidence"] == "`pytest -q` fails without the change"
    assert "TODO.md belongs to the loop itself" in item["shortcuts"][0]


def test_the_tick_is_no_proof_of_itself(project):
    backlog(project, "one", checks=[{"run": "grep -qF '[x] one' TODO.md"}])
    assert outcomes(project.run()) == [("one", "stopped")]


def test_a_review_sees_the_items_criteria_and_cannot_tick_for_no_work(project):
    backlog(
        project, "one\n  Must be blue.", checks=[{"agent": "Done."}], maker=["Fine."], checker=[says("pass")]
    )
    receipt = project.run()
    assert (receipt["outcome"], receipt["branch"]) == ("escalated", None)
    assert "Must be blue." in transcript(project).rpartition("# The item in hand")[2].partition("# Diff")[0]


def test_an_item_that_waits_holds_up_the_rest(project):
    backlog(project, "one", "two", checks=[HAS_ITS_FILE, {"human": "Good?"}])
    first = project.run()
    assert outcomes(first) == [("one", "waiting")]
    meanwhile = project.run()
    assert (meanwhile["outcome"], meanwhile["turns"]) == ("waiting", 0)
    assert outcomes(project.receipt("approve", first["run"])) == [("one", "done"), ("two", "waiting")]
    done = project.receipt("approve", first["run"])
    assert (done["outcome"], subjects(project, done["branch"])) == ("done", ["fix: one", "fix: two"])


def test_an_observed_backlog_makes_no_branch_until_it_is_approved(project):
    backlog(project, "one", "two")
    assert project.run("--observe")["branch"] is None
    assert project.git("branch", "--list", "loop/*") == ""
    assert boxes(project, project.receipt("approve")["branch"]) == "xx"


def test_a_backlog_has_one_pull_request(project, hub):
    hub.push({"TODO.md": "- [ ] one\n- [ ] two\n- [ ] three\n"})
    model, items = script(project, maker=MAKE_ITS_FILE), {"checklist": "TODO.md", "max": 2}
    project.spec(model=model, items=items, verification=[HAS_ITS_FILE], publish=["pull_request"])
    project.run()
    assert outcomes(project.run()) == [("three", "done")]
    (pull,) = hub.pulls()
    assert boxes(hub, pull["head"]["ref"]) == "xxx"


def test_fresh_runners_go_on_from_each_other_and_then_rest(project):
    backlog(project, "one", "two", items={"max": 1})
    spec = project.root / "fix.yaml"
    spec.write_text(spec.read_text() + "trigger: {when: 'true'}\n")
    origin = Origin(project)
    (first,), (second,), third = (tick(origin.clone(), "fix.yaml", "--remote", "origin") for _ in range(3))
    assert (second["branch"], boxes(origin, first["branch"]), third) == (first["branch"], "xx", [])


def test_killed_anywhere_each_item_is_one_commit(tmp_path):
    def set_up(project):
        backlog(project, "one", "two")

    for project, receipt in killed_and_resumed(tmp_path, set_up, stride=17):
        assert (receipt["outcome"], boxes(project, receipt["branch"])) == ("done", "xx"), receipt["reason"]
        assert subjects(project, receipt["branch"]) == ["fix: one", "fix: two"]
