"""CUDA's own calls are seen by every route, once each."""

import shutil

import pytest
from support import JOBS, MIB, ON_REAL_GPU, PREFIX, execute, record, record_source

SIMULATED_DRIVER = PREFIX / "lib/gpumemtrace/simulator/driver/libcuda.so.1"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    if ON_REAL_GPU and not shutil.which("c++"):
        pytest.skip("this machine has no C++ compiler")
    path = tmp_path_factory.mktemp("native") / "program"
    # Only the driver's name is recorded, so a machine with a GPU runs it on its own.
    link = [SIMULATED_DRIVER, "-Wl,--allow-shlib-undefined,--build-id", "-ldl"]
    execute("c++", "-std=c++17", "-g", JOBS / "driver_routes.cpp", *link, "-o", path)
    return path


@pytest.mark.gpu
@pytest.mark.parametrize("route", ["linked", "default", "dlsym", "look-up", "per-thread"])
def test_program_without_python(tmp_path, program, route):
    run = record(tmp_path, program, route)
    (device,) = run.summary["devices"]
    figures = [device["driver"][name] for name in ("allocations", "frees", "peak_bytes", "final_bytes")]
    assert figures == [40, 20, 68 * MIB, 60 * MIB]
    assert device["tensor"] is None
    (finding,) = run.summary["findings"]
    assert (finding["layer"], finding["bytes_per_iteration"], finding["bytes"]) == (
        "driver",
        3 * MIB,
        60 * MIB,
    )
    (place,) = finding["locations"]
    assert (place["file"], place["function"]) == (str(JOBS / "driver_routes.cpp"), "main")
    assert (
        "allocate(&kept, 3 << 20)" in (JOBS / "driver_routes.cpp").read_text().splitlines()[place["line"] - 1]
    )
    ((build_id,),) = run.query("SELECT DISTINCT build_id FROM frames WHERE file = ?", str(program))
    assert f"Build ID: {build_id}\n" in execute("readelf", "-n", program).stdout


def test_runtime_calls(tmp_path):
    source = """
        from ctypes import CDLL, byref, c_size_t, c_void_p, create_string_buffer
        runtime, blocks, pitch = CDLL(None), [c_void_p() for _ in range(6)], c_size_t()
        size = lambda mib: c_size_t(mib * 2**20)
        host = create_string_buffer(2**20)
        statuses = [
            runtime.cudaMalloc(byref(blocks[0]), size(2)),
            runtime.cudaMallocManaged(byref(blocks[1]), size(4), 1),
            runtime.cudaMallocPitch(byref(blocks[2]), byref(pitch), c_size_t(1000), c_size_t(1024)),
            runtime.cudaMallocAsync(byref(blocks[3]), size(8), None),
            runtime.cudaHostAlloc(byref(blocks[4]), size(16), 0),
            runtime.cudaHostRegister(host, size(1), 0),
            runtime.cudaMalloc(byref(blocks[5]), size(0)),
            runtime.cudaFree(None),
            runtime.cudaFreeAsync(blocks[3], None),
            runtime.cudaFree(blocks[0]),
            runtime.cudaHostUnregister(host),
        ]
        assert not any(statuses), statuses
        assert runtime.cudaMalloc(byref(blocks[5]), size(2**20)) == 2
        assert runtime.cudaFree(blocks[4]) != 0
    """
    run = record_source(tmp_path, source)
    assert run.query("SELECT api, layer, allocations, allocated_bytes, live_bytes FROM sites") == [
        ("cudaMalloc", "driver", 1, 2 * MIB, 0),
        ("cudaMallocManaged", "driver", 1, 4 * MIB, 4 * MIB),
        ("cudaMallocPitch", "driver", 1, MIB, MIB),
        ("cudaMallocAsync", "driver", 1, 8 * MIB, 0),
        ("cudaHostAlloc", "pinned", 1, 16 * MIB, 16 * MIB),
        ("cudaHostRegister", "pinned", 1, MIB, 0),
    ]
    assert run.summary["failures"] == []
    assert "refused 1 request" in run.summary["processes"][0]["notes"][0]


@pytest.mark.gpu
def test_communicator_is_counted_until_its_last_reference(tmp_path):
    source = """
        import torch
        import torch.distributed as distributed

        distributed.init_process_group("nccl", store=distributed.HashStore(), rank=0, world_size=1)
        distributed.all_reduce(torch.ones(8, device="cuda"))
        torch.cuda.synchronize()
        distributed.destroy_process_group()
    """
    run = record_source(tmp_path, source, env={"NCCL_SOCKET_IFNAME": "lo"})
    ((taken, kept),) = run.query(
        "SELECT sum(allocated_bytes), sum(live_bytes) FROM sites WHERE api = 'cuMemCreate'"
    )
    assert taken >= 2 * MIB
    assert kept == 0
    assert "libnccl" in run.summary["devices"][0]["driver"]["lines_at_peak"][0]["inside"][0]["file"]
