"""Importing PyTorch costs more than most tests, so recordings are shared, copied and edited."""

import fcntl
import os
import pickle
import shutil
import sqlite3
from contextlib import closing

import pytest
from support import Recording


def shared(make):
    """Turns `make(folder)` into a fixture that is recorded once, however many workers pytest has."""

    @pytest.fixture(scope="session", name=make.__name__)
    def fixture(tmp_path_factory):
        own = tmp_path_factory.getbasetemp()
        common = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
        with open(common / f"{make.__name__}.pickle", "a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if os.fstat(file.fileno()).st_size == 0:
                pickle.dump(make(tmp_path_factory.mktemp(make.__name__)), file)
            file.seek(0)
            return pickle.load(file)

    return fixture


def copy_trace(recording, path, sql, *values):
    with closing(sqlite3.connect(shutil.copy(recording.trace, path))) as trace, trace:
        for statement in sql.split(";"):
            trace.execute(statement, values)


def edited(folder, recording, sql, *values):
    folder.mkdir()
    copy_trace(recording, folder / "edited.db", sql, *values)
    return Recording(folder, "", "")


def as_ranks(folder, recordings):
    """A rank whose recording is None leaves no trace."""
    folder.mkdir()
    for rank, recording in enumerate(recordings):
        if recording:
            sql = "UPDATE process SET rank = ?, pid = ?, world_size = ?"
            copy_trace(recording, folder / f"{rank}.db", sql, rank, 1000 + rank, len(recordings))
    return Recording(folder, "", "")
