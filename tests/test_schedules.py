"""Triggers that go by the clock."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopctl.spec.timetable import slots_after
from loopctl.spec.triggers import Triggers
from tests.support.ticks import FAILS, loop, record_tip, status, tick

MORNINGS = {"schedule": "0 8 * * *", "timezone": "UTC"}


@pytest.fixture(autouse=True)
def _has_a_commit(project):
    project.commit({"a.txt": "a"})
    project.env["TZ"] = "UTC"


def test_a_new_schedule_waits_for_its_next_slot_and_takes_each_once(project):
    loop(project, MORNINGS)
    first = tick(project, at="2027-02-01T09:00Z")
    assert (first, first.code, record_tip(project)) == ([], 0, "")
    assert "a: next at 2027-02-02 08:00 UTC" in first.said
    assert not tick(project, at="2027-02-02T07:59Z")
    (receipt,) = tick(project, at="2027-02-02T08:00:30Z")
    assert (receipt["outcome"], receipt["trigger"]["slot"]) == ("done", "2027-02-02T08:00:00Z")
    assert "2027-02-02 08:00" in receipt["started_by"]
    before = record_tip(project)
    assert not tick(project, at="2027-02-02T08:01Z")
    assert record_tip(project) == before


def test_three_days_asleep_give_one_run_and_the_misses_are_recorded(project):
    loop(project, MORNINGS)
    tick(project, at="2027-02-01T09:00Z")
    (receipt,) = tick(project, at="2027-02-04T15:00Z")
    assert receipt["trigger"]["missed"] == 2
    assert not tick(project)
    now = status(project)["a"]
    assert (now["state"], now["missed_runs"], now["next_run"]) == ("done", 2, "2027-02-05T08:00:00Z")
    assert "next 02-05 08:00  2 missed" in project.loopctl("status").stdout


@pytest.mark.parametrize(
    ("cron", "start"), [("30 2 * * *", "2027-03-14T05:10Z"), ("30 1 * * *", "2027-11-07T04:10Z")]
)
def test_a_slot_in_a_lost_or_repeated_hour_fires_once(project, cron, start):
    loop(project, {"schedule": cron, "timezone": "America/New_York"})
    times = [datetime.fromisoformat(start) + timedelta(minutes=40 * step) for step in range(6)]
    assert sum(len(tick(project, at=time)) for time in times) == 1


@given(
    st.sampled_from(["30 1 * * *", "30 2 * * *", "0 * * * *", "*/20 1-3 * * *"]),
    st.sampled_from(["2027-03-14T04:00Z", "2027-11-07T03:00Z"]),
    st.integers(0, 400),
)
def test_slots_are_the_same_from_wherever_one_looks(cron, start, minutes):
    trigger, begin = Triggers(schedule=cron, timezone="America/New_York"), datetime.fromisoformat(start)
    later = begin + timedelta(minutes=minutes)
    assert next(slots_after(trigger, later)) == next(s for s in slots_after(trigger, begin) if s > later)


def test_an_edited_schedule_does_not_catch_up_on_slots_it_never_had(project):
    loop(project, MORNINGS)
    tick(project, at="2027-02-01T09:00Z")
    loop(project, MORNINGS | {"schedule": "0 10 * * *"})
    assert not tick(project, at="2027-02-01T11:00Z")
    assert tick(project, at="2027-02-02T10:00Z")


def test_every_starts_at_once_and_keeps_its_beat_under_jitter(project):
    loop(project, {"every": "5m"})
    times = ["00:00:02", "00:03:00", "00:05:00", "00:05:40", "00:10:01", "00:26:00"]
    ticks = [tick(project, at=f"2027-02-01T{time}Z") for time in times]
    assert [len(each) for each in ticks] == [1, 0, 1, 0, 1, 1]
    assert ticks[-1][0]["trigger"]["missed"] == 2


@pytest.mark.parametrize(
    ("source", "expected"),
    [(MORNINGS, "2027-02-04T08:00:00Z"), ({"every": "24h"}, "2027-02-04T08:00"), ({"on": "go"}, "None")],
)
def test_status_shows_the_first_firing_after_a_cooldown(project, source, expected):
    loop(project, source | {"cooldown": "36h"})
    project.now = datetime.fromisoformat("2027-02-02T07:59Z")
    project.run(spec="loops/a.yaml")
    assert "cooling down until 2027-02-03 19:59 UTC" in tick(project, at="2027-02-02T08:00Z").said
    assert str(status(project)["a"]["next_run"]).startswith(expected)


def test_a_zone_with_no_name_stops_only_the_loop_that_needs_it(project):
    loop(project, {"schedule": "@daily"})
    loop(project, MORNINGS, "b")
    said = tick(project, env={"TZ": "CET-1CEST"}).said
    assert "add a `timezone`" in said and "b: next at" in said


def test_after_fires_once(project):
    loop(project, {"after": "30m"})
    assert [
        len(tick(project, at=f"2027-02-01T{time}Z")) for time in ("00:00", "00:29", "00:31", "09:00")
    ] == [0, 0, 1, 0]


def test_until_done_retires_the_loop_and_resume_brings_it_back(project):
    loop(project, {"every": "1m", "until": "done"}, **FAILS)
    assert tick(project, at="2027-02-01T00:00Z")[0]["outcome"] == "stopped"
    project.commit({"never": ""})
    assert tick(project, at="2027-02-01T00:01Z")[0]["outcome"] == "no_change"
    assert "retired" in tick(project, at="2027-02-01T00:02Z").said
    assert status(project)["a"]["trigger"] == "retired"
    assert project.loopctl("resume", "a").returncode == 0
    assert tick(project, at="2027-02-01T00:03Z")


@pytest.mark.parametrize(("asked", "minutes"), [("10m", 10), ("1s", 2), ("3h", 30), (None, 30)])
def test_the_maker_picks_the_next_delay_within_bounds(project, asked, minutes):
    calls = [{"run_again_in": {"delay": asked}}] if asked else []
    model = project.script([*calls, "No change."], [{"submit_verdict": {"verdict": "pass", "reason": "So."}}])
    trigger = {"every": {"min": "2m", "max": "30m"}, "until": "done"}
    loop(project, trigger, maker=None, model=model, verification=[{"agent": "It is true."}])
    start = datetime(2027, 2, 1, tzinfo=UTC)
    assert tick(project, at=start)[0]["outcome"] == "no_change"
    assert not tick(project, at=start + timedelta(minutes=minutes - 0.5))
    assert tick(project, at=start + timedelta(minutes=minutes + 0.5))


def test_validate_describes_the_trigger_and_its_next_firings(project):
    loop(project, {"schedule": "30 2 * * *", "timezone": "America/New_York", "paths": ["src/"]})
    project.now = datetime.fromisoformat("2027-03-13T00:00Z")
    said = project.loopctl("validate").stdout
    assert "runs at 02:30 every day (America/New_York), if a commit has changed src/" in said
    assert "Sun 2027-03-14 03:00" in said
    (entry,) = json.loads(project.loopctl("validate", "--json").stdout)
    assert entry["next_runs"] == [
        "2027-03-13T02:30:00-05:00",
        "2027-03-14T03:00:00-04:00",
        "2027-03-15T02:30:00-04:00",
    ]


@pytest.mark.parametrize(
    ("trigger", "said"),
    [
        (
            {"schedule": "*/5 * * * *"},
            "warning: this runs up to 288 times a day, changes or none, at worst for $576.00",
        ),
        ({"cooldown": "10m"}, "up to 144 times a day"),
        ({"every": "auto"}, "`max_daily_cost_usd` cuts to $10.00"),
        ({"on": "issue.opened"}, "did you mean GitHub's `issues.opened`?"),
        ({"on": "git.push"}, "is not an event"),
        ({"on": "issues.opened, push"}, "write several as"),
        ({"on": "item.new"}, "needs a queue"),
        ({"on": {"loop.completed": {"loop": "a"}}}, "cannot start itself"),
        ({"on": {"loop.completed": {"outcome": "success"}}}, "cannot be `success`"),
        ({"every": 5}, "needs a unit"),
        ({"every": {"min": "2h"}}, "`min` is more than `max`"),
        ({"schedule": "0 0 30 2 *"}, "error"),
        ({"timezone": "UTC", "every": "1d"}, "no `schedule`"),
        ({"until": "done"}, "needs a source"),
        ({"cron": "@daily"}, "did you mean `schedule`?"),
    ],
)
def test_validate_names_what_is_wrong_with_a_trigger(project, trigger, said):
    loop(project, trigger, maker=None)
    done = project.loopctl("validate", "--strict")
    assert (done.returncode, said in done.stdout) == (2, True), done.stdout
