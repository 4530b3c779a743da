"""Each format is read by the program that it is for, whose figures must be those of `summary --json`."""

import json
import os
import pickle
import pty
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from consumers import ask_perfetto, flames, memory_viz
from support import (
    JOBS,
    MIB,
    PYTHON,
    ROOT,
    TOOL,
    line_of,
    lines_with,
    record,
    record_source,
    summarise,
    tool,
    write_job,
)

ODD_FILE = 'a; "b" é& 7.py'
# It leaks, survives one failure, and dies of a second. PyTorch's own snapshot of that is its last line.
LEAKING = """
    import json, torch

    def größe():
        return torch.empty(8 << 20, dtype=torch.uint8, device="cuda")  # leaks

    torch.cuda.set_per_process_memory_fraction(1 / 32)
    model = torch.nn.Linear(512, 512, device="cuda").eval()
    pinned = torch.empty(1 << 20, dtype=torch.uint8, pin_memory=True)
    try:
        torch.empty(1 << 30, device="cuda")
    except torch.OutOfMemoryError:
        pass
    kept = []
    try:
        while True:
            with torch.no_grad():
                model(torch.empty(64, 512, device="cuda"))
                kept.append(größe())
    finally:
        print(json.dumps(torch.cuda.memory_snapshot()))
"""
RANK = """
    import os, driver
    rank = int(os.environ["RANK"])
    driver.start()
    blocks = [driver.allocate((rank + 1) * driver.MIB) for _ in range(6)]
    driver.free(blocks[0])
"""


