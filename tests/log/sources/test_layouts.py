"""Tables with no header, with spaces between cells, with a column for each day, and in sheets and folders."""

import datetime as dt
import gzip
import io
import json
import zipfile

import polars as pl
import pytest
import xlsxwriter
import xlwt

from habitcast import InputError, read
from habitcast.log.sources.unpack import MAX_LINE

ROWS = [("ann", "2025-03-13 07:05:00"), ("ann", "2025-03-15 08:00:00"), ("bob", "2025-03-14 21:40:00")]
DAYS = [(user, time[:10]) for user, time in ROWS]


def rows(log, format="%F %T"):
    return [(user, f"{time:{format}}") for user, time in log.events.select("user", "time").rows()]


def lines(some=ROWS, separator=","):
    return "".join(separator.join(row) + "\n" for row in some)


def workbook(**sheets):
    with xlsxwriter.Workbook(stream := io.BytesIO()) as book:
        for title, cells in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(cells):
                sheet.write_row(number, 0, row)
    return stream.getvalue()


@pytest.mark.parametrize(
    "content", [*(lines(separator=each) for each in ",\t "), "Visits\n" + lines(), workbook(a=ROWS)]
)
def test_a_table_with_no_header_goes_by_position(content, save):
    with pytest.raises(InputError, match=r"no header.*'ann'.*--user 1 --time 2"):
        read(save(content))
    log = read(save(content), user="1", time="2")
    assert rows(log) == rows(read(save(content), like=log.reading)) == ROWS


def test_a_first_row_of_data_is_never_taken_for_a_header(save):
    assert read(save("user,1741849500\nbob,1741849600\n"), user="1", time="2").users.to_list() == ["bob", "user"]
    assert read(save("7,1\n8,2\n"), user="1", time="2").users.to_list() == ["7", "8"]
    assert read(save("u7,1\nu8,2\n"), user="1", time="2").users.to_list() == ["u7", "u8"]
    assert read(save("0,1\nu8,2\n"), user="0", time="1").users.to_list() == ["u8"]
    assert rows(read(save("wer,wann\n" + lines()), user="1", time="2")) == ROWS


def test_the_later_parts_of_a_split_file_take_its_header(save, tmp_path):
    save("user,time\n" + lines(ROWS[:1]), "xaa")
    save(lines(ROWS[1:]), "xab")
    assert rows(read(tmp_path)) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        "user time\n" + lines(separator=" "),
        "user date time\n" + lines(separator=" "),
        "  user     time\r\n" + lines(separator="   ").replace("\n", " \r\n"),
        "# user time\n" + lines(separator=" "),
        '"user" "time"\n' + "".join(f'"{user}" "{time}"\n' for user, time in ROWS),
    ],
)
def test_cells_between_spaces(text, save):
    assert rows(read(save(text))) == ROWS


@pytest.mark.parametrize("header", ["time", "Time Stamp", "Start time"])
def test_one_column_with_spaces_in_it_stays_one(header, save):
    assert read(save(f"{header}\n" + "".join(f"{time}\n" for _, time in ROWS))).events["time"][0].minute == 5


@pytest.mark.parametrize("spell", ["2025-03-{}", "{}/03/2025", "X2025.03.{}", "d_202503{}", "{} Mar 2025"])
@pytest.mark.parametrize(("used", "idle"), [("2", "0"), ("x", ""), ("yes", "no")])
def test_a_column_for_each_day(spell, used, idle, save):
    header = ",".join(["user", "created_at", *(spell.format(day) for day in (13, 14, 15)), "Total"])
    body = f"ann,2024-01-01,{used},{idle},{used},4\nbob,2024-01-02,{idle},{used},{idle},2\nTotal,,2,2,2,6\n"
    log = read(save(f"{header}\n{body}"))
    assert (rows(log, "%F"), log.clock, log.rows_read) == (DAYS, "date", 9)
    assert log.dropped == {"of a day without use, or a total": 6}


@pytest.mark.parametrize("corner", ["", "msno"])
def test_the_one_column_beside_the_days_is_the_user(corner, save):
    header = f"{corner},2025-03-13,2025-03-14,2025-03-15"
    assert rows(read(save(f"{header}\nann,1,0,1\nbob,0,1,0\n")), "%F") == DAYS
    with pytest.raises(InputError, match=r"'plan', 'team'.*--user"):
        read(save(f"{header},plan,team\nann,1,0,1,free,red\n"))


def test_numbered_days_are_columns_of_days_only_if_none_is_missing():
    def table(days):
        return {"user": ["ann"]} | {f"day_{day}": [day % 2] for day in days}

    log = read(table(range(1, 9)))
    assert log.events.select(log.day)["day"].to_list() == [1, 3, 5, 7]
    with pytest.raises(InputError, match="no time column"):
        read(table([1, 2, 3, 7, 14, 30, 60, 90]))


