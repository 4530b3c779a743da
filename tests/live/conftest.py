from contextlib import ExitStack, closing

import pytest
from running_jobs import Job
from support import write_job


@pytest.fixture
def traces(tmp_path):
    """It does not exist yet, and has the characters that mean something in a URI."""
    return tmp_path / "a?b#c%41"


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_job(tmp_path, traces, cleanup):
    def start(source, *arguments, name="job.py", **options):
        return cleanup.enter_context(
            closing(Job(write_job(tmp_path, source, name), traces, *arguments, **options))
        )

    return start