@pytest.fixture(scope="module")
def leaking(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leaking")
    job = write_job(folder, LEAKING, ODD_FILE)
    expandable = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    return {
        "folded": record(folder / "folded", PYTHON, job, status=1),
        "full": record(folder / "full", PYTHON, job, flags=["--full"], status=1),
        "expandable": record(folder / "expandable", PYTHON, job, flags=["--full"], env=expandable, status=1),
    }


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    """Two ranks without PyTorch, as in two containers: each has GPU 0 and pid 7. One trace is full."""
    folder = tmp_path_factory.mktemp("ranks")
    record_source(folder, RANK, env={"RANK": "0"})
    record_source(folder, RANK, env={"RANK": "1"}, flags=["--full"])
    for trace in (folder / "trace").iterdir():
        edit(trace, "UPDATE process SET pid = 7")
    return folder / "trace"


def edit(trace, sql):
    with closing(sqlite3.connect(trace)) as database:
        database.executescript(sql)


@pytest.fixture
def export(tmp_path):
    def write(kind, *words):
        path = tmp_path / f"export.{kind}"
        result = tool("export", "--format", kind, "-o", path, *words)
        assert result.stdout == ""
        return path, result.stderr

    return write


def leaking_line(run):
    return line_of(run.folder.parent / ODD_FILE, "leaks")


COUNTERS = """
    SELECT t.name, CAST(max(value) AS INT),
      (SELECT CAST(value AS INT) FROM counter WHERE track_id = t.id ORDER BY ts DESC LIMIT 1)
    FROM counter JOIN counter_track t ON t.id = track_id GROUP BY t.id ORDER BY 1, 2
"""


def slices(category, *arguments):
    columns = "".join(f", extract_arg(arg_set_id, 'debug.{name}') AS {name}_" for name in arguments)
    return f"SELECT name {columns} FROM slice WHERE category = '{category}' ORDER BY ts"


@pytest.mark.parametrize("kind", ["folded", "full"])
def test_perfetto_has_the_summarys_figures(leaking, export, kind):
    run = leaking[kind]
    path, notes = export("perfetto", run.folder)
    seen = ask_perfetto(
        path,
        counters=COUNTERS,
        failures=slices("failure", "requested_bytes", "allocated_bytes", "survived"),
        findings=slices("finding", "verdict", "bytes", "line"),
        causes=slices("finding", "shape", "loop", "called_from", "remedy"),
        holders=slices("failure", "held_by", "age"),
        phases=slices("phase", "calls"),
        tensors=slices("tensor", "bytes", "freed"),
        notes=slices("note"),
        documented=(ROOT / "docs/reference/exports.md").read_text().split("```sql")[1].split("```")[0],
        unended="SELECT name FROM slice WHERE dur < 0",
    )
    (device,) = run.summary["devices"]
    layers = {f"GPU 0 {name}": device[name] for name in ("tensor", "reserved", "driver", "process")}
    layers["host pinned"] = run.summary["processes"][0]["pinned"]
    for name, layer in layers.items():
        assert (name, layer["peak_bytes"], layer["final_bytes"]) in seen["counters"]
    assert [row[1:] for row in seen["failures"]] == [
        (failure["requested_bytes"], failure["allocated_bytes"], survived)
        for failure, survived in zip(run.summary["failures"], ["yes", "no"])
    ]
    leak = run.summary["findings"][0]
    line = f"{run.folder.parent / ODD_FILE}:{leaking_line(run)} in größe"
    assert (f"leak on GPU 0: {leak['headline']}", "leak", leak["bytes"], line) in seen["findings"]
    loop, caller = (
        f"{place['file']}:{place['line']} in <module>"
        for place in (leak["loop"], *leak["locations"][0]["callers"])
    )
    assert (leak["shape"], loop, caller, leak["remedies"][0]["id"]) in [row[1:] for row in seen["causes"]]
    largest = run.summary["failures"][-1]["holders"][0]
    assert seen["holders"][-1][1:] == (largest["path"], largest["age"])
    assert ("evaluation loop", 1) in seen["phases"]
    assert seen["unended"] == []

    assert ("--full" in notes) == any("--full" in note for (note,) in seen["notes"]) == (kind == "folded")
    assert "simulated" in notes
    if kind == "full":
        assert len(seen["tensors"]) == device["tensor"]["allocations"]
        assert sum(size for _, size, freed in seen["tensors"] if freed) == device["tensor"]["final_bytes"]
        assert (line, 8 * MIB, "never") in seen["tensors"]
        assert sum(size for _, size in seen["documented"]) == device["tensor"]["final_bytes"]


def test_perfetto_keeps_ranks_apart_and_shows_kernels(ranks, export, tmp_path):
    work = PYTHON, JOBS / "gpu_work.py", 20
    each = record(tmp_path / "each", *work, flags=["--kernels", "--full"])
    windows = record(tmp_path / "windows", *work, flags=["--kernels"])
    # As if they had begun before the ranks and outlived them.
    for run in (each, windows):
        edit(
            run.trace,
            "UPDATE process SET started_ns = started_ns - 3600e9, duration_ns = duration_ns + 3600e9",
        )
    path, _ = export("perfetto", ranks, each.folder, windows.folder)
    seen = ask_perfetto(
        path,
        peaks="""SELECT substr(p.name, 1, 6), CAST(max(value) AS INT) FROM counter
            JOIN process_counter_track t ON t.id = track_id JOIN process p USING (upid)
            WHERE t.name = 'GPU 0 driver' AND p.name LIKE 'rank%' GROUP BY upid ORDER BY 1""",
        kernels=slices("kernel", "count"),
    )
    assert seen["peaks"] == [
        (f"rank {device['rank']}", device["driver"]["peak_bytes"]) for device in summarise(ranks)["devices"]
    ]
    assert seen["kernels"].count(("scale(float*, int)", None)) == 20
    assert sum(count for _, count in seen["kernels"] if count) == 21


def load_snapshot(path):
    """Also plays each history backward from the segments, as PyTorch's web viewer does, down to nothing."""
    snapshot = pickle.loads(path.read_bytes())
    for number, history in enumerate(snapshot["device_traces"]):
        segments = [segment for segment in snapshot["segments"] if segment["device"] == number]
        blocks = dict(layout_of(segments)[1])
        reserved = sum(segment["total_size"] for segment in segments)
        for entry in reversed(history):
            if entry["action"] == "alloc":
                assert blocks.pop(entry["addr"]) == entry["size"]
            elif entry["action"] == "free_completed":
                assert entry["addr"] not in blocks
                blocks[entry["addr"]] = entry["size"]
            elif entry["action"].startswith("segment"):
                reserved += entry["size"] * (-1 if entry["action"][8:] in ("alloc", "map") else 1)
        assert (blocks, reserved) == ({}, 0)
    return snapshot


def layout_of(segments):
    blocks = [block for segment in segments for block in segment["blocks"]]
    return (
        sorted((segment["address"], segment["total_size"]) for segment in segments),
        sorted((block["address"], block["size"]) for block in blocks if block["state"] == "active_allocated"),
    )


def viewers_flames(snapshot, tmp_path):
    (tmp_path / "stacks").write_text(memory_viz()["memory"](snapshot, str), encoding="utf-8")
    return flames(tmp_path / "stacks")


@pytest.mark.parametrize("kind", ["folded", "full", "expandable"])
def test_a_snapshot_at_a_failure_is_pytorchs_own(leaking, export, tmp_path, kind):
    run, viewer = leaking[kind], memory_viz()
    path, notes = export("snapshot", run.folder)
    snapshot, failure = load_snapshot(path), run.summary["failures"][-1]
    assert layout_of(snapshot["segments"]) == layout_of(run.printed)
    assert f"total_reserved: {viewer['Bytes'](failure['reserved_bytes'])}" in viewer["segsum"](snapshot)
    assert viewer["trace"](snapshot).count("raise OutOfMemoryError") == len(run.summary["failures"]) == 2
    boxes = viewers_flames(snapshot, tmp_path)
    assert ("active_allocated", failure["allocated_bytes"]) in boxes
    # PyTorch's viewer takes the semicolon in the file's name for the end of a frame.
    assert (f"{ODD_FILE[2:]}:{leaking_line(run)}:größe", failure["lines"][0]["bytes"]) in boxes

    assert (
        ("--full" in notes) == ("--full" in json.dumps(snapshot["allocator_settings"])) == (kind == "folded")
    )
    if kind != "folded":
        allocations = [entry for entry in snapshot["device_traces"][0] if entry["action"] == "alloc"]
        assert len(allocations) == run.summary["devices"][0]["tensor"]["allocations"]


@pytest.mark.parametrize("kind", ["folded", "full"])
@pytest.mark.parametrize(("moment", "figure"), [("peak", "peak_bytes"), ("end", "final_bytes")])
def test_both_formats_at_other_moments(leaking, export, tmp_path, kind, moment, figure):
    run = leaking[kind]
    expected = run.summary["devices"][0]["tensor"][figure]
    snapshot = load_snapshot(export("snapshot", "--at", moment, run.folder)[0])
    assert ("active_allocated", expected) in viewers_flames(snapshot, tmp_path)
    assert ("all", expected) in flames(export("folded", "--at", moment, run.folder)[0])


def test_ranks_on_one_gpu_number_are_devices_of_a_snapshot(ranks, export):
    path, notes = export("snapshot", ranks)
    snapshot = load_snapshot(path)
    for number, device in enumerate(summarise(ranks)["devices"]):
        own = [segment for segment in snapshot["segments"] if segment["device"] == number]
        assert sum(segment["allocated_size"] for segment in own) == device["driver"]["final_bytes"]
        assert re.search(rf"device {number}\D+GPU 0\D+rank {number}", notes)
    assert "Device 1" in memory_viz()["trace"](snapshot)


def test_flames_have_the_summarys_lines(leaking, export):
    run = leaking["folded"]
    (device,) = run.summary["devices"]
    path, notes = export("folded", run.folder)
    frame = f"größe ({run.folder.parent / ODD_FILE}:{leaking_line(run)})".replace(";", "\\x3b")
    boxes = flames(path)
    roots = [size for name, size in boxes if lines_with(name, "GPU 0 tensor", "peak", "simulated")]
    assert roots == [device["tensor"]["peak_bytes"]]
    assert (frame, device["tensor"]["lines_at_peak"][0]["bytes"]) in boxes
    assert "--layer pinned" in notes
    assert tool("export", "--format", "folded", run.folder).stdout == path.read_text(encoding="utf-8")

    for words, expected in [
        (["--at", "failure"], run.summary["failures"][-1]["allocated_bytes"]),
        (["--layer", "driver"], device["driver"]["peak_bytes"]),
        (["--layer", "pinned"], run.summary["processes"][0]["pinned"]["peak_bytes"]),
    ]:
        assert ("all", expected) in flames(export("folded", *words, run.folder)[0])


def test_flames_of_ranks(ranks, export):
    boxes = flames(export("folded", ranks)[0])
    assert {("rank 0", 6 * MIB), ("rank 1", 12 * MIB), ("all", 18 * MIB)} <= set(boxes)


def test_control_characters_and_broken_text_stay_text(ranks, export, tmp_path):
    folder = shutil.copytree(ranks, tmp_path / "odd")
    for trace in folder.iterdir():
        edit(
            trace, "UPDATE frames SET function = CAST(x'610a1bff203432' AS TEXT) WHERE function = 'allocate'"
        )
    name = r"a\x0a\x1b\xff 42"
    assert sum(size for box, size in flames(export("folded", folder)[0]) if box.startswith(name)) == 18 * MIB
    assert name in memory_viz()["memory"](load_snapshot(export("snapshot", folder)[0]), str)
    seen = ask_perfetto(export("perfetto", folder)[0], blocks=slices("driver"))
    assert [block.endswith(name) for (block,) in seen["blocks"]] == [True] * 6


def test_wrong_usage_harms_no_file(ranks, tmp_path):
    old, trace = tmp_path / "old", next(ranks.iterdir())
    tool("export", "--format", "folded", "-o", old, ranks)
    kept = old.read_text()
    for words, cause in [
        (["--format", "svg", "-o", old, ranks], "svg"),
        (["--format", "folded", "--at", "failure", "-o", old, ranks], "no out-of-memory error"),
        (["--format", "perfetto", "--at", "end", ranks], "--at is for"),
        (["--format", "snapshot", "--layer", "driver", ranks], "--layer is for"),
        (["--format", "folded", "-o", old, old], "not an SQLite database"),
        (["--format", "folded", "-o", trace, ranks], "will not replace"),
        (["--format", "folded", "-o", tmp_path / "no" / "folder", ranks], "No such file"),
        (["--format", "snapshot", "-o", "/dev/full", ranks], "No space left"),
    ]:
        assert cause in tool("export", *words, status=2).stderr
    assert old.read_text() == kept
    assert len(summarise(ranks)["processes"]) == 2


def test_damaged_events_leave_no_half_file(leaking, tmp_path):
    trace = shutil.copy(leaking["full"].trace, tmp_path)
    edit(trace, "UPDATE events SET site = 1000000 WHERE id = (SELECT max(id) FROM events)")
    result = tool("export", "--format", "perfetto", "-o", tmp_path / "half", trace, status=2)
    assert lines_with(result.stderr, "table events", " site ")
    assert not (tmp_path / "half").exists()


def test_binary_formats_are_kept_from_a_terminal(ranks):
    ours, theirs = pty.openpty()
    command = [TOOL, "export", "--format", "perfetto", ranks]
    result = subprocess.run(command, stdout=theirs, stderr=subprocess.PIPE, text=True, timeout=600)
    os.close(ours)
    os.close(theirs)
    assert (result.returncode, "give -o FILE" in result.stderr) == (2, True)
