"""CUPTI's records join the trace, and CUPTI is left to whoever else wants it."""

from importlib.metadata import version

import pytest
from support import MIB, PREFIX, record_source

PROFILING = """
    import json, sys
    import torch
    from torch.profiler import ProfilerActivity, profile

    def take(mib):
        return torch.empty(mib * 2**20, dtype=torch.uint8, device="cuda")

    kept = [take(64)] if "before" in sys.argv else []
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA], profile_memory=True) as profiler:
        kept.append(take(32).add_(1))
        torch.cuda.synchronize()
    kept.append(take(128))
    events = profiler.events()
    print(json.dumps({
        "kernels": sum(event.device_type == torch.autograd.DeviceType.CUDA for event in events),
        "bytes": max(event.device_memory_usage for event in events),
    }))
"""


@pytest.mark.gpu
def test_records_agree_with_the_hooks(tmp_path):
    source = """
        import torch
        blocks = [torch.empty(mib * 2**20, dtype=torch.uint8, device="cuda") for mib in (32, 64)]
        del blocks[0]
        torch.cuda.empty_cache()
    """
    run = record_source(tmp_path, source)
    assert run.summary["processes"][0]["cupti"]["state"] == "recording"
    records = "SELECT bytes FROM cupti_records WHERE kind = 'device' AND abs(bytes) >= ? ORDER BY time_ns"
    assert run.query(records, 32 * MIB) == [(32 * MIB,), (64 * MIB,), (-32 * MIB,)]
    assert run.query(
        "SELECT min(time_ns BETWEEN 0 AND duration_ns) FROM cupti_records, process WHERE bytes >= ?", 32 * MIB
    ) == [(1,)]
    assert run.summary["devices"][0]["driver"]["final_bytes"] == 64 * MIB


@pytest.mark.gpu
@pytest.mark.parametrize("first_allocation", ["before", "during"])
def test_torch_profiler_stays_whole(tmp_path, first_allocation):
    run = record_source(tmp_path, PROFILING, first_allocation, flags=["--kernels"])
    assert run.printed["kernels"] >= 1
    assert run.printed["bytes"] == 32 * MIB
    assert "stopped for another profiler" in run.summary["processes"][0]["cupti"]["state"]
    early = 64 * MIB if first_allocation == "before" else 0
    assert run.summary["devices"][0]["tensor"]["peak_bytes"] == early + 160 * MIB
    assert run.query("SELECT total(bytes) FROM cupti_records WHERE bytes >= ?", 32 * MIB) == [(early,)]


def test_real_cupti_that_cannot_start_costs_nothing(tmp_path):
    if version("nvidia-cuda-cupti").startswith("13.2."):
        pytest.skip("CUPTI 13.2 recurses without end on the simulated driver, with or without the recorder")
    source = """
        import os, sys
        if "libcupti" in os.environ["LD_PRELOAD"]:
            others = [path for path in os.environ["LD_PRELOAD"].split(":") if "libcupti" not in path]
            os.environ["LD_PRELOAD"] = ":".join(others)
            os.execv(sys.executable, [sys.executable, *sys.argv])
        import torch
        torch.empty(2**20, device="cuda")
        assert "/nvidia/cu13/lib/libcupti" in open("/proc/self/maps").read()
    """
    run = record_source(tmp_path, source)
    assert run.summary["processes"][0]["cupti"]["state"].startswith("refused to start: CUPTI_ERROR")
    assert run.summary["devices"][0]["tensor"]["peak_bytes"] == 4 * MIB


@pytest.mark.parametrize("variable", ["GPUMEMTRACE_CUPTI", "CUDA_INJECTION64_PATH"])
def test_cupti_is_left_alone_when_asked(tmp_path, variable):
    run = record_source(tmp_path, "import driver; driver.start(); driver.allocate(512)", env={variable: "0"})
    cupti = run.summary["processes"][0]["cupti"]
    assert variable in cupti["state"]
    assert cupti["totals"] == []


def test_a_flush_that_blocks_stops_neither_commits_nor_the_job(tmp_path):
    source = """
        import ctypes, driver
        from waiting import stall, trace_has, wait_until
        stalled = stall("cuptiActivityFlushAll")
        driver.start()
        wait_until(lambda: stalled.stat().st_size)
        driver.allocate(2**21)
        wait_until(lambda: trace_has("SELECT 1 FROM sites WHERE layer = 'driver'"))
        driver.make(ctypes.CDLL("libcupti.so.13").cuptiSubscribe, None, None)
    """
    run = record_source(tmp_path, source, env={"GPUMEMTRACE_SIM_STALLS": str(tmp_path)})
    (process,) = run.summary["processes"]
    assert (process["cupti"]["state"], process["ended"]) == ("not answering", "exit")
    assert "file system" not in run.stderr


@pytest.mark.parametrize(
    ("library", "first_call"),
    [
        ("preload/libcupti.so.13", "make(cupti.cuptiSubscribe_v2, None, None, None)"),
        ("cupti12/libcupti.so.12", "make(cupti.cuptiSubscribe, None, None)"),
        ("cupti12/libcupti.so.12", "pass"),
    ],
)
def test_cupti_is_detached_for_the_second_api_and_for_a_second_copy(tmp_path, library, first_call):
    source = f"""
        import driver
        from ctypes import CDLL, CFUNCTYPE, POINTER, addressof, c_size_t, c_void_p, create_string_buffer
        from driver import make

        @CFUNCTYPE(None, POINTER(c_void_p), POINTER(c_size_t), POINTER(c_size_t))
        def give(start, size, most):
            start[0], size[0], most[0] = addressof(buffer), len(buffer), 0

        @CFUNCTYPE(None, c_void_p, c_size_t, c_void_p, c_size_t, c_size_t)
        def take(context, stream, start, size, filled):
            print(filled)

        driver.start()
        driver.allocate(2**21)
        cupti, buffer = CDLL("{PREFIX}/lib/gpumemtrace/simulator/{library}"), create_string_buffer(4096)
        {first_call}
        assert cupti.cuptiActivityRegisterCallbacks(give, take) == 0
        assert cupti.cuptiActivityEnable(10) == 0  # kernels
        assert driver.launch(driver.load_kernel()) == 0
        assert cupti.cuptiActivityFlushAll(1) == 0
    """
    run = record_source(tmp_path, source)
    assert run.printed > 0
    assert "stopped for another profiler" in run.summary["processes"][0]["cupti"]["state"]
    assert run.query("SELECT bytes FROM cupti_records") == [(2 * MIB,)]
