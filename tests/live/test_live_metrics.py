"""`live --json` and `live --prometheus` on real running jobs, with promtool and a real Prometheus."""

import json
import re
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing

import pytest
from json_schema import checked
from running_jobs import EVALUATING, HOLDING
from scraping import Exporter, Prometheus, eventually
from support import MIB, TOOL, line_of, summarise, tool

TELLING_ITS_PEAK = """
    import atexit
    atexit.register(lambda: print(torch.cuda.max_memory_allocated(), flush=True))
"""
# Leaks under different variables are told apart.
SEVEN_LEAKS = """
    import os, time, torch

    def keep(x):
        for step in range(60):
            model(x)
            for size, name in enumerate("abcdefg", 1):
                KEEPING[name](size * 2**20)
            time.sleep(0.005)

    KEEPING = {}
    for name in "abcdefg":
        source = f"{name} = []; KEEPING[name] = lambda size: {name}.append(torch.empty(size, device='cuda'))"
        exec(compile(source, f"{'é' * 300}{name}.py", "exec"))
    model = torch.nn.Identity()
    keep(torch.empty(1, device="cuda"))
    print(os.getpid(), flush=True)
    input()
"""


@pytest.fixture
def export(traces, cleanup):
    return lambda *address: cleanup.enter_context(closing(Exporter(traces, *address)))


@pytest.fixture
def updates(traces, cleanup):
    """Starts `live --json`. The result reads up to the first update for which something holds."""
    command = [TOOL, "live", "--json", "--interval", "0.1", traces]
    process = cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    cleanup.callback(process.kill)

    def until(holds):
        for _, line in zip(range(600), process.stdout):
            if holds(json.loads(line)):
                return checked("LiveUpdate", line)
        pytest.fail(f"the last update was {line}")

    until.process = process
    return until


def test_a_leak_is_in_the_json_and_fires_the_example_alerts(
    start_job, export, updates, cleanup, tmp_path, traces
):
    assert updates(lambda update: True)["state"] == "waiting"
    exporter = export()
    exporter.wait_for("^gpumemtrace_processes 0$")
    prometheus = cleanup.enter_context(closing(Prometheus(tmp_path, exporter)))
    name = 'a"b\\n{é},\n\x1b.py'
    job = start_job(TELLING_ITS_PEAK + EVALUATING, gpus="1x16GiB", RANK="3", name=name)
    assert eventually(lambda: prometheus.values('gpumemtrace_capacity_bytes{rank="3"}')) == [16 * 2**30]
    assert prometheus.firing() == {}

    job.send()
    tensors, reserved = map(int, job.process.stdout.readline().split())

    def is_current(update):
        if not any(leak["holder"] and "50 batches" in leak["headline"] for leak in update["leaks"]):
            return False
        (device,) = update["devices"]
        return sum(device["kinds"].values()) == device["layers"]["tensor"]["bytes"] == tensors

    update = updates(is_current)
    (device,), (leak,), (process,) = update["devices"], update["leaks"], update["processes"]
    assert (process["ended"], process["forward_passes"], device["rank"]) == ("running", 50, 3)
    assert device["layers"]["reserved"]["bytes"] == reserved
    assert device["kinds"]["parameters"] == (1024 + 1) * 1024 * 4
    assert device["kinds"]["other"] + device["kinds"]["activations"] == 50 * 8 * MIB
    place = f"{name}:{line_of(tmp_path / name, 'leaks')} in evaluate"
    assert leak["place"].endswith(place) and leak["holder"] == "kept[*]"
    assert 0 < leak["bytes_per_second"] <= 8 * MIB / 0.02
    left = device["room_bytes"] / leak["bytes_per_second"]
    assert device["seconds_to_failure"] == leak["seconds_to_failure"] == pytest.approx(left, rel=0.1)

    exporter.wait_for("^gpumemtrace_time_to_failure_seconds")
    for metric, value in [
        ("tensor_bytes", tensors),
        ("reserved_bytes", reserved),
        ("room_bytes", device["room_bytes"]),
        ("leak_bytes_per_second", pytest.approx(leak["bytes_per_second"], rel=0.1)),
        ("time_to_failure_seconds", pytest.approx(left, rel=0.1)),
    ]:
        query = f'gpumemtrace_{metric}{{rank="3",gpu="0",pid="{job.pid}"}}'
        eventually(lambda query=query, value=value: prometheus.values(query) == [value])
    assert prometheus.values("sum(gpumemtrace_kind_bytes)") == [tensors]
    eventually(lambda: prometheus.firing().keys() == {"GpuMemoryWillRunOut", "GpuMemoryLeak"})
    told = prometheus.firing()["GpuMemoryLeak"]["annotations"]["summary"]
    shown = place.replace("\n", r"\x0a").replace("\x1b", r"\x1b")
    assert re.search(rf"{re.escape(shown)} leaks [\d.]+\w+/s, held by kept\[\*\]\.$", told)

    job.send()
    peak = int(job.process.stdout.readline())
    assert job.finish() == 1
    last = updates(lambda update: update["state"] == "ended")
    assert updates.process.communicate(timeout=60)[0] == "" and updates.process.returncode == 0
    assert [last["processes"][0][field] for field in ("ended", "exit_status", "failures")] == ["exit", 1, 1]
    assert last["devices"][0]["layers"]["tensor"] == {"bytes": None, "peak_bytes": peak}
    (failure,) = summarise(traces)["failures"]
    assert device["room_bytes"] == pytest.approx(failure["reserved_bytes"] - tensors, rel=0.01)
    eventually(lambda: prometheus.firing().keys() == {"GpuJobRanOutOfMemory"})
    assert prometheus.values("gpumemtrace_tensor_bytes") == []


