"""PyTorch's memory snapshots as traces: those that PyTorch and `export` write, and those of a stranger."""

import json
import pickle

import pytest
from reading import SAMPLE as TRACE
from reading import assert_refused
from support import (
    JOBS,
    MIB,
    PYTHON,
    ROOT,
    TOOL,
    execute,
    line_of,
    lines_with,
    record_source,
    summarise,
    tool,
)

JOB = JOBS / "snapshots.py"
WRITER = ROOT / "tests/samples/snapshot.py"
SAMPLE = WRITER.with_name("snapshot-2.16.pickle")
LAYERS = "tensor", "reserved"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The folder of snapshots, and PyTorch's own figures for each."""
    folder = tmp_path_factory.mktemp("snapshots")
    return folder, json.loads(execute(TOOL, "simulate", "2x2GiB", PYTHON, JOB, folder).stdout)


@pytest.fixture
def path_of(written):
    return lambda name: written[0] / f"{name}.pickle"


def figures_of(summary):
    return [
        {layer: [device[layer]["peak_bytes"], device[layer]["final_bytes"]] for layer in LAYERS}
        for device in summary["devices"]
    ]


def place_of(location):
    return location["file"], location["line"]


def largest_at_end(summary):
    return place_of(summary["devices"][0]["tensor"]["lines_at_end"][0]["location"])


@pytest.mark.parametrize(
    "name",
    ["churn", "devices", "expandable", "unsplit", "divisions", "streams", "wrapped", "failure", "healthy"]
    + ["many-failures", "no-requests", "no-stacks", "no-history", "segments"],
)
def test_figures_are_pytorchs_own(written, path_of, name):
    summary = summarise(path_of(name))
    assert figures_of(summary) == written[1][name][: 2 if name == "devices" else 1]
    (process,) = summary["processes"]
    assert (process["ended"], process["dropped_events"]) == ("snapshot", 0)


@pytest.mark.parametrize("version", ["2.1", "2.6", "2.16"])
def test_samples_of_other_versions(version):
    sample = WRITER.with_name(f"snapshot-{version}.pickle")
    figures = json.loads(sample.with_suffix(".json").read_text())
    without_history = summarise(sample.with_stem(f"{sample.stem}-state"))
    assert figures_of(without_history) == [{layer: [size, size] for layer, size in figures["state"].items()}]
    summary = summarise(sample)
    (device,) = summary["devices"]
    peaks = {layer: device[layer]["peak_bytes"] for layer in LAYERS}
    assert peaks == figures["peaks"]
    (leak,) = [finding for finding in summary["findings"] if finding["verdict"] == "leak"]
    assert place_of(leak["locations"][0]) == ("snapshot.py", line_of(WRITER, "leak"))
    assert [failure["requested_bytes"] for failure in summary["failures"]] == [2**32]


@pytest.mark.parametrize("name", ["leaking", "wrapped-leaking"])
def test_a_leak_is_found_without_its_holder(path_of, name):
    text = tool("leaks", path_of(name), status=1).stdout
    assert text.count("LEAK") == 1
    assert "+8.00 MiB per iteration" in text
    assert f"snapshots.py:{line_of(JOB, 'leak')} in train" in text
    assert lines_with(text, "held by", "not known", "snapshot")


@pytest.mark.parametrize("name", ["wrapped", "wrapped-healthy", "wrapped-queue", "older-cache"])
def test_what_is_older_than_the_history_causes_no_finding(path_of, name):
    summary = summarise(path_of(name))
    assert (summary["findings"], summary["unclear_growth"]) == ([], [])
    assert lines_with(tool("leaks", path_of(name)).stdout, "before", "history")


@pytest.mark.parametrize(
    "name, verdicts",
    [("few-steps", []), ("many-steps", []), ("forward", []), ("spike", ["spike"]), ("graphs", ["leak"])],
)
def test_what_piles_up_within_one_call_is_no_growth(path_of, name, verdicts):
    summary = summarise(path_of(name))
    assert [finding["verdict"] for finding in summary["findings"]] == verdicts
    assert summary["unclear_growth"] == []


def test_a_loop_of_nothing_but_calls_is_told_as_unclear(path_of):
    (growth,) = summarise(path_of("bare-loop"))["unclear_growth"]
    assert growth["shape"] == "maybe-one-call"
    assert growth["headline"] in tool("leaks", path_of("bare-loop")).stdout


def test_gradients_belong_to_the_line_that_called_backward(path_of):
    lines = summarise(path_of("many-steps"))["devices"][0]["tensor"]["lines_at_end"]
    (line,) = [line for line in lines if (line["location"] or {}).get("line") == line_of(JOB, "gradients")]
    assert line["blocks"] == 2 * 12


def test_blocks_keep_their_stacks_where_the_history_has_none(path_of):
    assert largest_at_end(summarise(path_of("state"))) == (str(JOB), line_of(JOB, "lasts"))


def test_a_folder_of_ranks(path_of, tmp_path):
    for rank in range(2):
        (tmp_path / f"rank{rank}.pickle").write_bytes(path_of("leaking").read_bytes())
    assert len(summarise(tmp_path)["processes"]) == 2


@pytest.mark.parametrize("name", ["no-history", "no-stacks", "state"])
def test_a_gate_cannot_pass_what_shows_no_leak(path_of, name):
    assert lines_with(tool("leaks", path_of(name), status=2).stderr, "no history", f"{name}.pickle")


