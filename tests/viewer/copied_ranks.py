"""Makes a job of many ranks from a few recordings."""

import shutil
import sqlite3
from contextlib import closing

from support import Recording


def as_ranks(folder, recordings):
    folder.mkdir()
    for rank, recording in enumerate(recordings):
        with closing(sqlite3.connect(shutil.copy(recording.trace, folder / f"{rank}.db"))) as trace, trace:
            trace.execute("UPDATE process SET rank = ?, pid = ?", (rank, 1000 + rank))
    return Recording(folder, "", "")
