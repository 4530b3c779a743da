"""A file that is not a good trace gets exit 2 and a message that names it and the cause."""

import os
import sqlite3
import struct
from contextlib import closing

import pytest
from reading import SAMPLE, assert_refused, edited, limited, readers_of
from support import summarise, tool

PAGE = 4096


def numbers(count):
    return f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT {count})"


def test_files_that_are_no_trace(tmp_path):
    path = tmp_path / "some file.db"
    # `live` waits for a trace to come.
    for absent, cause in [(tmp_path, "holds no traces"), (path, "no such file")]:
        assert_refused(absent, cause, [words for words in readers_of(absent) if words[0] != "live"])
    assert not path.exists()
    whole = SAMPLE.read_bytes()
    for content, cause in [
        (b"", "empty"),
        (b"loss: 0.3\n" * 50, "not an SQLite"),
        (whole[:9000], "cut short"),
        (whole[:-PAGE], "cut short"),
        (whole[:-100], "cut short"),
        (whole[:PAGE].ljust(len(whole), b"\xff"), "damaged"),
    ]:
        path.write_bytes(content)
        os.utime(path, (0, 0))
        assert_refused(path, cause)
    path.unlink()
    os.mkfifo(path)
    assert_refused(path, "not a regular file")


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("PRAGMA application_id = 0", "another program's"),
        ("DROP TABLE sites", "table sites"),
        ("DELETE FROM process", "one process"),
        ("UPDATE stacks SET parent = id", "its own ancestor"),
        ("UPDATE stacks SET parent = 2 WHERE id = 1", "its own ancestor"),
        (
            "WITH RECURSIVE more(id) AS (SELECT max(id) + 1 FROM stacks"
            " UNION SELECT id + 1 FROM more LIMIT 1025)"
            " INSERT INTO stacks SELECT id, id - 1, 1, 1 FROM more",
            "impossibly deep",
        ),
        ("UPDATE sites SET stack = 1000000", "stack is missing"),
        ("UPDATE sites SET live_bytes = -1", "impossible"),
        ("UPDATE sites SET layer = 'disk'", "unknown name 'disk'"),
        ("UPDATE layers SET peak_bytes = 'many'", "whole number"),
        ("UPDATE sites SET device = 1 << 32", "number.*impossible"),
        ("UPDATE sites SET device = 1000", "device.*impossible"),
        ("UPDATE process SET dropped_events = 1 << 62", "amount.*impossible"),
        ("UPDATE timeline SET start_ns = -1 << 63", "time.*impossible"),
        ("UPDATE stacks SET visits = 1 << 55", "add up"),
        ("UPDATE cupti_windows SET count = 1 << 62", "add up"),
        (f"{numbers(5000)} INSERT INTO notices SELECT NULL, n FROM numbers", "too many rows"),
        ("UPDATE frames SET source = zeroblob(9 << 20) WHERE id = 1", "too big"),
    ],
)
def test_damaged_traces(tmp_path, sql, cause):
    assert_refused(edited(tmp_path / "bad.db", sql), cause)


def test_a_refused_trace_leaves_no_page(tmp_path):
    tool("report", edited(tmp_path / "bad.db", "DELETE FROM process"), cwd=tmp_path, status=2)
    assert [path.name for path in tmp_path.iterdir()] == ["bad.db"]


