"""Real coding agents as the maker, on a scripted model.

Each has an empty home and a made-up key. Bubblewrap leaves it no way out but to the model's port.
"""

import base64
import json
import shutil
import time

import pytest

from tests.real.agents import installed
from tests.support.model_server import KEY, Failure, Reply, call
from tests.support.needs import need
from tests.support.project import BUGGY, FIXED, QUICK_CHECK

pytestmark = pytest.mark.real

FIX = "sed -i 's/a - b/a + b/' calc.py"
CLAUDE = "claude-sonnet-4-6"
SHELLS = {
    "claude": lambda command: call("Bash", command=command),
    "codex": lambda command: call("exec_command", cmd=command),
    "opencode": lambda command: call("bash", command=command, description="Work"),
    "gemini": lambda command: call("run_shell_command", command=command),
}
MODELS = {
    "claude": CLAUDE,
    "codex": "gpt-5.1",
    "opencode": f"anthropic/{CLAUDE}",
    "gemini": "gemini-2.5-pro",
    "aider": "openai/gpt-4o",
}


def hire(project, server, name, cli=None, **keys):
    need("npm", "bwrap")
    folder = installed(name)
    project.env["PATH"] = f"{folder}:{project.env['PATH']}"
    assert shutil.which(name, path=project.env["PATH"]) == str(folder / name)
    project.env |= {
        "claude": {"ANTHROPIC_BASE_URL": server.url},
        "codex": {"OPENAI_BASE_URL": f"{server.url}/v1", "CODEX_API_KEY": KEY},
        "opencode": {"ANTHROPIC_BASE_URL": f"{server.url}/v1"},
        "gemini": {"GOOGLE_GEMINI_BASE_URL": server.url, "GEMINI_API_KEY": KEY},
        "aider": {"OPENAI_API_BASE": f"{server.url}/v1"},
    }[name]
    keys = {"verification": QUICK_CHECK, "budget": {"max_time": "150s", "max_turns": 2}} | keys
    cli = cli or {"name": name, "model": MODELS[name]}
    project.spec(maker={"cli": cli}, tools=None, workspace={"sandbox": "bubblewrap"}, **keys)


def two_turns(name):
    """It claims success without the work, and does it once it hears that the check failed."""

    def answer(request):
        if "You replied" not in request.text:
            return "All fixed."
        return [SHELLS[name](FIX), "Fixed the sign.\nREMEMBER: add had a minus."][request.step]

    return answer


def assert_fixed(project, receipt):
    assert (receipt["outcome"], receipt["turns"]) == ("done", 2), receipt["reason"]
    assert [change["path"] for change in receipt["changes"]] == ["calc.py"]
    assert project.git("show", f"{receipt['branch']}:calc.py") == FIXED.strip()
    assert receipt["learned"] == ["add had a minus."]


@pytest.mark.parametrize("name", SHELLS)
def test_a_preset_works_until_the_check_passes(broken, server, name):
    hire(broken, server, name)
    server.answers(maker=two_turns(name))
    receipt = broken.run()
    assert_fixed(broken, receipt)
    assert receipt["answer"] == "Fixed the sign."
    (spent,) = receipt["spending"]
    assert spent["tokens"]["input"] == sum(request.usage[0] for request in server.requests)
    assert spent["tokens"]["output"] == 20 * len(server.requests)
    assert (receipt["cost_usd"] > 0) == (name in ("claude", "opencode")) != ("no cost" in spent["caveat"])
    assert FIX.split("'")[1] in broken.loopctl("show", "--transcript").stdout


def test_aider(broken, server):
    hire(broken, server, "aider")
    edit = f"calc.py\n```\n<<<<<<< SEARCH\n{BUGGY}=======\n{FIXED}>>>>>>> REPLACE\n```\n"
    server.answers(
        maker=lambda request: (
            f"{edit}\nREMEMBER: add had a minus." if "You replied" in request.text else "Fixed."
        )
    )
    receipt = broken.run()
    assert_fixed(broken, receipt)
    assert 0 < receipt["cost_usd"] < 0.1
    assert "Aider v" not in receipt["answer"]


