import bz2
import datetime as dt
import gzip
import io
import json
import lzma
import tarfile
import zipfile

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from habitcast import InputError, read
from habitcast.log.sources.unpack import MAX_LINE, zstd

HEADER = "user,time,app,amount\n"
BODY = "007,2025-03-12 21:40:00,Météo,1200.5\n7,2025-03-13 07:05:00,Big Maps,3\n"
CLEAN = HEADER + BODY
EXPECTED = [
    ("007", dt.datetime(2025, 3, 12, 21, 40, tzinfo=dt.UTC), "launch", "Météo", 1200.5, True),
    ("7", dt.datetime(2025, 3, 13, 7, 5, tzinfo=dt.UTC), "launch", "Big Maps", 3.0, True),
]
TABLE = pl.read_csv(CLEAN.encode(), schema_overrides={"user": pl.String}, try_parse_dates=True)
RECORDS = pl.read_csv(CLEAN.encode(), infer_schema=False).to_dicts()


def written(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def zipped(stream, content=CLEAN):
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/log.csv", content)
        archive.writestr("__MACOSX/export/._log.csv", b"\0\5")


def tarred(stream):
    member = tarfile.TarInfo("./log.csv")
    member.size = len(CLEAN.encode())
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(CLEAN.encode()))


def far_corner(stream):
    with xlsxwriter.Workbook(stream) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "time")
        sheet.write("XFD9002", "stray")


VARIANTS = {
    "a date beside a timestamp": "user,timestamp,app,amount,date\n" + BODY.replace("\n", ",13/03/2025\n"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1200.5", "1.200,5"),
    "spaces between thousands": CLEAN.replace(",", ";").replace("1200.5", "1\u00a0200,5"),
    "commas between thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "an amount as a span": CLEAN.replace("1200.5", "0:20:00.5"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after separators": CLEAN.replace(",", ", "),
    "quotes after spaces": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "other names": "UserID,Time Stamp,PACKAGE,Duration\n" + BODY,
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "titles": "sep=,\nUsage report,,,\nDate,2025-04-01\n,,,\n" + CLEAN,
    "group names": "Who,When,What,How long\n" + CLEAN,
    "empty rows and a total": CLEAN.replace("\n", "\n\n  \n") + ",,,\nTotal,,,1203.5\n",
    "files joined end to end": HEADER + BODY.replace("\n", "\n" + HEADER, 1),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "an index column": TABLE.to_pandas().to_csv(),
    "date and time apart": HEADER.replace("time", "Date,Time") + BODY.replace("2 2", "2,2").replace("3 0", "3,0"),
    "accents apart": CLEAN.replace("é", "e\u0301"),
    "json lines": "\ufeff" + "".join(json.dumps(record) + "\r\n" for record in RECORDS),
    "json array": json.dumps(RECORDS, indent=1),
    "wrapped json": json.dumps({"results": RECORDS}),
    "parquet": written(TABLE.write_parquet),
    "xlsx": written(lambda stream: TABLE.write_excel(stream, position="B3")),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": zstd.compress(CLEAN.encode()),
    "zip": written(zipped),
    "tar": written(tarred),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_as_people_save_it(name, save):
    assert read(save(VARIANTS[name], "my files [2]/log.CSV")).events.rows() == EXPECTED


def test_a_quote_within_a_bare_cell_is_text(save):
    assert read(save('time\tapp\n1\t5" Ruler\n2\tMail\n')).apps.to_list() == ['5" Ruler', "Mail"]


def test_a_spreadsheet_with_dates_and_times_of_day(save):
    apart = TABLE.with_columns(pl.col("time").dt.time(), date=pl.col("time").dt.date())
    assert read(save(written(apart.write_excel))).events.rows() == EXPECTED
    assert read(apart).events.rows() == EXPECTED


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE.lazy(),
        TABLE.cast({"user": pl.Categorical}),
        TABLE.to_arrow(),
        TABLE.to_pandas(),
        TABLE.to_pandas().assign(time=lambda table: table["time"].dt.tz_localize("UTC").dt.tz_convert("+05:30")),
        TABLE.to_pandas().set_index("time").astype({"app": "category"}),
        TABLE.to_pandas().assign(user=pd.Series(["007", 7], dtype=object), unused=[{}, 3]),
    ],
)
def test_tables_in_memory(table):
    assert read(table).events.rows() == EXPECTED


def test_shards_equal_one_file_even_when_cut_between_equal_rows(save, tmp_path):
    lines = [f"u{n % 3},2025-03-01 10:0{n // 8},{'ab'[n % 2]}\n" for n in range(24) for _ in range(2)]
    whole = read(save("user,time,app\n" + "".join(lines)))
    for number, start in enumerate(range(0, len(lines), 3)):
        save(
            ("user_id,ts,app\n" if number else "user,time,app\n") + "".join(lines[start : start + 3]),
            f"in/part-{number}.csv",
        )
    save("", "in/part-99.csv")
    save("notes", "in/README.txt")
    for source in (tmp_path / "in", tmp_path / "in/*", tmp_path / "**/part-*.csv"):
        assert read(source).events.equals(whole.events)


