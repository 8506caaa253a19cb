"""Traces as a collector gets them, `--events`, and what a loop without plugs is spared."""

import json
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support import site as sites
from tests.support.model_server import Failure, call, verdict
from tests.support.project import FIX, FIXED, QUICK_CHECK, bash, finish
from tests.support.ticks import loop, tick


@pytest.fixture
def collector(project, request):
    site = sites.opened(request)
    project.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": site.url, "TEST_PRELOAD": "loopctl.adapters.tracing"}
    return site


def spans_at(collector):
    batches = (
        each for post in collector.posts for each in ExportTraceServiceRequest.FromString(post).resource_spans
    )
    spans = [span for batch in batches for scope in batch.scope_spans for span in scope.spans]
    names = {span.span_id: span.name for span in spans}
    return [
        SimpleNamespace(
            name=span.name,
            parent=names.get(span.parent_span_id),
            trace=span.trace_id,
            about={each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes},
        )
        for span in spans
    ]


def test_a_run_is_one_trace_even_across_a_resume_and_holds_no_text(broken, server, collector):
    maker = [Failure(500, headers={"Retry-After": "0"}), "Secret plans.", call("bash", command="echo Secret")]
    maker += [call("write_file", path="calc.py", content=FIXED), "Secret."]
    server.answers(maker=maker, checker=[verdict(reason="Secret reasons.")])
    checks = [*QUICK_CHECK, {"agent": "Secret criteria."}]
    broken.spec(goal="Secret goal.", model=server.spec(), verification=checks, publish=[{"run": "true"}])
    broken.run("--max-turns", "1")
    receipt = broken.receipt("resume", "--max-turns", "2")

    spans = spans_at(collector)
    assert len({span.trace for span in spans}) == 1
    root = "invoke_agent fix"
    assert {(span.parent, span.name) for span in spans} == {
        (None, root),
        *((root, name) for name in ("check run", "turn", "effect run")),
        *(("turn", name) for name in ("chat gpt-4o", "check run", "check agent")),
        *(("turn", f"execute_tool {name}") for name in ("bash", "write_file", "submit_verdict")),
    }
    calls = [span.about for span in spans if span.name == "chat gpt-4o"]
    assert [each.get("error.type") for each in calls] == ["no_reply", *[None] * 5]
    assert sum(each["loopctl.cost_usd"] for each in calls) == pytest.approx(receipt["cost_usd"])
    assert [each["gen_ai.usage.input_tokens"] for each in calls[1:]] == [
        r.usage[0] for r in server.requests[1:]
    ]
    assert [span.about["loopctl.outcome"] for span in spans if span.name == root] == ["stopped", "done"]
    assert b"Secret" not in b"".join(collector.posts)


def test_parallel_items_keep_their_own_spans_and_text_can_be_asked_for(broken, collector):
    items = {"run": """printf '{"id": %s}\\n' 1 2""", "parallel": 2}
    broken.spec(model=broken.script([bash("ls"), FIX, "Done."]), verification=QUICK_CHECK, items=items)
    broken.run(env={"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"})
    spans = spans_at(collector)
    assert sorted(span.about["loopctl.item"] for span in spans if span.name == "item") == ["1", "2"]
    assert [span.parent for span in spans if span.name == "turn"] == ["item", "item"]
    assert [span.about["loopctl.tool.subject"] for span in spans if "bash" in span.name] == ["ls"] * 2


def test_each_run_of_a_tick_is_a_trace_of_its_own(broken, collector):
    for name in "ab":
        loop(broken, {"every": "1h"}, name)
    runs = [receipt["run"] for receipt in tick(broken)]
    spans = spans_at(collector)
    assert [span.about["gen_ai.conversation.id"] for span in spans if not span.parent] == runs
    assert len({span.trace for span in spans}) == 2


def test_a_collector_that_refuses_costs_one_line(broken, collector):
    collector.serve("/v1/traces", "", status=400)
    broken.spec(model=broken.script([FIX, "Done."]), verification=QUICK_CHECK)
    done = broken.loopctl("run", "fix.yaml")
    assert (done.returncode, done.stderr.count("did not reach the collector")) == (0, 1)


def test_a_bad_setting_costs_one_line(broken, collector):
    broken.spec(model=broken.script([FIX, "Done."]), verification=QUICK_CHECK)
    done = broken.loopctl("run", "fix.yaml", env={"OTEL_BSP_MAX_QUEUE_SIZE": "0"})
    assert (done.returncode, done.stderr.count("No trace is sent."), collector.posts) == (0, 1, [])


def test_events_are_json_lines_from_start_to_end(broken):
    items = {"run": """echo '{"id": 7}'"""}
    broken.spec(model=broken.script([FIX, "Done."]), verification=QUICK_CHECK, items=items)
    lines = [json.loads(line) for line in broken.loopctl("run", "fix.yaml", "--events").stdout.splitlines()]
    told = [line for line in lines if line["event"] not in ("busy", "notice", "spent")]
    assert " ".join(line["event"] for line in told) == (
        "run_started item_started judged turn_started model_called tool_used model_called "
        "judged item_ended run_ended"
    )
    assert [line["item"] for line in told] == [None, *["7"] * 8, None]
    assert (told[-3]["verdict"]["verdict"], told[-1]["outcome"]) == ("pass", "done")
    assert {line["run"] for line in lines} == {json.loads(broken.loopctl("show", "--json").stdout)["run"]}
    assert broken.loopctl("run", "fix.yaml", "--events", "--json").returncode == 2


def test_a_reader_who_leaves_costs_the_run_nothing(broken):
    broken.spec(model=broken.script([FIX, "Done."]), verification=QUICK_CHECK)
    process = broken.start("run", "fix.yaml", "--events")
    process.stdout.close()
    assert finish(process).returncode == 0


SDKS = "mcp|mcp_types|acp|opentelemetry|feedparser|jsonschema|anyio|httpx|litellm"


@pytest.mark.parametrize("command", ["validate", "run"])
def test_a_plain_loop_imports_no_sdk(broken, command):
    broken.spec(model=broken.script([FIX, "Done."]), verification=QUICK_CHECK)
    done = broken.loopctl(command, "fix.yaml", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (done.returncode, "loopctl.spec.plugs" in done.stderr) == (0, True)
    assert (
        re.findall(rf"(?m)\| +({SDKS}|loopctl.makers.coding_agent|loopctl.items.feeds)$", done.stderr) == []
    )


@pytest.mark.parametrize(
    ("extra", "keys", "code"),
    [
        ("mcp", {"tools": [{"mcp": {"name": "a", "command": "true", "read": "x"}}]}, 1),
        ("acp", {"maker": {"cli": {"acp": "true"}}}, 1),
        ("otel", {}, 0),
    ],
)
def test_a_missing_extra_is_one_line(broken, collector, extra, keys, code):
    broken.spec(model=broken.script([FIX, "Done."]), verification=QUICK_CHECK, **keys)
    hide = "import sys; sys.modules.update(mcp=None, acp=None, opentelemetry=None)"
    command = [sys.executable, "-c", f"{hide}; from loopctl.cli.main import main; main()", "run", "fix.yaml"]
    done = subprocess.run(command, cwd=broken.root, env=broken.env, capture_output=True, text=True)
    assert (done.returncode, (done.stdout + done.stderr).count(f"'.[{extra}]'")) == (
        code,
        1,
    )
