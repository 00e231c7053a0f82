"""What is refused, and when the rest is due."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import call
from task_fixtures import at_time as at_time
from task_fixtures import in_utc
from task_fixtures import tasks as tasks

from troth import Agent
from troth.base import limits
from troth.base.errors import UsageError

BERLIN = ("--tz", "Europe/Berlin")
ZONES = ("Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "Asia/Kathmandu")


def next_times(tasks, *schedule):
    return in_utc(tasks.json("add", "Go.", *schedule)["next_times"])


def test_a_weekday_task_keeps_its_local_hour_when_the_clocks_change(tasks, at_time):  # case 29
    at_time("2026-10-23T07:00:01Z")
    assert next_times(tasks, "--cron", "0 9 * * 1-5", *BERLIN)[0] == "2026-10-26 08:00"


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        ("2026-03-27T12:00Z", ["2026-03-28 01:30", "2026-03-29 01:00", "2026-03-30 00:30"]),
        ("2026-10-23T12:00Z", ["2026-10-24 00:30", "2026-10-25 00:30", "2026-10-26 01:30"]),
        ("2026-10-25T00:31Z", ["2026-10-26 01:30", "2026-10-27 01:30", "2026-10-28 01:30"]),
        ("2026-10-25T01:10Z", ["2026-10-26 01:30", "2026-10-27 01:30", "2026-10-28 01:30"]),
    ],
)
def test_half_past_two_comes_once_on_both_changeover_nights(tasks, at_time, now, expected):  # case 29
    at_time(now)
    assert next_times(tasks, "--cron", "30 2 * * *", *BERLIN) == expected


@given(
    st.sampled_from(ZONES),
    st.sampled_from(["2026-03-06", "2026-03-27", "2026-04-03", "2026-09-04", "2026-10-02", "2026-10-23"]),
    st.integers(0, 72 * 60),
    st.integers(0, 3),
    st.sampled_from([0, 15, 30]),
)
def test_a_daily_task_has_one_time_on_each_day(tasks, at_time, zone, day, minutes, hour, minute):
    at_time((datetime.fromisoformat(day).replace(tzinfo=UTC) + timedelta(minutes=minutes)).isoformat())
    times = tasks.json("add", "Go.", "--cron", f"{minute} {hour} * * *", "--tz", zone)["next_times"]
    days = [datetime.fromisoformat(each).astimezone(ZoneInfo(zone)).toordinal() for each in times]
    assert [later - earlier for earlier, later in pairwise(days)] == [1, 1]


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (("--every", "1h30m"), ["2026-06-03 11:30", "2026-06-03 13:00", "2026-06-03 14:30"]),
        (("--every", "day"), ["2026-06-04 10:00", "2026-06-05 10:00", "2026-06-06 10:00"]),
        (("--cron", "@monthly"), ["2026-07-01 00:00", "2026-08-01 00:00", "2026-09-01 00:00"]),
        (("--at", "in 20m"), ["2026-06-03 10:20"]),
        (("--at", "9am"), ["2026-06-04 09:00"]),
        (("--at", "Tomorrow at 5:30 p.m.", *BERLIN), ["2026-06-04 15:30"]),
        (("--at", "wednesday 09:00"), ["2026-06-10 09:00"]),
        (("--at", "2026-07-01 09:00", "--tz", "Asia/Tokyo"), ["2026-07-01 00:00"]),
        (("--at", "2026-07-01T09:00:00+02:00", "--tz", "Asia/Tokyo"), ["2026-07-01 07:00"]),
    ],
)
def test_a_good_schedule_shows_its_next_times(tasks, at_time, schedule, expected):
    at_time("2026-06-03T10:00Z")
    assert next_times(tasks, *schedule) == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "exactly one of"),
        (("--every", "5m", "--at", "9am"), "exactly one of"),
        (("--cron", "61 * * * *"), "Bad minute"),
        (("--cron", "* * * * * *"), "6 fields"),
        (("--cron", "0 0 30 2 *"), "cron expression"),
        (("--cron", "0 9 * * *", "--tz", "berlin"), "Did you mean Europe/Berlin"),
        (("--cron", "0 9 * * *", "--tz", "../../etc/passwd"), "no time zone"),
        (("--cron", "0 9 * * *", "--tz", "EST"), "no summer time"),
        (("--every", "1h", "--remind", "--quiet"), "never be shown"),
        (("--every", "0s"), "not an interval"),
        (("--every", "10"), "such as 10m"),
        (("--at", "2020-01-01 09:00"), "has passed"),
        (("--at", "25:00"), "Cannot read"),
        (("--at", "03/04 9am"), "Cannot read"),
        (("--webhook", "a/b"), "letters, digits"),
        (("--every", "1h", "--cwd", "nowhere"), "nowhere"),
        (("--every", "1h", "--tools", "raed_file"), "read_file"),
    ],
)
def test_a_bad_task_is_refused_when_it_is_added(tasks, arguments, cause):
    with pytest.raises(UsageError, match=cause):
        tasks("add", "Go.", *arguments)
    assert tasks.json("list", "--all") == []


@pytest.mark.parametrize("prompt", [" ", "x" * 200_000, "Log in with sk-proj-Abcdefgh1234567890abcdef"])
def test_a_text_that_is_empty_huge_or_secret_is_refused(tasks, prompt):
    with pytest.raises(UsageError, match="task's text"):
        tasks("add", prompt, "--every", "1h")


@given(
    st.sampled_from(["--cron", "--every", "--at", "--webhook"]),
    st.text() | st.text("0123456789 */,-:#LWdhmapt+", max_size=25),
)
def test_any_schedule_is_taken_or_refused_in_words(tasks, option, text):
    try:
        times = tasks.json("add", "Go.", f"{option}={text}")["next_times"]
    except UsageError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert times == sorted(set(times))


def test_add_prints_the_id_the_times_and_that_nothing_runs_it(troth):
    added = troth("task", "add", "Go \x1b[2J on.", "--cron", "0 7 * * *", "--tz", "Asia/Tokyo")
    assert added.stderr.count("07:00 JST") == 3
    assert "Neither `troth serve` nor `troth worker`" in added.stderr
    listed = troth("task", "list").stdout
    assert added.stdout.strip() in listed
    assert "\x1b" not in listed
    assert troth("task", "show", "nothing").returncode == 2


def test_only_the_newest_ended_tasks_are_kept(tasks, monkeypatch):
    monkeypatch.setattr(limits, "TASKS_ENDED_KEPT", 1)
    live, old, new = (tasks.add("Go.", "--every", "1h") for _ in range(3))
    for id in (old, new):
        tasks("run", id)
        tasks("cancel", id)
    last = tasks.add("Go.", "--every", "1h")
    assert [each["id"] for each in tasks.json("list", "--all")] == [last, new, live]


def test_only_a_request_for_something_later_brings_the_toolset(model):
    def brings(message):
        model.will("Fine.")
        Agent().run(message)
        return "set_reminder(" in model.requests[-1]["messages"][-1]["content"]

    later = [
        "Remind me to call Ana at five.",
        "What reminders do I have?",
        "Every weekday at 8am, check the logs.",
        "Please check the backups every 2 hours.",
        "Tomorrow at 9 send the report.",
    ]
    now = [
        "I take my pills every morning.",
        "Every day I walk the dog.",
        "Remind me what my sister is called.",
        "Check the total for each day in sales.csv.",
        "Can I cook this in 10 minutes?",
        "My flight is tomorrow at 9.",
        "Delete reminders.txt.",
    ]
    assert list(filter(brings, later + now)) == later


def test_a_name_is_for_one_live_task(tasks):
    first = tasks.add("Go.", "--every", "1h", "--name", "digest")
    with pytest.raises(UsageError, match="already a task named digest"):
        tasks.add("Go.", "--every", "1h", "--name", "digest")
    tasks("cancel", "digest")
    second = tasks.add("Go.", "--every", "1h", "--name", "digest")
    assert [each["id"] for each in tasks.json("list")] == [tasks.json("show", "digest")["id"]] == [second]
    assert tasks.json("show", first)["status"] == "cancelled"


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("in half an hour", ["2026-06-03 10:30"]),
        ("tonight at 8", ["2026-06-03 20:00"]),
        ("every weekday at 8am", ["2026-06-04 08:00", "2026-06-05 08:00", "2026-06-08 08:00"]),
        ("every Monday and Friday at 17:30", ["2026-06-05 17:30", "2026-06-08 17:30", "2026-06-12 17:30"]),
        ("every 2 hours", ["2026-06-03 12:00", "2026-06-03 14:00", "2026-06-03 16:00"]),
        ("every second", None),
        ("every 5 seconds", None),
        ("every other Tuesday at 9am", None),
        ("soon", None),
    ],
)
def test_the_agent_sets_a_reminder_in_the_users_words(tasks, at_time, perform, when, expected):
    at_time("2026-06-03T10:00Z")
    [result] = perform(call("set_reminder", text="Call Ana.", when=when))
    assert result.status == ("ok" if expected else "error")
    assert [in_utc(each["next_times"]) for each in tasks.json("list")] == [expected] * bool(expected)