def test_overlapping_exports_count_shared_rows_once(save, tmp_path):
    lines = [f"u{n % 2},2025-03-01 10:0{n},a\n" for n in range(8) for _ in range(2)]
    save("user,time,app\n" + "".join(lines[:12]), "march.csv")
    save("user,time,app\n" + "".join(lines[4:]), "may.csv")
    log = read(tmp_path)
    assert (log.events.height, log.dropped) == (16, {"in overlapping exports": 8})


FAULTY = {
    "has no rows": HEADER,
    "no time column.*--time.*'when'": "user,when\na,2025-03-01\n",
    "'user_id', 'device_id'.*--user": "user_id,device_id,time\na,b,1\n",
    "any of the columns 'user', 'user '": "user,user,time\na,b,1\n",
    "'member_no' might be one": "member_no,time\na,1\n",
    "'date' or in 'time'": "user,date,time\na,2025-03-01,35\n",
    "'date' or in 'created_at'": "user,date,created_at\na,2025-03-01,2025-06-01 04:00\n",
    "reaches the cell XFD9002": written(far_corner),
    "'soon' in the column 'time'.*--date-format": CLEAN + "a,soon,x,1\n",
    "nothing in the column 'time'": CLEAN + "a,,x,1\n" * 6,
    "more cells than the header": CLEAN + "a,2025-03-14,x,12,5\n",
    "'12 min' in the column 'amount'": CLEAN + "a,2025-03-14,x,12 min\n",
    "'1,200' could be a decimal or a thousands": 'user,time,amount\na,1,"1,200"\n',
    r"'1\.200' could be a decimal or a thousands": "user;time;amount\na;1;1.200\na;2;40\n",
    "spreadsheet has rounded": "user,time\n1.23457E+15,1\n",
    r"time '1\.77335E\+12'": "user,time\na,1.77335E+12\n",
    "outside 1990 to 2090": "user,time\na,250312\n",
    "unclosed": CLEAN + 'a,2025-03-14,"x,1\n' + BODY,
    "not UTF-8": CLEAN.encode("cp1252"),
    "not CSV, JSON": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "Cannot read.*ended before": gzip.compress(CLEAN.encode())[:-12],
    "Cannot read": written(TABLE.write_parquet)[:-20],
    "not valid JSON": json.dumps(RECORDS)[:-5],
    "line of over 4 MiB": CLEAN + "a" * (MAX_LINE + 1) + "\n",
    "over 4,096 characters": CLEAN + "a" * 5000 + ",2025-03-14,x,1\n",
    "nests JSON": '{"time": 1}\n{"time": ' + "[" * 5000 + "]" * 5000 + "}\n",
    "unpacks to over 300 times": zstd.compress(bytes(70 * 2**20)),
    "layers deep": gzip.compress(gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"time\n1"))))),
}


@pytest.mark.parametrize("message", FAULTY)
def test_a_faulty_file_is_refused_by_name_and_cause(message, save):
    with pytest.raises(InputError, match=message) as caught:
        read(save(FAULTY[message]))
    assert "log.csv" in str(caught.value)


def test_columns_can_be_named_or_declined(save):
    path = save("Who,Which,At Day,At Hour,duration\nann,Mail,2025-03-01,7:05 pm,long\n")
    log = read(path, user="who", app="WHICH", time="At Day,At Hour", amount="")
    assert log.events.rows() == [("ann", dt.datetime(2025, 3, 1, 19, 5, tzinfo=dt.UTC), "launch", "Mail", None, True)]
    assert read(path, like=log.reading).events.equals(log.events)
    with pytest.raises(InputError, match=r"no column 'person'.*'Who'"):
        read(path, user="person")


def test_a_few_bad_rows_are_dropped_in_one_line(save, caplog):
    log = read(save(HEADER + BODY * 50 + "a,soon,x,1\n,2025-03-14,x,1\na,2025-03-14,x,n/a\n"))
    assert (log.rows_read, log.dropped) == (103, {"unreadable": 1, "with no user": 1})
    assert [record.message[:21] for record in caplog.records] == ["Dropped 2 of 103 rows"]


def test_one_unreadable_shard_stops_a_large_log(save, tmp_path):
    save(HEADER + BODY * 500, "1.csv")
    save(HEADER + "a,soon,x,1\n" * 6, "2.csv")
    with pytest.raises(InputError, match=r"6 of the 6 rows of .*2\.csv"):
        read(tmp_path)


def test_keep_gives_each_users_latest_value(save):
    path = save("user,time,Plan\nb,3,\nb,2,007\nb,1,free\na,1,\n")
    log = read(path, keep=["plan"])
    assert log.kept.to_dict(as_series=False) == {"user": ["a", "b"], "plan": [None, "007"]}
    assert read(log, keep=["plan"]) is log
    with pytest.raises(InputError, match="read already"):
        read(read(path), keep=["plan"])
