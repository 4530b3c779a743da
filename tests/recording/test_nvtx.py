"""NVTX ranges are phases, and NVTX is left to whoever else wants it."""

import sysconfig

import pytest
from support import (
    JOBS,
    LIBRARY,
    MIB,
    PREFIX,
    Recording,
    execute,
    on_gpus,
    record,
    record_source,
    tool,
    write_job,
)

CUDA_HEADERS = sysconfig.get_path("purelib") + "/nvidia/cu13/include"
SIMULATED_DRIVER = PREFIX / "lib/gpumemtrace/simulator/driver/libcuda.so.1"
SITES = """SELECT allocated_bytes / allocations >> 20, name, allocations FROM sites
           LEFT JOIN phases ON phases.id = phase WHERE layer = ? ORDER BY sites.id"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("nvtx") / "program"
    link = [SIMULATED_DRIVER, "-Wl,--allow-shlib-undefined", "-ldl", "-pthread"]
    execute("c++", "-std=c++20", "-I", CUDA_HEADERS, JOBS / "nvtx_ranges.cpp", *link, "-o", path)
    return path


@pytest.fixture(scope="module")
def native(tmp_path_factory, program):
    """Recorded with the bare LD_PRELOAD line."""
    folder = tmp_path_factory.mktemp("native")
    line = f'LD_PRELOAD="{LIBRARY}:$LD_PRELOAD" exec "{program}"'
    result = execute(*on_gpus(), "sh", "-c", line, cwd=folder)
    return Recording(folder, result.stdout, result.stderr)


def phases_of(run):
    return {phase["name"]: phase for phase in run.summary["phases"]}


def test_a_range_names_its_allocations(native):
    assert native.query(SITES, "driver") == [
        (14, "set-up", 1),
        (2, "wide é漢\U0001f600", 1),
        (64, "fp16 \x1b[31m", 1),
        (4, "registered", 1),
        (6, "started", 1),
        (8, None, 1),
        (16, "never popped", 1),
        (10, "step #", 300),
        (12, "gg" + "!" * 58, 1),
        (12, "serve", 399),
    ]


def test_ranges_count_the_drivers_bytes_where_there_are_no_tensors(native):
    phases = phases_of(native)
    counted = {name: (phase["calls"], phase["net_bytes"] / MIB) for name, phase in phases.items()}
    assert counted["set-up"] == (1, 14)
    assert counted["started"] == (1, 14)
    assert counted["never popped"] == (1000, 16)
    assert counted["step #"] == (300, 3000)
    assert phases["fp16 \x1b[31m"]["peak_bytes"] == 80 * MIB
    assert not phases["plain"]["in_summary"]


def test_names_are_bounded_and_stay_text(native):
    phases = phases_of(native)
    assert len(phases) == 257
    assert phases["other NVTX ranges"]["calls"] > 100
    assert sum(phase["in_summary"] for phase in phases.values()) == 12
    text = tool("summary", native.folder).stdout
    assert "step #" in text
    assert "\x1b" not in text


def test_the_environment_gains_nothing_for_children_to_inherit(native):
    assert native.stdout == ""


def test_another_tool_comes_first(tmp_path, program):
    source = (
        '#include <stdio.h>\nint InitializeInjectionNvtx2(void* _) { return fputs("other tool", stderr), 1; }'
    )
    other = tmp_path / "other.so"
    execute("cc", "-shared", "-fPIC", write_job(tmp_path, source, "other.c"), "-o", other)
    run = record(tmp_path / "other", program, env={"NVTX_INJECTION64_PATH": str(other)})
    assert "other tool" in run.stderr
    assert run.summary["phases"] == []
    assert record(tmp_path / "off", program, env={"GPUMEMTRACE_NVTX": "0"}).summary["phases"] == []


@pytest.mark.gpu
def test_ranges_leave_the_agents_phases_as_they_are(tmp_path):
    source = """
        import torch
        from torch.cuda import nvtx

        with nvtx.range("data"):
            data = torch.empty(32 << 20, dtype=torch.uint8, device="cuda")
        model = torch.nn.Linear(1024, 1024, device="cuda")
        model.register_forward_hook(lambda *_: nvtx.range_pop() and None)
        optimizer = torch.optim.SGD(model.parameters())
        kept = []
        with torch.autograd.profiler.emit_nvtx():
            for step in range(40):
                nvtx.range_push(f"forward {step}")
                loss = model(torch.empty(2048, 1024, device="cuda"))
                kept.append(loss)
                nvtx.range_push("never popped")
                loss.sum().backward()
                optimizer.step()
    """
    run = record_source(tmp_path, source)
    phases = phases_of(run)
    ranges = run.query("SELECT name FROM phases JOIN nvtx_ranges ON id = phase WHERE layer = 'tensor'")
    assert ranges == [("data",), ("forward #",), ("never popped",)]
    assert (phases["data"]["net_bytes"], phases["data"]["peak_bytes"]) == (32 * MIB, 32 * MIB)
    assert run.query(SITES, "tensor")[0] == (32, "data", 1)
    assert phases["forward #"]["calls"] == 40
    (leak,) = [finding for finding in run.summary["findings"] if finding["verdict"] == "leak"]
    assert (leak["phase"], leak["phase_name"]) == ("train", "training loop")
    assert leak["bytes_per_iteration"] == 8 * MIB
