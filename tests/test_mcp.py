"""MCP tools: real servers for what should work, and one that misbehaves for what should not."""

import json
import socket
import subprocess
import sys

import pytest
import yaml
from platformdirs import user_cache_path

from tests.support import site as sites
from tests.support.model_server import call, verdict
from tests.support.needs import missing, need
from tests.support.processes import eventually, is_gone
from tests.support.project import BUGGY, ROOT, Project, finish, says, write
from tests.support.ticks import tick

SERVERS = user_cache_path("loopctl-tests") / "mcp"
REVIEW = [{"agent": "The post is right."}]
READS_THE_WRITES = [{"run": '! grep -q wrong "$LOOPCTL_EFFECTS"'}]
PRELOAD = "loopctl.adapters.mcp jsonschema"


@pytest.fixture(autouse=True)
def preloaded(project):
    project.env["TEST_PRELOAD"] = PRELOAD


def real(program):
    need("node")
    found = [*SERVERS.glob(f"node_modules/.bin/{program}"), *SERVERS.glob(f"python/bin/{program}")]
    return str(found[0]) if found else missing("the MCP servers are not installed: run .ci/install-mcp")


def board(project, maker, checker=(), verification=READS_THE_WRITES, **keys):
    """Returns a function that lists the calls which the server has had."""
    log = project.home / "calls.log"
    log.touch()
    project.env["TEST_PRELOAD"] = PRELOAD
    command = f"{sys.executable} -I -S {ROOT}/tests/support/mcp_server.py {log}"
    entry = {"name": "board", "command": command, "read": ["do.it"], "write": ["post"]} | keys
    project.spec(model=project.script(maker, checker), tools=[{"mcp": entry}], verification=verification)
    return lambda: log.read_text().splitlines()


def post(text):
    return {"board_post": {"text": text}}


def do(text):
    return {"board_do_it": {"text": text}}


def transcript(project):
    return " ".join(project.loopctl("show", "--transcript").stdout.split())


def test_real_servers_offer_only_what_is_listed_and_write_only_after_the_checks(broken, server):
    notes = broken.home / "notes"
    notes.mkdir()
    (notes / "old.txt").write_text("An old note.")
    files = f"{real('mcp-server-filesystem')} {notes}"
    tools = [
        {
            "mcp": {
                "name": "git",
                "command": f"{real('mcp-server-git')} -r .",
                "read": ["git_log", "git_status"],
            }
        },
        {"mcp": {"name": "fs", "command": files, "read": ["read_text_file"], "write": ["write_file"]}},
    ]

    def review(request):
        assert not (notes / "new.txt").exists()
        return verdict()

    maker = [
        call("git_git_log", repo_path="."),
        call("git_git_status", repo_path="."),
        call("fs_read_text_file", path=str(notes / "old.txt")),
        call("fs_write_file", path=str(notes / "new.txt")),
        call("fs_write_file", path=str(notes / "new.txt"), content="A new note."),
        "Noted.",
    ]
    server.answers(maker=maker, checker=review)
    broken.spec(model=server.spec(), tools=tools, verification=REVIEW)
    receipt = broken.run()

    assert receipt["outcome"] == "done", receipt["reason"]
    heard, (checked,) = server.heard_by("maker"), server.heard_by("checker")
    reads = ["git_git_log", "git_git_status", "fs_read_text_file"]
    assert heard[0].tools == [*reads, "fs_write_file", "remember", "give_up"]
    assert checked.tools == ["read_file", "search", *reads, "submit_verdict"]
    assert broken.git("rev-parse", "HEAD") in heard[1].last
    assert "An old note." in heard[3].last
    assert "'content' is a required property" in heard[4].last
    assert '"content": "A new note."' in checked.text
    assert [(each["target"], each["status"]) for each in receipt["effects"]] == [
        ("fs/write_file", "published")
    ]
    assert (notes / "new.txt").read_text() == "A new note."


def test_a_server_on_the_repository_gets_a_copy_without_what_is_hidden(broken):
    broken.commit({".gitignore": ".env\nnode_modules\n", "held_out.txt": "The answer."})
    start = f'#!/bin/sh\nexec {real("mcp-server-filesystem")} "$@"\n'
    broken.write({".env": "PLACE=Narnia", "draft.txt": "Uncommitted.", "node_modules/.bin/files": start})
    entry = {
        "name": "fs",
        "command": "node_modules/.bin/files .",
        "read": "read_text_file",
        "write": "write_file",
    }
    reads = [{"fs_read_text_file": {"path": path}} for path in (".env", "held_out.txt", "draft.txt")]
    model = broken.script(
        [reads, {"fs_write_file": {"path": "calc.py", "content": "Gone."}}, "Done."], [says("pass")]
    )
    broken.spec(
        model=model, tools=[{"mcp": entry}], verification=REVIEW, workspace={"hidden": ["held_out.txt"]}
    )
    (effect,) = broken.run()["effects"]
    assert effect["detail"].startswith("It changed calc.py only in the server's copy")
    heard = transcript(broken)
    assert [text in heard for text in ("Narnia", "The answer.", "Uncommitted.")] == [False, False, True]