def test_failures(path_of):
    summary = summarise(path_of("failure"))
    (failure,) = summary["failures"]
    assert (failure["requested_bytes"], failure["allocated_bytes"]) == (800 * MIB, 900 * MIB)
    assert not failure["holders"] and not failure["kinds"]
    assert [finding["verdict"] for finding in summary["findings"]] == ["does-not-fit"]
    many = summarise(path_of("many-failures"))
    assert many["processes"][0]["failures"] == 30 and {one["survived"] for one in many["failures"]} == {True}
    assert "caught 30 " in tool("summary", path_of("many-failures")).stdout


def test_report_diff_and_export(path_of, tmp_path):
    tool("report", "-o", tmp_path / "report.html", path_of("leaking"))
    (note,) = [note for note in summarise(path_of("leaking"))["processes"][0]["notes"] if "holders" in note]
    assert note in (tmp_path / "report.html").read_text()
    assert "NEW LEAK" in tool("diff", path_of("healthy"), path_of("leaking"), status=1).stdout
    tool("diff", path_of("leaking"), path_of("leaking"))
    stacks = tool("export", "--format", "folded", path_of("leaking")).stdout.splitlines()
    peak = summarise(path_of("leaking"))["devices"][0]["tensor"]["peak_bytes"]
    assert sum(int(line.split()[-1]) for line in stacks) == peak
    tool("export", "--format", "perfetto", "-o", tmp_path / "job.pftrace", path_of("leaking"))
    assert "is a snapshot" in tool("symbolize", path_of("leaking"), status=2).stderr


def test_round_trip_through_export(tmp_path):
    source = """
        import torch
        kept = []
        for step in range(40):
            kept.append(torch.empty(700_001, device="cuda"))
            torch.empty(step % 7 * 1_300_001, device="cuda")
    """
    full = record_source(tmp_path, source, flags=["--full"]).trace
    for trace, layers in (full, LAYERS), (TRACE, ["tensor"]):
        tool("export", "--format", "snapshot", "--at", "end", "-o", tmp_path / "job.pickle", trace)
        old, new = summarise(trace), summarise(tmp_path / "job.pickle")
        for layer in layers:
            assert figures_of(new)[0][layer] == figures_of(old)[0][layer]
        assert largest_at_end(new) == largest_at_end(old)


def refuses(path, content, cause):
    path.write_bytes(content if isinstance(content, bytes) else pickle.dumps(content))
    assert_refused(path, cause, [["summary", path], ["diff", SAMPLE, path]])


def test_code_in_a_pickle_never_runs(tmp_path):
    class MakesFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    for protocol in range(2, 6):
        content = pickle.dumps({"segments": [], "more": MakesFile()}, protocol)
        refuses(tmp_path / "bad.pickle", content, "Python code")
    assert not (tmp_path / "made").exists()


def test_bad_pickles_are_refused_quickly(tmp_path):
    block = {"size": 512, "state": "active_allocated"}
    segment = {"address": 0, "total_size": 512, "blocks": [block]}
    entry = {"action": "alloc", "addr": 0, "size": 512}
    cycle, doubled = [], []
    cycle.append(cycle)
    for _ in range(25):
        doubled = [doubled, doubled]
    for content, cause in [
        (SAMPLE.read_bytes()[:5000], "cut short"),
        (b"\x80\x04X\xff\xff\xff\xff" + bytes(10_000), "cut short"),
        (b"\x80\x04j\xff\xff\xff\x7f.", "never had"),
        (b"\x80\x04Nr\xff\xff\xff\x7f.", "out of order"),
        (b"\x80\x04" + b"](" * 100_000, "nested.*32"),
        (b"\x80\x04" + b"]" * 10_000_000, "far more values"),
        (b"\x80\x04" + b"]" * 100_000 + b"a" * 99_999 + b".", "segment.*dictionary"),
        ({"loss": 0.3}, "no 'segments'"),
        ({"segments": doubled}, "segment.*dictionary"),
        ({"segments": [], "device_traces": cycle}, "within itself"),
        ({"segments": [{**segment, "blocks": [block] * 50_000}] * 50_000}, "block.*twice"),
        ({"segments": [], "device_traces": [[entry] * 50_000] * 100}, "entry.*twice"),
        ({"segments": [{**segment, "total_size": 2**200}]}, "'total_size'"),
        ({"segments": [], "device_traces": [[{**entry, "size": -1}]]}, "'size'"),
    ]:
        refuses(tmp_path / "bad.pickle", content, cause)


def test_deep_stacks_lose_their_outer_frames(tmp_path):
    def frames(file, name):
        return [{"filename": f"/site-packages/torch/autograd/{file}", "line": 1, "name": name}]

    deep = [{"filename": "job.py", "line": line, "name": "recurse"} for line in range(1, 2000)]
    stacks = frames("__init__.py", "backward") + deep, deep[:500] + frames("function.py", "apply")
    history = [{"action": "alloc", "addr": 512 * n, "size": 512, "frames": stacks[n]} for n in range(2)]
    (tmp_path / "deep.pickle").write_bytes(pickle.dumps({"segments": [], "device_traces": [history]}))
    assert "job.py:1 in recurse" in tool("summary", tmp_path / "deep.pickle").stdout


def test_a_history_that_lacks_frees_says_so(tmp_path):
    frames = [{"filename": "job\x1b[2J.py", "line": 1, "name": "step"}]
    history = [{"action": "alloc", "addr": 512 * step, "size": 512, "frames": frames} for step in range(3)]
    path = tmp_path / "odd.pickle"
    path.write_bytes(pickle.dumps({"segments": [], "device_traces": [history]}))
    text = tool("summary", path).stdout
    assert summarise(path)["processes"][0]["dropped_events"] == 3
    assert lines_with(text, "3 events", "dropped")
    assert "job\\x1b[2J.py:1" in text