def test_only_the_fastest_leaks_have_series_and_labels_are_cut(start_job, export):
    start_job(SEVEN_LEAKS, gpus="1x64GiB")
    page = export().wait_for(r'^gpumemtrace_leaks{.*gpu="0"} 7$')
    leaks = re.findall(
        r'^gpumemtrace_leak_bytes_per_second{.*place="(.*)",holder="(.*)"}', page, re.MULTILINE
    )
    assert [holder for _, holder in leaks] == [f"{name}[*]" for name in "gfedc"]
    for place, holder in leaks:
        assert re.fullmatch(rf"\.\.\.é+{holder[0]}\.py:1 in <lambda>", place) and len(place.encode()) <= 200


def test_the_series_of_many_processes_are_bounded(start_job, export, traces):
    """The copies are ranks that were killed, and one has the identity of the process that still runs."""
    job = start_job(HOLDING, 10, RANK="0")
    exporter = export()
    exporter.wait_for(rf"^gpumemtrace_driver_bytes.* {10 * MIB}$")
    (trace,) = traces.glob("*.db")
    sample = traces.parent / "sample.db"
    with closing(sqlite3.connect(trace)) as source, closing(
        sqlite3.connect(sample, isolation_level=None)
    ) as copy:
        source.backup(copy)
        copy.execute("PRAGMA synchronous = OFF")
        for rank in range(1030):
            copy.execute("UPDATE process SET rank = ?, pid = ?, duration_ns = 1e12", (rank, job.pid + rank))
            shutil.copy(sample, traces / f"copy{rank}.db")
    job.close()
    page = exporter.wait_for("^gpumemtrace_processes 1031$")
    assert "gpumemtrace_omitted_processes 7\n" in page
    assert page.count("\ngpumemtrace_capacity_bytes{") == 1024


def test_it_outlasts_a_run_and_takes_up_the_next(start_job, export, traces):
    exporter, first = export(), start_job(HOLDING, 10)
    exporter.wait_for(rf'^gpumemtrace_driver_bytes{{host=".*",pid="{first.pid}",gpu="0"}} {10 * MIB}$')
    assert first.finish() == 0
    page = exporter.wait_for("^gpumemtrace_recording.* 0$")
    assert "\ngpumemtrace_driver_bytes" not in page and "\ngpumemtrace_driver_peak_bytes" in page
    (traces / "notes.db").write_text("no trace " * 20)
    start_job(HOLDING, 20)
    page = exporter.wait_for(rf"^gpumemtrace_driver_bytes.* {20 * MIB}$")
    assert f'pid="{first.pid}"' not in page and "gpumemtrace_unreadable_traces 1\n" in page


def test_it_listens_where_it_is_told_and_outlives_bad_clients(export, cleanup, traces):
    exporter = export()
    assert (exporter.host, export("127.0.0.2:0").host) == ("127.0.0.1", "127.0.0.2")
    taken = tool("live", "--prometheus", exporter.port, traces, status=2).stderr
    assert f"cannot listen on {exporter.port}: Address already in use" in taken

    def connect():
        return cleanup.enter_context(socket.create_connection((exporter.host, exporter.port), timeout=60))

    for request in [b"\x16\x03\x01 not HTTP\r\n\r\n", b"GET /" + b"a" * 20_000, b"GET /metr"]:
        connect().sendall(request)
    # They take every connection, until they are dropped.
    silent = [connect() for _ in range(40)]
    assert exporter.ask("/metrics?a=b")[0] == 200 and silent[0].recv(1) == b""
    assert exporter.ask(method="HEAD") == (200, "")
    assert exporter.ask("/")[0] == 404 and exporter.ask(method="POST")[0] == 405


def test_wrong_usage(tmp_path):
    path = tmp_path / "notes.db"
    path.write_text("no trace " * 20)
    for flags in [["--json"], ["--prometheus", "0"]]:
        result = tool("live", *flags, path, status=2)
        assert "not an SQLite database" in result.stderr and result.stdout == ""
    for address in ["", "65536", "-1", "80x", ":9835", "127.0.0.1", "127.0.0.1:", "::1:9835", "[]:9835"]:
        assert "is not [HOST:]PORT" in tool("live", "--prometheus", address, path, status=2).stderr
    assert "excludes" in tool("live", "--json", "--prometheus", "0", path, status=2).stderr
