"""The stand-ins reach the driver as NVIDIA's libraries do, so hooks that work here work there."""

from __future__ import annotations

import ctypes
import subprocess
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

import cuda_bindings as api
import pytest
from on_simulator import GIB, HERE, MIB, on_simulator, simulate
from support import PYTHON, execute, write_job

USE_LIBRARIES = """
from ctypes import *
runtime, block, handle = CDLL("libcudart.so.13"), c_void_p(), c_void_p()
assert runtime.cudaFree(None) == 0
assert runtime.cudaMalloc(byref(block), c_size_t(1000)) == 0
assert runtime.cudaFree(block) == 0
assert CDLL("libcublas.so.13").cublasCreate_v2(byref(handle)) == 0
assert CDLL("libnccl.so.2").ncclCommInitAll(byref(handle), 1, None) == 0
"""


@pytest.fixture(scope="module")
def probe(tmp_path_factory: pytest.TempPathFactory) -> Path:
    library = tmp_path_factory.mktemp("probe") / "route_probe.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, HERE / "route_probe.c", "-ldl"], check=True)
    return library


def test_libraries_allocate_through_dlsym_and_get_proc_address(probe: Path) -> None:
    result = simulate("1x2GiB", PYTHON, "-c", USE_LIBRARIES, LD_PRELOAD=str(probe))
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == [
        "cuMemFree null",
        "cuMemAlloc 1000",
        "cuMemFree block",
        f"cuMemAlloc {64 * MIB}",
        *[f"cuMemCreate {2 * MIB} returned {status}" for status in (api.NOT_PERMITTED, 0)] * 194,
    ]


def test_an_injected_tool_is_started_once(probe: Path) -> None:
    result = simulate("1x2GiB", PYTHON, "-c", USE_LIBRARIES, CUDA_INJECTION64_PATH=str(probe))
    assert (result.returncode, result.stdout) == (0, "injected\n")


@on_simulator("1x1GiB")
def test_get_proc_address_chooses_by_name_version_and_flags() -> None:
    cuda, per_thread_stream = api.driver(), 2

    def look_up(name: str, version: int, flags: int = 0) -> tuple[int, int | None]:
        address = c_void_p()
        status = cuda.cuGetProcAddress_v2(name.encode(), byref(address), version, c_uint64(flags), None)
        return status, address.value

    def exported(symbol: str) -> tuple[int, int | None]:
        return 0, ctypes.cast(cuda[symbol], c_void_p).value

    assert look_up("cuMemAlloc", 3020) == exported("cuMemAlloc_v2")
    assert look_up("cuMemAlloc", 13000, per_thread_stream) == exported("cuMemAlloc_v2")
    assert look_up("cuMemAllocAsync", 13000) == exported("cuMemAllocAsync")
    assert look_up("cuMemAllocAsync", 13000, per_thread_stream) == exported("cuMemAllocAsync_ptsz")
    assert look_up("cuGetProcAddress", 11030) == exported("cuGetProcAddress")
    assert look_up("cuGetProcAddress", 12000) == exported("cuGetProcAddress_v2")
    assert look_up("cuCtxCreate", 12000) == exported("cuCtxCreate_v3")
    assert look_up("cuMemAlloc", 2000) == exported("cuMemAlloc") != exported("cuMemAlloc_v2")
    assert look_up("cuIpcOpenMemHandle", 10020) == exported("cuIpcOpenMemHandle")
    assert look_up("cuGraphAddNode", 12020) == exported("cuGraphAddNode")
    assert look_up("cuGraphAddNode", 12030) == exported("cuGraphAddNode_v2")
    assert look_up("cuGraphLaunch", 13000, per_thread_stream) == exported("cuGraphLaunch_ptsz")
    assert look_up("cuNoSuchFunction", 13000) == (0, None)
    assert look_up("cuMemAlloc", 99000) == (api.INVALID_VALUE, None)


@on_simulator("1x1GiB")
def test_the_runtimes_of_cuda_12_and_13_coexist() -> None:
    twelve, thirteen, version = ctypes.CDLL("libcudart.so.12"), ctypes.CDLL("libcudart.so.13"), c_int()
    for runtime, major in (twelve, 12), (thirteen, 13):
        assert runtime.cudaRuntimeGetVersion(byref(version)) == 0
        assert version.value // 1000 == major
    # A hook may forward to one of them while the job asks the other what went wrong.
    assert twelve.cudaMalloc(byref(c_void_p()), c_size_t(2 * GIB)) == api.OUT_OF_MEMORY
    assert thirteen.cudaGetLastError() == api.OUT_OF_MEMORY
    assert twelve.cudaGetLastError() == 0


def test_the_driver_answers_to_its_unversioned_name_too() -> None:
    check = "from ctypes import CDLL; assert CDLL('libcuda.so.1')._handle == CDLL('libcuda.so')._handle"
    result = simulate("1x2GiB", PYTHON, "-c", check)
    assert result.returncode == 0, result.stderr


def call_in_newer_library(folder: Path, function: str) -> subprocess.CompletedProcess[str]:
    """The library imports a function that no stand-in has."""
    source = (
        "int ncclOfNextYear(void); int usual(void) { return 7; } int rare(void) { return ncclOfNextYear(); }"
    )
    folder.mkdir(parents=True)
    library = folder / "newer.so"
    execute("cc", "-shared", "-fPIC", "-Wl,-z,lazy", write_job(folder, source, "newer.c"), "-o", library)
    return simulate("1x2GiB", PYTHON, "-c", f"import ctypes; print(ctypes.CDLL('{library}').{function}())")


def test_a_newer_pytorch_runs_until_it_calls_what_is_missing(tmp_path: Path) -> None:
    assert call_in_newer_library(tmp_path / "a/torch/lib", "usual").stdout == "7\n"
    called = call_in_newer_library(tmp_path / "b/torch/lib", "rare")
    assert called.returncode == 127 and "undefined symbol: ncclOfNextYear" in called.stderr


def test_any_other_library_that_lacks_a_function_fails_to_load(tmp_path: Path) -> None:
    assert "OSError" in call_in_newer_library(tmp_path / "extension", "usual").stderr


def test_a_library_still_opens_others_by_its_own_search_path(tmp_path: Path) -> None:
    (tmp_path / "private").mkdir()
    opener = '#include <dlfcn.h>\nint opens(void) { return dlopen("inner.so", RTLD_NOW) != 0; }'
    for name, source in ("private/inner.so", "int inner;"), ("outer.so", opener):
        path = write_job(tmp_path, source, "library.c")
        execute("cc", "-shared", "-fPIC", "-Wl,-rpath,$ORIGIN/private", path, "-o", tmp_path / name)
    check = f"import ctypes; print(ctypes.CDLL('{tmp_path}/outer.so').opens())"
    assert simulate("1x2GiB", PYTHON, "-c", check).stdout == "1\n"


@on_simulator("1x1GiB")
def test_a_listener_for_the_drivers_log_is_accepted() -> None:
    assert api.driver().cuLogsRegisterCallback(None, None, byref(c_void_p())) == 0
