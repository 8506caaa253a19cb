"""`show --script`."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from loopctl.agent.replay import as_yaml
from tests.support.model_server import KEY, Reply, call, verdict
from tests.support.project import ALL_TOOLS, BUGGY, FIX, FIXED, QUICK_CHECK, says, write
from tests.support.shapes import script as scripted


def replay(project, **options):
    script = project.home / "recorded.yaml"
    script.write_text(project.loopctl("show", "--script").stdout)
    return project.run("--model", f"script:{script}", **options), script.read_text()


def test_a_run_replays_with_real_checks_no_key_and_no_cost(broken, server):
    edit = call("edit_file", path="calc.py", old="a - b", new="a + b")
    maker = [
        Reply("Half a tho", cut_off=True),
        "no",
        edit,
        f"1.10: {KEY}",
        call("remember", note="é"),
        "Done.",
    ]
    server.answers(maker=maker, checker=[verdict("revise", "Say why."), verdict()])
    checks = [*QUICK_CHECK, {"agent": "It is right.", "model": server.spec("anthropic")}]
    broken.spec(model=server.spec(), verification=checks)
    real, asked = broken.run(), len(server.requests)

    again, script = replay(broken, env={"OPENAI_API_KEY": "", "ANTHROPIC_API_KEY": ""})
    assert (again["outcome"], again["turns"], again["learned"], again["cost_usd"]) == ("done", 3, ["é"], 0)
    assert [turn["tree"] for turn in again["history"]] == [turn["tree"] for turn in real["history"]]
    assert (len(server.requests), KEY in script) == (asked, False)

    broken.commit({"calc.py": BUGGY.replace("a - b", "b - a")})
    assert replay(broken)[0]["outcome"] == "error"


def test_items_keep_their_own_replies_and_a_reply_may_call_one_tool_twice(broken):
    items = {"a b": {"maker": [[write("x.txt", "x"), FIX], "First."]}, "7": {"maker": [FIX, "Second."]}}
    (broken.home / "replies.yaml").write_text(yaml.safe_dump({"items": items}))
    queue = {"run": """printf '{"id": %s}\\n' '"a b"' 7""", "parallel": 2}
    broken.spec(model=f"script:{broken.home}/replies.yaml", verification=QUICK_CHECK, items=queue)
    assert [len(item["changes"]) for item in broken.run()["items"]] == [2, 1]
    assert yaml.safe_load(broken.loopctl("show", "--script").stdout) == {"items": items}


def rivals(project):
    helped = [{"spawn_subagent": {"task": "Fix it."}}, "Fixed."]
    members = {1: {"maker": [write("a", ""), "A."]}, 2: {"maker": helped, "subagent": [FIX, "It is."]}}
    model = scripted(project, members=members, judge=[says("pass", "Upheld.")])
    yes, no = (scripted(project, vote, checker=[says(vote)] * 2) for vote in ("pass", "revise"))
    panels = [{"panel": [yes, no], "judge": model}, {"panel": [no, yes], "quorum": 1}]
    checks = [*QUICK_CHECK, *({"agent": "Right.", "name": str(at)} | keys for at, keys in enumerate(panels))]
    return {"model": model, "maker": {"candidates": 2}, "verification": checks}


def panel(project):
    ruling = {"submit_answer": {"scores": [1, 9], "answer": "Fixed."}}
    members = [scripted(project, name, maker=[name]) for name in "AB"]
    maker = {"panel": members, "judge": scripted(project, judge=[FIX, ruling])}
    return {"maker": maker, "verification": QUICK_CHECK, "items": {"run": """echo '{"id": 7}'"""}}


def debate(project):
    def says_only(*answers):
        moves = [{"agree": not answer, "message": "Because.", "answer": answer} for answer in answers]
        return scripted(project, answers[0], maker=[{"submit_position": move} for move in moves])

    maker = {"debate": [says_only("Tabs", ""), says_only("Spaces")]}
    model = scripted(project, checker=[says("pass")])
    return {"model": model, "maker": maker, "tools": None, "verification": [{"agent": "Right."}]}


@pytest.mark.parametrize("shape", [rivals, panel, debate])
def test_each_of_several_models_gets_its_own_replies_back(broken, shape):
    def course(receipt):
        (work,) = receipt["items"] or [receipt]
        verdicts = [(each["verdict"], each["evidence"]) for each in work["checks"]]
        return work["outcome"], work["answer"], work["discussion"], work["changes"], verdicts

    broken.spec(**({"tools": [*ALL_TOOLS, "spawn_subagent"]} | shape(broken)))
    first = course(broken.run("--observe"))
    assert (first[0], course(replay(broken)[0])) == ("done", first)


def test_a_run_with_no_replies_says_so(broken):
    broken.commit({"calc.py": FIXED})
    broken.spec(model=broken.script(), verification=QUICK_CHECK)
    broken.run()
    done = broken.loopctl("show", "--script")
    assert (done.returncode, done.stdout, "nothing to script" in done.stderr) == (2, "", True)


@given(st.text() | st.text("a \t\r\n#:-\x85\u2028\ufeff\x1b"))
def test_any_text_comes_back_as_it_was(text):
    script = {"maker": [text, {"write_file": {"content": text}}]}
    assert yaml.safe_load(as_yaml(script)) == script