def test_every_sheet_of_the_log_is_read_and_the_rest_are_named(save, caplog):
    signed_up = [("user_id", "created_at", "plan"), *[(f"u{number}", "2020-01-01", "free") for number in range(9)]]
    path = save(
        workbook(
            Plans=signed_up,
            March=[("user_id", "time"), ROWS[0]],
            More=[("Time", "User ID", "note"), (*ROWS[1][::-1], "late")],
            Renamed=[("uid", "timestamp"), ROWS[2]],
            Sums=[("date", "users"), ("2025-03-13", 2)],
            Empty=[],
        ),
        "log.xlsx",
    )
    log = read(path)
    assert rows(log) == ROWS
    assert [name.rpartition("/")[2] for name in log.skipped] == ["Plans", "Sums", "Empty"]
    assert "'Plans', 'Sums' (a sheet with other columns)" in caplog.text
    assert rows(read(path, table="march")) == ROWS[:1]


def test_rows_that_overflow_into_a_sheet_with_no_header(save):
    assert rows(read(save(workbook(One=[("user", "time"), ROWS[0]], Two=ROWS[1:])))) == ROWS


def test_an_old_workbook(save):
    book, style = xlwt.Workbook(), xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm")
    sheet = book.add_sheet("Log")
    for number, (user, time) in enumerate([("user", "time"), *ROWS]):
        sheet.write(number, 0, user)
        sheet.write(number, 1, dt.datetime.fromisoformat(time) if number else time, style)
    book.save(stream := io.BytesIO())
    assert rows(read(save(stream.getvalue(), "log.xls"))) == ROWS
    sheet.write(65_535, 255, "stray")
    book.save(stream := io.BytesIO())
    with pytest.raises(InputError, match="row 65,536 and column 256"):
        read(save(stream.getvalue(), "log.xls"))


def resized(content, dimension):
    """The workbook, stating another extent than it has."""
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(stream := io.BytesIO(), "w") as new:
        for name in old.namelist():
            before, mark, after = old.read(name).partition(b'<dimension ref="')
            new.writestr(name, before + (mark + dimension + after[after.index(b'"') :] if mark else b""))
    return stream.getvalue()


def test_a_stray_cell_is_refused_whatever_the_sheet_says_of_itself(save):
    sound = [("user", "time"), *ROWS]
    stray = workbook(Log=[*sound, *[()] * 40_000, (None,) * 1000 + ("x",)])
    for content in (stray, resized(stray, b"A1:B4")):
        with pytest.raises(InputError, match=r"reaches the cell ALM40005.*2,000,000 cells"):
            read(save(content))
    assert rows(read(save(resized(workbook(Log=sound), b"A1:XFD1048576")))) == ROWS


@pytest.mark.parametrize("packed", [False, True])
def test_every_file_is_read_or_named_with_its_reason(packed, save, tmp_path, caplog):
    files = {
        "log.csv": "user,time\n" + lines(ROWS[:1]),
        "log.csv.1.gz": gzip.compress(("uid,ts\n" + lines(ROWS[1:2])).encode()),
        "a.dat": "UID,ts,note\n" + lines(ROWS[2:]),
        "export.log": "time,level\n2025-01-01,done\n",
        "core.bin": bytes(40),
        "log.csv.bak": "user,time\ncy,2025-01-01\n",
        "chart.png": b"\x89PNG",
        "_old.csv": "user,time\ncy,2025-01-01\n",
        ".git/objects/a": "x",
    }
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        for name, content in files.items():
            archive.write(save(content, f"in/{name}"), name)
    log = read(tmp_path / ("in.zip" if packed else "in"))
    assert rows(log) == ROWS
    assert {name.rpartition("/")[2]: reason.split()[1] for name, reason in log.skipped.items()} == {
        **dict.fromkeys(("export.log", "core.bin"), "unknown"),
        "log.csv.bak": "backup",
        "chart.png": "a",
        "_old.csv": "name",
        ".git": "empty",
    }
    assert "export.log" in caplog.text
    assert ".git" not in caplog.text


def test_a_column_may_lie_in_the_folders_names(save, tmp_path):
    for user, day in DAYS:
        save(f"user\n{user}\n", f"by-day/date={day}/part-0.csv")
        save(f"user,time\n{user},{day}\n", f"arrived/dt=2025-04-01/client_id=7/{day}.csv")
    assert rows(read(tmp_path / "by-day"), "%F") == rows(read(tmp_path / "arrived"), "%F") == DAYS


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("b.avro", b"Obj\x01\x04\x14avro.codec", "Avro"),
        ("b.orc", b"ORC\n\x06", "ORC"),
        ("b.jsonl.br", b"\x1b\x3f\x01\xf8", "Brotli"),
        ("b.xls", b"<html><table>", "HTML"),
    ],
)
def test_data_of_an_unsupported_kind_is_refused_and_not_passed_over(name, content, kind, save, tmp_path):
    save("user,time\n" + lines(), "a.csv")
    save(content, name)
    with pytest.raises(InputError, match=f"{name} is .*{kind}.*Parquet"):
        read(tmp_path)


