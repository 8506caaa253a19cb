"""`show --script`."""

import yaml
from hypothesis import given
from hypothesis import strategies as st

from loopctl.agent.replay import as_yaml
from tests.support.model_server import KEY, Reply, call, verdict
from tests.support.project import BUGGY, FIX, FIXED, QUICK_CHECK, says, write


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


def test_candidates_and_the_members_of_a_panel_keep_their_own_replies(broken):
    members = {
        1: {"maker": [write("x.txt", "x"), "Wrong."], "checker": [says("pass", "Right.")]},
        2: {"maker": [FIX, "Right."], "checker": [says("pass", "Agreed.")]},
    }
    script = {"items": {"7": {"members": members}}}
    (broken.home / "replies.yaml").write_text(yaml.safe_dump(script))
    model = f"script:{broken.home}/replies.yaml"
    checks = [*QUICK_CHECK, {"agent": "It is right.", "panel": [model, model]}]
    broken.spec(
        model=model, maker={"candidates": 2}, verification=checks, items={"run": """echo '{"id": 7}'"""}
    )
    assert broken.run()["outcome"] == "done"
    assert yaml.safe_load(broken.loopctl("show", "--script").stdout) == script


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
