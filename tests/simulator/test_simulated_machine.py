"""The devices, their settings, and their sharing between processes."""

from __future__ import annotations

import ctypes
import os
import signal
import uuid
from ctypes import byref, c_size_t, c_uint, c_void_p
from pathlib import Path

import cuda_bindings as api
import pytest
from on_simulator import CONTEXT_COST, GIB, MIB, on_simulator, simulate
from support import PYTHON, lines_with

PRINT_MACHINE = """
import cuda_bindings as api
api.enter_context()
print(api.device_count(), api.used_bytes())
"""


@pytest.mark.parametrize("count", [1, 6, 16])
def test_there_are_as_many_devices_as_asked_for(count: int) -> None:
    assert simulate(f"{count}x1GiB", PYTHON, "-c", PRINT_MACHINE).stdout == f"{count} {CONTEXT_COST}\n"


def test_the_cost_of_a_context_can_be_set() -> None:
    result = simulate("1x1GiB", PYTHON, "-c", PRINT_MACHINE, GPUMEMTRACE_SIM_CONTEXT="4096")
    assert result.stdout == "1 4096\n"


@pytest.mark.parametrize("setting", ["DEVICES=0", "DEVICES=17", "CAPACITY=24GiB", "CAPACITY=-1", "PIDS=some"])
def test_a_bad_setting_is_named(setting: str) -> None:
    result = simulate("1x1GiB", "env", f"GPUMEMTRACE_SIM_{setting}", PYTHON, "-c", PRINT_MACHINE)
    assert result.returncode == 2
    assert result.stderr.startswith(f"gpumemtrace simulator: GPUMEMTRACE_SIM_{setting}: expected")


def test_a_file_that_is_no_ledger_is_left_alone(tmp_path: Path) -> None:
    notes = tmp_path / "notes.txt"
    notes.write_text("mine")
    result = simulate("1x1GiB", "env", f"GPUMEMTRACE_SIM_LEDGER={notes}", PYTHON, "-c", PRINT_MACHINE)
    assert result.stdout == f"1 {CONTEXT_COST}\n"
    assert lines_with(result.stderr, notes, " ledger")
    assert notes.read_text() == "mine"


def test_a_process_that_does_not_use_cuda_opens_neither_the_driver_nor_the_ledger() -> None:
    result = simulate("1x1GiB", "sh", "-c", 'cat /proc/self/maps; wc -c < "$GPUMEMTRACE_SIM_LEDGER"')
    assert "libcudart.so.13" in result.stdout
    assert "libcuda.so" not in result.stdout
    assert result.stdout.endswith("\n0\n")
    assert result.stderr == ""


@pytest.mark.parametrize("visible", ["3,1", "3,1,7,0", "GPU-1313,GPU-11"])
@on_simulator("4x1GiB")
def test_visible_devices_reorder_cuda_but_not_nvml(visible: str) -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = visible
    cuda = api.enter_context(0)
    assert api.device_count() == 2
    assert [api.nvml_processes(index) for index in range(4)] == [{}, {}, {}, {os.getpid(): CONTEXT_COST}]

    raw, device, index = ctypes.create_string_buffer(16), c_void_p(), c_uint()
    assert cuda.cuDeviceGetUuid_v2(raw, 1) == 0
    nvml, _ = api.nvml_device(0)
    assert nvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid.UUID(bytes=raw.raw)}".encode(), byref(device)) == 0
    assert nvml.nvmlDeviceGetIndex(device, byref(index)) == 0
    assert index.value == 1


@on_simulator("2x1GiB")
def test_all_devices_can_be_hidden() -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    assert api.driver().cuInit(0) == api.NO_DEVICE
    assert ctypes.CDLL("libcudart.so.13").cudaMalloc(byref(c_void_p()), c_size_t(MIB)) == api.NO_DEVICE


@on_simulator("1x4GiB")
def test_another_process_crowds_this_one_out_until_it_is_killed() -> None:
    ready, tell_ready = os.pipe()
    other = os.fork()
    if other == 0:
        api.enter_context()
        api.allocate(2 * GIB)
        os.write(tell_ready, b".")
        signal.pause()
    try:
        os.close(tell_ready)
        assert os.read(ready, 1) == b"."
        api.enter_context()
        assert api.nvml_processes(0) == {other: CONTEXT_COST + 2 * GIB, os.getpid(): CONTEXT_COST}
        assert api.try_allocate(2 * GIB)[0] == api.OUT_OF_MEMORY
    finally:
        os.kill(other, signal.SIGKILL)
        os.waitpid(other, 0)
    api.allocate(2 * GIB)
    assert api.nvml_processes(0) == {os.getpid(): CONTEXT_COST + 2 * GIB}


@pytest.mark.parametrize("pids", ["own", "host", "hidden", "unavailable"])
@on_simulator("1x1GiB")
def test_nvml_lists_processes_as_a_container_or_wsl_would(pids: str) -> None:
    os.environ["GPUMEMTRACE_SIM_PIDS"] = pids
    api.enter_context()
    expected = {
        "own": {os.getpid(): CONTEXT_COST},
        "host": {os.getpid() + 5_000_000: CONTEXT_COST},
        "hidden": {},
        "unavailable": {os.getpid(): 2**64 - 1},
    }
    assert api.nvml_processes(0) == expected[pids]
    nvml, device = api.nvml_device(0)
    memory = (ctypes.c_uint64 * 5)()
    assert nvml.nvmlDeviceGetMemoryInfo_v2(device, memory) == 0
    assert memory[1:] == [GIB, 0, GIB - CONTEXT_COST, CONTEXT_COST]
