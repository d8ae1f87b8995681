"""Without --timezone, a log's days are those of the zone that its own times are in."""

import datetime as dt
import json
import os
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from habitcast import InputError, read

#: Every five hours, across a change of the clocks in America and one in Europe.
MOMENTS = [dt.datetime(2025, 3, 1, tzinfo=dt.UTC) + dt.timedelta(hours=5 * step) for step in range(200)]


def in_zone(zone):
    return [moment.astimezone(ZoneInfo(zone)) for moment in MOMENTS]


def walls(log):
    return log.events["time"].dt.replace_time_zone(None).to_list()


@pytest.mark.parametrize("zone", ["America/Chicago", "Europe/Berlin", "Asia/Kolkata", "Asia/Seoul", "UTC"])
@pytest.mark.parametrize("spell", [lambda time: time, dt.datetime.isoformat])
def test_a_zoned_column_keeps_its_own_days(zone, spell):
    table = pl.DataFrame({"time": [spell(time) for time in in_zone(zone)]})
    assert walls(read(table)) == [time.replace(tzinfo=None) for time in in_zone(zone)]
    assert read(table, timezone="UTC").timezone == "UTC"


def test_a_models_zone_comes_before_the_columns():
    like = read({"time": MOMENTS}).reading
    assert read({"time": in_zone("Asia/Tokyo")}, like=like).timezone == "UTC"


def test_users_all_over_the_world_have_no_zone(caplog):
    zones = [ZoneInfo(name) for name in ("Asia/Tokyo", "Europe/Paris", "America/Lima")]
    spelled = [moment.astimezone(zones[place % 3]).isoformat() for place, moment in enumerate(MOMENTS)]
    assert read({"time": spelled}).timezone == "UTC"
    assert "several zones" in caplog.text


def test_local_midnights_with_offsets_are_dates():
    assert read({"time": [f"2025-03-0{day}T00:00:00+08:00" for day in (1, 2)]}).clock == "date"


@pytest.mark.parametrize(
    ("zone", "wall"), [("+05:30", "05:30"), ("GMT+8", "08:00"), ("-03:00", "21:00"), ("Z", "00:00")]
)
def test_arrows_and_sparks_zones(zone, wall, tmp_path):
    table = pa.table(
        {"time": pa.array([MOMENTS[0], MOMENTS[1]], pa.timestamp("us", "UTC")).cast(pa.timestamp("us", zone))}
    )
    pq.write_table(table, tmp_path / "log.parquet")
    before = dict(os.environ)
    for source in (table, tmp_path / "log.parquet"):
        assert f"{walls(read(source))[0]:%H:%M}" == wall
    assert dict(os.environ) == before
    if zone != "Z":
        assert f"{walls(read({'time': MOMENTS}, timezone=zone))[0]:%H:%M}" == wall


@pytest.mark.parametrize("zone", ["+05:30", "Asia/Kolkata", "dateutil/Asia/Kolkata"])
def test_pandas_zones(zone):
    assert read(pd.DataFrame({"time": pd.to_datetime(MOMENTS).tz_convert(zone)})).timezone == "Asia/Kolkata"


def ga4(save, dates):
    records = (
        {"event_date": f"{date:%Y%m%d}", "event_timestamp": int(moment.timestamp()) * 10**6}
        | {"event_name": "open", "user_pseudo_id": "a"}
        for moment, date in zip(MOMENTS, dates, strict=True)
    )
    return save("\n".join(map(json.dumps, records)), "events.json")


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Los_Angeles", "Europe/Paris"])
def test_ga4_asks_for_the_zone_that_its_dates_show(zone, save):
    path = ga4(save, in_zone(zone))
    with pytest.raises(InputError, match=f"--timezone '{zone}'"):
        read(path)
    assert [read(path, timezone=answer).timezone for answer in (zone, "UTC")] == [zone, "UTC"]


def test_ga4_in_utc_may_have_late_events(save):
    dates = [moment + dt.timedelta(days=place % 40 == 7) for place, moment in enumerate(MOMENTS)]
    assert read(ga4(save, dates)).timezone == "UTC"
