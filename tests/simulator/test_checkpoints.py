"""A simulated job sees the checkpoints that it saves, and nobody else does.

A run with --write-checkpoints stands for the real one that came before.
"""

import json
import os
import shutil
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import MIB, PYTHON, execute, lines_with, tool

JOBS = Path(__file__).with_name("checkpoint_jobs.py")


def simulate(folder, job, value, *flags, **options):
    return tool("simulate", "24GB", *flags, PYTHON, JOBS, job, value, cwd=folder, **options)


def contents(top):
    return {
        str(path.relative_to(top)): os.readlink(path)
        if path.is_symlink()
        else path.is_dir() or path.read_bytes()
        for path in top.rglob("*")
    }


def changes(before, top):
    after = contents(top)
    return {
        name: after.get(name) for name in before.keys() | after.keys() if before.get(name) != after.get(name)
    }


def told(result):
    return lines_with(result.stderr, "--write-checkpoints")


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def test_a_scripts_own_saving_and_rotation_change_only_its_logs(work):
    assert told(simulate(work, "by_hand", 1, "--write-checkpoints")) == []
    before = contents(work)
    # With the store on another file system, nothing can be renamed into it.
    result = simulate(work, "by_hand", 2, env={"TMPDIR": "/dev/shm"})
    assert changes(before, work) == {
        "run/train.log": b"1\n2\n",
        "run/results.json": b"2",
        "run/export-2": True,
        "run/export-2/export.log": b"2",
        "run/stale-1.txt": None,
        "run/stale-2.txt": b"",
    }
    walked, found = json.loads(result.stdout)
    assert {"./new2_file", "./run/checkpoint-2/before.json", "./run/train.log"} <= set(walked) <= set(found)
    assert not [name for name in found if "checkpoint-1" in name or "partial" in name]
    (line,) = told(result)
    assert "saving before_cuda.bin, " in line and "deleting run/checkpoint-1" in line


def test_checkpoints_stay_whole_and_the_files_around_them_are_real(work):
    simulate(work, "among_other_files", 1, "--write-checkpoints")
    before, time = contents(work), (work / "state.gz").stat().st_mtime_ns
    simulate(work, "among_other_files", 2)
    written = """epoch_1/metrics.json epoch_1/log.txt epoch_1/trace2.json epoch_1/eval_results.json
        out/train.log out/answers.json logs/run.txt tokenizer.py eval_config.json data.bin sums.txt"""
    assert changes(before, work) == {
        **dict.fromkeys(written.split(), b"2"),
        **dict.fromkeys(["build", "build/old.o", "site/old.pth"]),
        **dict.fromkeys(["out.1", "logs.1"], True),
        **dict.fromkeys(["out.1/train.log", "out.1/answers.json", "logs.1/run.txt"], b"1"),
    }
    assert (work / "state.gz").stat().st_mtime_ns == time


def test_a_database_stays_locked_while_its_file_is_looked_at(work):
    job = """if True:
        import shutil, sqlite3, subprocess, sys
        first = sqlite3.connect("study", isolation_level=None)
        first.execute("begin immediate")
        second = sqlite3.connect("study")
        shutil.rmtree("scratch")
        write = "import sqlite3; sqlite3.connect('study', timeout=0).execute('begin immediate')"
        print(subprocess.run([sys.executable, "-c", write], capture_output=True, text=True).stderr)
    """
    with closing(sqlite3.connect(work / "study")) as older:
        older.execute("create table trials(value)")
    (work / "scratch").mkdir()
    (work / "scratch/old").touch()
    (work / "scratch/link").symlink_to("../study")
    assert "database is locked" in tool("simulate", "24GB", PYTHON, "-c", job, cwd=work).stdout