def test_arrow_files_and_parquet_under_any_ending(save, tmp_path):
    for row, name in zip(ROWS, ("a.feather", "b.parquet.sz", "c.parquet.br"), strict=True):
        frame = pl.DataFrame([row], ["user", "time"], orient="row")
        (frame.write_parquet if "parquet" in name else frame.write_ipc)(tmp_path / name)
    assert rows(read(tmp_path)) == ROWS


def test_another_encoding_is_asked_for_and_then_used(save):
    path = save("user,time\nZoë,2025-03-13\n".encode("cp1252"))
    with pytest.raises(InputError, match=r"not UTF-8.*--encoding"):
        read(path)
    assert read(path, encoding="cp1252").users.to_list() == ["Zoë"]
    for encoding, message in {"ascii": "not text in the encoding given", "rot13": "Unknown encoding"}.items():
        with pytest.raises(InputError, match=message):
            read(path, encoding=encoding)


@pytest.mark.parametrize("text", ["账号,时间\n李,2025-03-13\n", '{"账号": "李", "时间": "2025-03-13"}\n' * 2])
def test_names_in_another_encoding_are_not_taken_for_unknown_names(text, save):
    with pytest.raises(InputError, match="--encoding"):
        read(save(text.encode("gbk")), user="账号", time="时间")
    assert read(save(text.encode("gbk")), user="账号", time="时间", encoding="gbk").users.to_list() == ["李"]


@pytest.mark.parametrize("slack", [0, 1])
def test_a_long_json_document_on_one_line(slack, save):
    start, records = '{"note": "', json.dumps([{"user": user, "time": time} for user, time in ROWS])
    middle = '", "events": ['
    # The line's second stretch then begins as a record does.
    text = start + "x" * (MAX_LINE - len(start + middle) + slack) + middle + records[1:] + "}"
    assert rows(read(save(text))) == ROWS


def test_a_document_with_a_record_on_each_line_is_no_json_lines(save):
    records = ",\n".join(json.dumps({"user": user, "time": time}) for user, time in ROWS)
    assert rows(read(save(f'{{"count": [3], "events": [\n{records}\n], "more": false}}\n'))) == ROWS
    with pytest.raises(InputError, match="not valid JSON"):
        read(save(f"[{records}] [{records}]"))


def test_a_date_in_three_columns_or_folders(save):
    days = ["2026-02-28", "2026-03-01"]
    named = save("user,Year,Month,Day,time\n7,2026,Feb,28,09:30\n7,2026,March,1,10:00\n")
    folder = save("user\n7\n", "logs/year=2026/month=02/day=28/a.csv").parents[3]
    save("user\n7\n", "logs/year=2026/month=03/day=01/a.csv")
    # Here they tell of the day of arrival.
    copies = save("user,time,year,month,day\n7,2026-02-28 23:00,2026,3,1\n7,2026-03-01 09:00,2026,3,1\n", "b.csv")
    for source in (named, folder, copies):
        assert [f"{time:%F}" for time in read(source).events["time"]] == days


def test_a_list_of_users_in_a_folder_is_no_events(save):
    folder = save("user_id,created_at,plan\n7,2025-01-01,pro\n", "logs/customers.csv").parent
    save("user_id,created_at\n7,2026-03-01\n", "logs/visits.csv")
    save("user_id,created_at\n8,2026-03-01\n", "logs/members.csv")
    log = read(folder)
    assert (log.events.height, list(log.skipped)) == (2, [str(folder / "customers.csv")])


def test_a_comment_above_json_is_named(save):
    with pytest.raises(InputError, match="'# exported today' above its JSON"):
        read(save('# exported today\n{"user": 7, "time": "2026-03-01"}\n'))


def test_seconds_that_may_count_from_2001_are_asked_about():
    table = {"user": [7, 7], "time": [794_134_805, 794_234_805]}
    with pytest.raises(InputError, match=r"--date-format 'apple'.*--date-format 'unix'"):
        read(table)
    years = [read(table, date_format=answer).events["time"][0].year for answer in ("apple", "unix")]
    assert years == [2026, 1995]
    assert read({"user": [7, 7], "time": [794_134_805, 881_250_949]}).events["time"][1].year == 1997
