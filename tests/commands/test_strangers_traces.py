"""A trace that was made to do harm runs nothing of its own, and reaches no other file."""

import os
import string
import struct

import pytest
from reading import SAMPLE, assert_refused, edited, limited
from support import summarise

FOR_EVER = "WITH RECURSIVE again(n) AS (SELECT 1 UNION ALL SELECT n FROM again) SELECT max(n) FROM again"
JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")


def with_column(table, old, new):
    return f"""PRAGMA writable_schema = ON;
        UPDATE sqlite_master SET sql = replace(sql, '{old}', '{new}') WHERE name = '{table}'"""


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        (
            f"DROP TABLE notices; CREATE VIEW notices AS SELECT 1, ({FOR_EVER})",
            "notices.*missing",
        ),
        (
            "DROP TABLE notices; CREATE VIRTUAL TABLE notices USING fts4(id, text)",
            "notices.*missing",
        ),
        (with_column("notices", "text TEXT NOT NULL", "text AS (hex(id))"), "computed"),
        (with_column("stacks", "visits INTEGER", "visits INTEGER DEFAULT 1"), "computed"),
        ("BEGIN;" + "".join(f"CREATE VIEW v{n} AS SELECT 1;" for n in range(1000)) + "COMMIT", "its schema"),
        (f"CREATE VIEW long AS SELECT 1 IN ({'1,' * 10000} 1)", "its schema"),
    ],
    ids=["view", "virtual table", "generated column", "default", "many views", "long view"],
)
def test_tables_that_would_run_sql(tmp_path, sql, cause):
    assert_refused(edited(tmp_path / "bad.db", sql), cause)


def test_a_list_with_a_generated_column(tmp_path):
    path = edited(
        tmp_path / "bad.db", with_column("events", "address INTEGER NOT NULL", "address AS (abs(id))")
    )
    assert_refused(path, "computed", [["export", "--format", "snapshot", path]])


def test_views_triggers_and_indexes_beside_the_tables_are_left_alone(tmp_path):
    path = edited(
        tmp_path / "own.db",
        f"""CREATE VIEW pragma_table_info AS {FOR_EVER};
            CREATE INDEX by_stack ON sites (stack);
            CREATE TRIGGER adding AFTER INSERT ON native_names BEGIN {FOR_EVER}; END;
            CREATE TRIGGER removing AFTER DELETE ON native_names BEGIN DELETE FROM sites; END;
            ANALYZE""",
    )
    limited("symbolize", path)
    assert summarise(path)["findings"] == summarise(SAMPLE)["findings"]


@pytest.mark.parametrize("suffix", ["-journal", "-wal"])
def test_a_fifo_as_a_side_file(tmp_path, suffix):
    path = edited(tmp_path / "bad.db")
    os.mkfifo(f"{path}{suffix}")
    assert_refused(path, f"{suffix} .*regular file")


def test_a_journal_cannot_have_another_file_deleted(tmp_path):
    path, victim = edited(tmp_path / "bad.db"), tmp_path / "thesis.txt"
    victim.write_text("years of work")
    name = bytes(victim)
    header = JOURNAL_MAGIC + struct.pack(">5I", 0, 0, path.stat().st_size // 4096, 512, 4096)
    ending = bytes(4) + name + struct.pack(">2I", len(name), sum(name)) + JOURNAL_MAGIC
    (tmp_path / "bad.db-journal").write_bytes(header.ljust(512, b"\0") + ending)
    assert_refused(path, "-journal .*not a trace")
    assert victim.exists()


def doubling(template, levels):
    return "".join(f"{template}IS{level}_S{level}_E" for level in levels + string.ascii_uppercase)


@pytest.mark.parametrize(
    "name",
    [f"_Z1f1A1BIS_S_E{doubling('S0_', '123456789')}", f"_Z1fDp1CI1A1BIS0_S0_E{doubling('S1_', '23456789')}E"],
    ids=["in its text", "in the search for a pack"],
)
def test_a_kernels_name_that_doubles_again_and_again(tmp_path, name):
    path = edited(tmp_path / "bad.db", f"UPDATE cupti_kernels SET name = '{name}'")
    assert name[:100] in limited("summary", "--json", path).stdout