@pytest.mark.parametrize("seed", range(3))
def test_files_behave_as_if_nothing_were_redirect(work, seed):
    execute(PYTHON, JOBS, "at_random", seed, cwd=work)
    plain = shutil.copytree(work, work.with_name("plain"), symlinks=True)
    is_weights = lambda data: isinstance(data, bytes) and b'"F64"' in data  # noqa: E731
    weights = lambda: {name: data for name, data in contents(work).items() if is_weights(data)}  # noqa: E731
    before = weights()
    expected = execute(PYTHON, JOBS, "at_random", seed + 100, cwd=plain).stdout
    assert simulate(work, "at_random", seed + 100).stdout.splitlines() == expected.splitlines()
    assert before and weights() == before


def test_what_comes_from_the_device_costs_neither_disk_nor_memory(work):
    size, on_disk, memory = json.loads(simulate(work, "large", 0).stdout)
    assert size > 3 * 512 * MIB
    assert on_disk < 4 * MIB
    assert memory < 128 * MIB
    assert contents(work) == {}


def test_a_download_is_kept_and_a_failed_save_fails_as_ever(work):
    job = """if True:
        import numpy, os, pytest, safetensors.numpy
        with open("../source", "rb") as source, open("weights.incomplete", "wb") as download:
            download.write(source.read())
        os.rename("weights.incomplete", "weights.safetensors")
        with pytest.raises(FileNotFoundError):
            safetensors.numpy.save_file({}, "missing/weights.safetensors")
    """
    source = b'\x10\0\0\0\0\0\0\0{"__metadata__":{}}'
    work.with_name("source").write_bytes(source)
    assert told(tool("simulate", "24GB", PYTHON, "-c", job, cwd=work)) == []
    assert contents(work) == {"weights.safetensors": source}


def test_the_flag_is_for_simulated_runs():
    assert "--simulate" in tool("run", "--write-checkpoints", "true", status=2).stderr


class Hub(BaseHTTPRequestHandler):
    """Takes every file as a small one, so that it comes with its commit."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        url, answer = f"http://127.0.0.1:{self.server.server_port}", {}
        if self.path.endswith("/create"):
            answer = {"url": f"{url}/me/{json.loads(body)['name']}"}
        elif "/preupload/" in self.path:
            files = json.loads(body)["files"]
            answer = {"files": [{**file, "uploadMode": "regular", "shouldIgnore": False} for file in files]}
        elif "/commit/" in self.path:
            self.server.commits.add(self.path.split("/")[4])
            answer = {"commitUrl": f"{url}/me/any/commit/{'1' * 40}", "commitOid": "1" * 40}
        elif "/super-squash/" in self.path:
            self.server.commits.add("squashed")
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def do_DELETE(self):
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.commits.add("deleted")
        self.send_response(200)
        self.end_headers()

    def do_GET(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.commits = set()
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_trainers_resume_rotate_and_push_without_touching_the_real_run(work, hub):
    env = {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(work.with_name("cache")),
        "HF_HUB_OFFLINE": "0",
        "HF_TOKEN": "none",
    }
    simulate(work, "with_libraries", 2, "--write-checkpoints", env=env)
    assert hub.commits == {"trained", "pushed", "results", "squashed", "deleted"}
    hub.commits.clear()
    before = contents(work)
    command = PYTHON, JOBS, "with_libraries", 4
    result = tool("run", "--simulate", "24GB", "-o", "trainer/traces/", *command, cwd=work, env=env)
    (trace,) = work.glob("trainer/traces/*.db")
    assert changes(before, work).keys() == {
        "trainer/all_results.json",
        "trainer/train_results.json",
        "trainer/traces",
        f"trainer/traces/{trace.name}",
    }
    assert hub.commits == {"results"}
    (line,) = told(result)
    assert "pushing to me/old, me/pushed, me/trained" in line


def test_earlier_arrays_stay_as_they_were(tmp_path):
    names = "features.npy", "weights.npz", "model.pkl"
    for name in names:
        (tmp_path / name).write_text("real")
    job = "import pathlib; [file.write_text('made up') for file in pathlib.Path().iterdir()]"
    tool("simulate", "1x1GiB", PYTHON, "-c", job, cwd=tmp_path)
    assert [(tmp_path / name).read_text() for name in names] == ["real"] * 3