@pytest.mark.parametrize(
    ("name", "command"),
    [
        (
            "opencode",
            "OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_AUTOUPDATE=1 "
            f"""OPENCODE_CONFIG_CONTENT='{{"model": "anthropic/{CLAUDE}"}}' opencode acp --pure""",
        ),
        (
            "gemini",
            """mkdir -p ~/.gemini; echo '{"privacy": {"usageStatisticsEnabled": false}, """
            """ "security": {"auth": {"selectedType": "gemini-api-key"}}}' > ~/.gemini/settings.json; """
            "gemini --acp --skip-trust --model gemini-2.5-pro",
        ),
    ],
    ids=["opencode", "gemini"],
)
def test_the_agent_client_protocol(broken, server, name, command):
    names = ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"]
    hire(broken, server, name, {"acp": command, "env": names, "hosts": [server.url.removeprefix("http://")]})
    server.answers(maker=two_turns(name))
    receipt = broken.run()
    assert_fixed(broken, receipt)
    assert receipt["answer"] == "Fixed the sign."
    assert (receipt["cost_usd"] > 0) == (name == "opencode")


@pytest.mark.parametrize("name", ["claude", "opencode"])
def test_an_agent_that_never_stops_is_held_to_the_budget(broken, server, name):
    hire(broken, server, name, budget={"max_cost_usd": 0.6, "max_time": "150s"})
    server.answers(
        maker=lambda request: Reply(
            calls=SHELLS[name](f"echo {request.step}").calls, output_tokens=2000, delay=0.3
        )
    )
    receipt = broken.run()
    assert receipt["breaker"] == "max_cost_usd", receipt["reason"]
    assert 0.5 < receipt["cost_usd"] < 0.7


def test_a_usage_limit_that_outlasts_the_run_stops_it_until_it_is_resumed(broken, server):
    hire(broken, server, "codex")
    details = {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": int(time.time()) + 9000}
    server.answers(maker=[Failure(429, "The usage limit has been reached", details=details)])
    assert broken.run()["breaker"] == "usage_limit"
    server.answers(maker=two_turns("codex"))
    assert_fixed(broken, broken.receipt("resume"))


def test_a_subscription_signs_in_with_its_file_and_waits_out_its_limit(broken, server):
    hire(broken, server, "claude")
    del broken.env["ANTHROPIC_API_KEY"]
    token = "made-up-" + "0123456789" * 4
    login = {"accessToken": token, "expiresAt": 4e12, "scopes": ["user:inference"], "subscriptionType": "pro"}
    login["refreshToken"] = "made-up-" + "9876543210" * 4
    (broken.home / ".claude").mkdir()
    (broken.home / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": login}))
    lifts = []

    def answer(request):
        lifts.append(lifts[0] if lifts else int(time.time()) + 6)
        if time.time() >= lifts[0]:
            return two_turns("claude")(request)
        limit = {"status": "rejected", "reset": lifts[0], "representative-claim": "five_hour"}
        return Failure(429, headers={f"anthropic-ratelimit-unified-{key}": v for key, v in limit.items()})

    server.answers(maker=answer)
    done = broken.loopctl("run", "fix.yaml", "--json")
    assert_fixed(broken, json.loads(done.stdout))
    assert "has reached its usage limit" in done.stderr
    assert server.requests[0].headers["authorization"] == f"Bearer {token}"


def test_an_expired_subscription_says_how_to_renew_it(broken, server):
    hire(broken, server, "claude")
    del broken.env["ANTHROPIC_API_KEY"]
    login = {"accessToken": "made-up", "refreshToken": "too", "expiresAt": 1e12, "scopes": ["user:inference"]}
    (broken.home / ".claude").mkdir()
    (broken.home / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": login}))
    server.answers(
        maker=lambda _: Failure(401, "OAuth token has expired.", headers={"x-should-retry": "false"})
    )
    assert "`claude setup-token`" in broken.run()["reason"]


def test_codex_signs_in_without_its_refresh_token(broken, server):
    uncompressed = ["--disable", "enable_request_compression"]  # for our server's sake
    hire(broken, server, "codex", {"name": "codex", "model": MODELS["codex"], "args": uncompressed})
    del broken.env["CODEX_API_KEY"], broken.env["OPENAI_API_KEY"]
    claims = {"exp": int(time.time()) + 86_400, "https://api.openai.com/auth": {"chatgpt_plan_type": "plus"}}
    token = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln"
    tokens = {"id_token": token, "access_token": token, "refresh_token": "made-up", "account_id": "a"}
    (broken.home / ".codex").mkdir()
    login = {"tokens": tokens, "last_refresh": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
    (broken.home / ".codex/auth.json").write_text(json.dumps(login))
    server.answers(maker=two_turns("codex"))
    assert_fixed(broken, broken.run())
    assert server.requests[0].headers["authorization"] == f"Bearer {token}"
