"""Every command that reads a trace, and copies of the sample trace to give them."""

import re
import shutil
import sqlite3
from contextlib import closing

from support import ROOT, TOOL, execute

SAMPLE = max((ROOT / "tests/samples").glob("format-*.db"), key=lambda path: int(path.stem.split("-")[1]))
# A bad trace may neither hang a command nor cost it more than 1 GB.
WITHIN_LIMITS = ["timeout", "60", "prlimit", "--data=1000000000"]


def readers_of(path):
    return [
        ["summary", path],
        ["leaks", path],
        ["report", "-o", "/dev/stdout", path],
        ["diff", SAMPLE, path],
        ["export", "--format", "folded", path],
        ["live", path],
    ]


def limited(*words, **options):
    return execute(*WITHIN_LIMITS, TOOL, *words, **options)


def edited(path, sql="", original=SAMPLE):
    shutil.copyfile(original, path)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"PRAGMA synchronous = OFF; {sql}")
    return path


def regressions_in(diff):
    """What `diff --json` holds against the new run: findings that are new or worse, and peaks that rose."""
    findings = [
        (one["change"], one["verdict"]) for one in diff["findings"] if one["change"] in ("new", "worse")
    ]
    return findings + [("peak", peak["layer"]) for peak in diff["peaks"] if peak["regression"]]


def assert_refused(path, cause, commands=None):
    """The cause is a regular expression."""
    for words in commands or [*readers_of(path), ["symbolize", path]]:
        # Seconds of work, which a busy machine does not lengthen.
        result = execute(*WITHIN_LIMITS, "--cpu=2", TOOL, *words, status=2)
        # `live` has told of the job's end by then, from the few tables that it watches.
        assert result.stdout == "" or words[0] == "live", words
        assert str(path) in result.stderr
        assert re.search(cause, result.stderr.replace(str(path), ""))