def with_endless_table(path, table, file_bytes=None):
    """Puts five levels of pages above a table's own. Each leads to the next 500 times."""
    with closing(sqlite3.connect(edited(path))) as database:
        [(root,)] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table])

    def leading_to(child):
        cell = struct.pack(">IB", child, 127).ljust(8, b"\0")
        header = struct.pack(">BHHHBI", 5, 0, 500, PAGE - len(cell), 0, child)
        return (header + struct.pack(">H", PAGE - len(cell)) * 500).ljust(PAGE - len(cell), b"\0") + cell

    content = bytearray(path.read_bytes())
    place = slice((root - 1) * PAGE, root * PAGE)
    for _ in range(5):
        content += content[place]
        content[place] = leading_to(len(content) // PAGE)
    file_bytes = file_bytes or len(content)
    content[28:32] = struct.pack(">I", file_bytes // PAGE)
    path.write_bytes(content)
    os.truncate(path, file_bytes)
    return path


def test_a_huge_journal_is_refused_before_it_is_copied(tmp_path):
    path, journal = edited(tmp_path / "bad.db"), tmp_path / "bad.db-journal"
    journal.write_bytes(bytes.fromhex("d9d505f920a163d7") + struct.pack(">5I", 1, 0, 1, 512, PAGE))
    os.truncate(journal, 1 << 30)
    assert_refused(path, "far larger", [["summary", path]])


def test_a_small_file_with_endless_rows(tmp_path):
    assert_refused(with_endless_table(tmp_path / "bad.db", "stacks"), "more rows")
    assert_refused(with_endless_table(tmp_path / "bad.db", "sites"), "more rows")


@pytest.mark.parametrize("table", ["events", "cupti_work"])
def test_a_list_that_goes_round(tmp_path, table):
    path = with_endless_table(tmp_path / "bad.db", table)
    assert_refused(path, "out of order", [["export", "--format", "perfetto", "-o", tmp_path / "out", path]])


def test_a_huge_file_is_refused_at_the_limit_unless_it_is_trusted(tmp_path):
    path = with_endless_table(tmp_path / "huge.db", "stacks", file_bytes=21_000_000 // PAGE * PAGE)
    assert_refused(path, "GPUMEMTRACE_LARGE_TRACES", [["summary", path]])
    trusting = tool("summary", path, env={"GPUMEMTRACE_LARGE_TRACES": "1"}, status=2)
    assert "more rows" in trusting.stderr


def test_names_cannot_control_the_terminal(tmp_path):
    # ESC, broken UTF-8, CSI, a longer spelling of ESC, and a turn to right-to-left.
    raw = "é\x1b[2J".encode() + b"\xff\xc2\x9b\xe0\x80\x9b\xe2\x80\xae"
    columns = {
        "process": "host command python cupti nvml",
        "devices": "name",
        "frames": "file function source version",
        "phases": "name",
        "sites": "api",
        "kinds": "module dtype",
        "holders": "path",
        "facts": "value",
        "packages": "name version",
        "notices": "text",
        "variables": "value",
        "cupti_kernels": "name",
    }
    sql = (
        "INSERT INTO notices VALUES (NULL, ''); REPLACE INTO variables VALUES ('NCCL_BUFFSIZE', '');"
        + "".join(
            f"UPDATE {table} SET {name} = {name} || CAST(x'{raw.hex()}' AS TEXT);"
            for table, names in columns.items()
            for name in names.split()
        )
    )
    path = edited(tmp_path / os.fsdecode(raw + b".db"), sql)
    more = [["summary", "--json", path], ["diff", "--json", path, SAMPLE], ["symbolize", path]]
    for words in [*readers_of(path), *more]:
        result = limited(*words, status=None)
        assert result.returncode in (0, 1)
        assert not set(result.stdout + result.stderr) & set("\x1b\x9b\u202e"), words
    escaped = r"é\x1b[2J\xff\xc2\x9b\xe0\x80\x9b\xe2\x80\xae"
    assert escaped in tool("summary", path).stdout
    assert escaped in tool("summary", path, f"--{path.name}", status=2).stderr
    assert escaped in tool("summary", f"{path}.gone", status=2).stderr


def test_paths_with_spaces_and_other_letters(tmp_path):
    folder = tmp_path / "mes expériences 100% 実験?"
    folder.mkdir()
    path = edited(folder / "file:run #1.db")
    for words in [*readers_of(folder), ["symbolize", path.name]]:
        limited(*words, cwd=folder, status=int(words[0] == "leaks"))
    assert summarise(folder)["processes"][0]["trace"] == str(path)


def test_a_report_never_replaces_a_trace(tmp_path):
    path = edited(tmp_path / "good.db")
    assert str(path) in tool("report", "-o", path, path, status=2).stderr
    assert path.read_bytes() == SAMPLE.read_bytes()
