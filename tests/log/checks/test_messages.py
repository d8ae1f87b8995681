"""Events that users did not cause."""

import datetime as dt

import polars as pl
import pytest

from habitcast import InputError, read

MONDAYS = [dt.datetime(2026, 3, 16, 6) + dt.timedelta(weeks=week) for week in range(4)]
TIME = pl.col("time")


def blast(visits, name, times=MONDAYS):
    sent = visits.select("user").unique().join(pl.DataFrame({"time": times}), how="cross")
    return pl.concat([visits, sent.with_columns(event=pl.lit(name))])


@pytest.mark.parametrize("name", ["email_delivered", "Push Sent", "email_sent"])
def test_messages_are_no_activity(visits, name, caplog):
    log = read(blast(visits, name))
    assert log.events.equals(read(visits).events)
    assert repr(name) in caplog.text
    assert read(blast(visits, name, MONDAYS[:1]).tail(70), like=log.reading).names("event").to_list() == ["visit"]
    assert name in read(blast(visits, name), trust=[name]).names("event")


@pytest.mark.parametrize("time", [TIME, TIME.dt.date(), TIME + pl.duration(minutes=pl.int_range(pl.len()))])
def test_a_blast_under_any_name_is_asked_about(visits, time):
    table = blast(visits, "roundup").with_columns(time)
    with pytest.raises(InputError, match=r"--not-activity 'roundup'.*--trust 'roundup'"):
        read(table)
    for answer, rows in (("not_activity", visits.height), ("trust", table.height)):
        assert read(table, like=read(table, **{answer: ["roundup"]}).reading).events.height == rows


def test_a_model_lets_a_new_campaign_be_answered_for(visits):
    like, table = read(visits).reading, blast(visits, "roundup")
    with pytest.raises(InputError, match="--not-activity 'roundup'"):
        read(table, like=like)
    assert read(table, like=like, not_activity=["roundup"]).events.height == visits.height


def test_a_reminder_after_each_last_visit_is_asked_about(visits):
    reminders = visits.group_by("user").agg(TIME.max() + pl.duration(days=5), event=pl.lit("nudge"))
    with pytest.raises(InputError, match="--not-activity 'nudge'"):
        read(pl.concat([visits, reminders.filter(visits["time"].max() > TIME)]))


def test_what_people_do_themselves_is_left_alone(visits):
    third = pl.int_range(pl.len()) % 3 == 0
    chat = visits.with_columns(event=pl.when(third).then("event").otherwise(pl.lit("message_sent")))
    quiz = visits.filter(TIME.dt.weekday() == 6).with_columns(TIME.dt.replace(hour=20, minute=0), event=pl.lit("quiz"))
    sign_ups = visits.group_by("user").agg(TIME.min(), event=pl.lit("sign_up"))
    at_noon = chat.with_columns(TIME.dt.replace(hour=12, minute=0, second=0))
    for table in (chat, at_noon, pl.concat([visits, quiz]), pl.concat([visits, sign_ups])):
        log = read(table)
        assert (log.events.height, log.checks["blasts"]) == (table.height, "fine")


def test_a_removal_is_kept_as_an_uninstall(visits):
    log = read(pl.concat([visits, visits.tail(1).with_columns(event=pl.lit("app_remove"))]))
    assert log.events.filter(~pl.col("active"))["event"].to_list() == ["uninstall"]


def test_messages_in_a_column_with_an_unusual_name(visits):
    table = pl.concat([visits, visits.head(20).with_columns(event=pl.lit("push_sent"))]).rename({"event": "type"})
    with pytest.raises(InputError, match=r"'push_sent'.*--event 'type'.*--event ''"):
        read(table)
    assert read(table, event="type").events.height == visits.height
    status = pl.when(user="u1").then(pl.lit("uninstalled")).otherwise(pl.lit("active"))
    assert read(visits.select("user", "time", status=status)).events.height == visits.height
    assert read(table, event="").events.height == table.height
    assert read(table.with_columns(pl.col("type").replace("push_sent", "push_opened"))).events.height == table.height


def test_a_win_back_message_after_any_absence(visits):
    last = visits.group_by("user", maintain_order=True).agg(pl.max("time")).sort("time").head(8)
    delay = pl.duration(days=pl.int_range(pl.len()) + 3)
    sent = last.with_columns(pl.col("time") + delay, event=pl.lit("reminder_sent"))
    assert read(pl.concat([visits, sent])).events.height == visits.height
    # People send theirs on any day.
    own = visits.with_columns(
        event=pl.when(pl.int_range(pl.len()) % 9 == 0).then(pl.lit("reminder_sent")).otherwise("event")
    )
    assert read(own).events.height == visits.height