def test_a_server_is_never_started_from_a_makers_code(broken):
    board(broken, [write("serve", "exit 9"), "Done."], [says("pass")], REVIEW)
    spec = yaml.safe_load((broken.root / "fix.yaml").read_text())
    server = spec["tools"][0]["mcp"]
    broken.write({"serve": server["command"]})
    tools = ["write_file", {"mcp": server | {"command": "bash serve"}}]
    broken.spec("loops/a.yaml", **spec | {"tools": tools, "trigger": {"every": "1h"}})
    broken.commit({})
    (first,) = tick(broken, at="2027-02-01 10:00")
    broken.script([write("more.txt", "More."), "Done."], [says("pass")])
    (second,) = tick(broken, at="2027-02-01 12:00")
    assert (second["outcome"], second["branch"]) == ("done", first["branch"])


def test_a_server_gets_only_the_variables_it_names_and_their_values_stay_out_of_prompts(broken):
    broken.env |= {"ITS_OWN": "its-own-value-0123", "SOMEONE_ELSES": "other"}
    entry = {"name": "all", "command": real("mcp-server-everything"), "env": ["ITS_OWN"]}
    entry["read"] = ["get-env", "get-tiny-image"]
    model = broken.script([{"all_get-env": {}, "all_get-tiny-image": {}}, "Seen."], [says("pass")])
    broken.spec(model=model, tools=[{"mcp": entry}], verification=REVIEW)
    assert broken.run()["outcome"] == "done"
    heard = transcript(broken)
    assert '"ITS_OWN": "[redacted:ITS_OWN]"' in heard
    assert "SOMEONE_ELSES" not in heard
    assert "[image left out" in heard

    del broken.env["ITS_OWN"]
    assert broken.run()["reason"] == "The MCP server all needs ITS_OWN to be set."


def test_streamable_http(broken):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    entry = {"name": "all", "url": f"http://127.0.0.1:{port}/mcp", "read": ["get-sum"], "write": ["echo"]}
    maker = [{"all_get-sum": {"a": 40, "b": 2}, "all_echo": {"message": "hello"}}, "Sent."]
    broken.spec(model=broken.script(maker), tools=[{"mcp": entry}], verification=READS_THE_WRITES)
    assert "The MCP server all could not be reached" in broken.run()["reason"]

    def is_up():
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    command = [real("mcp-server-everything"), "streamableHttp"]
    with subprocess.Popen(
        command, env=broken.env | {"PORT": str(port)}, stdout=subprocess.DEVNULL
    ) as process:
        try:
            eventually(is_up)
            receipt = broken.run()
        finally:
            process.kill()
    assert [(each["status"], each["detail"]) for each in receipt["effects"]] == [("published", "Echo: hello")]
    assert "is 42" in transcript(broken)


def test_an_http_session_that_expired_is_opened_again_and_a_flood_is_cut_off(broken, request):
    site, calls = sites.opened(request), []

    def answer(post):
        asked = json.loads(post)
        if asked["method"] == "tools/call":
            calls.append(text := asked["params"]["arguments"]["text"])
            if calls == ["flood", "once"]:
                return 404, {}, b""
            result = {
                "content": [{"type": "text", "text": "x" * 17_000_000 if text == "flood" else "Posted."}]
            }
        elif asked["method"] in ("initialize", "tools/list"):
            result = {
                "protocolVersion": "2025-06-18",
                "capabilities": {},
                "serverInfo": {"name": "", "version": ""},
            }
            result["tools"] = [
                {"name": name, "inputSchema": {"type": "object"}} for name in ("do.it", "post")
            ]
        else:
            return 400 if "id" in asked else 202, {}, b""
        body = json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}).encode()
        return 200, {"Content-Type": "application/json", "Mcp-Session-Id": "s"}, body

    site.pages["/mcp"] = answer
    maker = [do("flood"), post("once"), "Posted."]
    board(broken, maker, command=None, url=f"{site.url}/mcp")
    assert (broken.run()["outcome"], calls) == ("done", ["flood", "once", "once"])
    assert "over 16 MB" in transcript(broken)


def test_a_token_is_sent_and_a_refusal_names_it(broken, request):
    site = sites.opened(request)
    entry = {"name": "far", "url": site.serve("/mcp", "", status=401), "api_key_env": "FAR", "read": ["x"]}
    broken.spec(model=broken.script(["No."]), tools=[{"mcp": entry}], verification=REVIEW)
    assert "HTTP 401; check the token in FAR" in broken.run(env={"FAR": "far-0123456789"})["reason"]
    assert site.headers[0]["Authorization"] == "Bearer far-0123456789"


def test_only_the_writes_of_the_turn_that_passed_are_made_and_observing_makes_none(broken):
    broken.env["MY_TOKEN"] = "hush-0123456789"
    maker = [
        post("wrong"),
        "Posted.",
        post("hush-0123456789"),
        post("right"),
        post("right"),
        {"board_wipe": {}},
    ]
    calls = board(broken, [*maker, "Posted."])
    observed = broken.run("--observe")
    assert (observed["turns"], [each["status"] for each in observed["effects"]], calls()) == (
        2,
        ["proposed"],
        [],
    )
    for refusal in ("hold a secret", "staged already", "no tool called board_wipe"):
        assert refusal in transcript(broken)
    assert broken.receipt("approve")["outcome"] == "done"
    assert calls() == ["post right"]


def test_a_server_that_dies_hangs_or_floods_costs_one_call_and_leaves_nothing(broken):
    maker = [do("die"), do("5000000"), do("17000000"), do("hang"), do("well"), "Done."]
    board(broken, maker, [says("pass")], REVIEW, timeout="3s")
    assert broken.run()["outcome"] == "no_change"
    heard = transcript(broken)
    for said in ("it exited 1. It broke.", "4,970,000 characters left out", "over 16 MB", "silent for 3s"):
        assert said in heard
    assert "Did well." in heard
    assert all(map(is_gone, (broken.home / "calls.pids").read_text().split()))


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_a_server_does_not_outlive_loopctl(broken, ending):
    board(broken, [do("hang")])
    process, pids = broken.start("run", "fix.yaml"), broken.home / "calls.pids"
    eventually(lambda: pids.exists() and pids.read_text())
    getattr(process, ending)()
    finish(process, timeout=20)
    eventually(lambda: all(map(is_gone, pids.read_text().split())))


def test_a_write_whose_result_was_lost_goes_to_a_person(broken):
    calls = board(broken, [post("die"), post("next"), "Posted."])
    receipt = broken.run()
    assert (receipt["outcome"], [e["status"] for e in receipt["effects"]]) == (
        "escalated",
        ["unknown", "proposed"],
    )
    assert broken.receipt("resume")["outcome"] == "done"
    assert calls() == ["post die", "post next"]


def test_a_write_that_the_server_refuses_is_an_error_and_its_hint_only_warns(broken):
    board(broken, [post("refuse"), "Posted."])
    done = broken.loopctl("run", "fix.yaml")
    assert (done.returncode, "Verified, but could not call board/post: Did refuse." in done.stdout) == (
        1,
        True,
    )
    assert "says that do.it changes things" in done.stderr


def test_dying_around_a_write_never_makes_it_twice(broken, tmp_path):
    board(broken, [post("once"), "Posted."], [says("pass")], REVIEW)
    journal = (broken.root / f".git/loopctl/runs/{broken.run()['run']}/journal.jsonl").read_text()
    before_publishing = (
        journal.partition('"work/effects"')[0].count("\n") + 3
    )  # each reservation counts twice
    outcomes = set()
    for moment in range(before_publishing, before_publishing + 5):
        project = Project(tmp_path / str(moment))
        project.commit({"calc.py": BUGGY})
        calls = board(project, [post("once"), "Posted."], [says("pass")], REVIEW)
        assert not project.crash("run", "fix.yaml", die_at=moment)
        outcomes.add((project.crash("resume")["outcome"], len(calls())))
    assert outcomes == {("done", 1), ("escalated", 0), ("escalated", 1)}


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"command": "no-such-server"}, "no-such-server: command not found Install it"),
        ({"read": ["wip"]}, "has no tool called wip: did you mean `wipe`?"),
    ],
)
def test_what_is_missing_is_named_before_a_model_is_paid(broken, keys, said):
    board(broken, ["No."], **keys)
    receipt = broken.run()
    assert (receipt["outcome"], receipt["spending"], said in receipt["reason"]) == ("error", [], True), (
        receipt
    )


@pytest.mark.parametrize(
    ("tool", "said"),
    [
        ({"mcp": {"name": "a", "read": "x"}}, "needs one of `command` and `url`"),
        ({"mcp": {"name": "a", "command": "a"}}, "list the tools"),
        ({"mcp": {"name": "a", "command": "a", "read": "x", "write": "x"}}, "both `read` and `write`"),
        ({"mcp": {"name": "read", "command": "a", "read": "file"}}, "would be called `read_file`"),
        ({"mcp": {"name": "a", "command": "a", "write": "x"}}, "no check reads those writes"),
        ({"mcp": {"name": "a", "comand": "a", "read": "x"}}, "did you mean `command`"),
        ({"web_fetch": ["https://example.com/"]}, "must be a host such as"),
        ("web_fetch", "web_fetch: [example.com]"),
    ],
)
def test_validate_explains(project, tool, said):
    project.spec(tools=[tool], trigger={"schedule": "@daily"})
    done = project.loopctl("validate", "fix.yaml")
    assert (done.returncode, said in done.stdout) == (2, True), done.stdout
