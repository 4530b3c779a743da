"""The host's memory explains a killed job, and bounds the advice to offload."""

import pytest
from support import JOBS, MIB, TOOL, execute, lines_with, record_source, summarise

GIB = 1024 * MIB
CGROUPS = {
    1: (
        "4:memory:/job/step\n0::/\n",
        "memory/job",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_",
    ),
    2: ("0::/job/step\n", "job", "memory.max", "memory.current", ""),
}


@pytest.fixture(scope="module")
def shim(tmp_path_factory):
    path = tmp_path_factory.mktemp("shim") / "other_root.so"
    execute("cc", "-shared", "-fPIC", JOBS / "other_root.c", "-o", path)
    return path


def record_on_host(folder, shim, source, *, version=2, available=64 * GIB, status=0):
    """The job is in a cgroup of 8 GiB. It gets `use`, which sets what that holds and waits for the trace."""
    groups, group, limit, usage, prefix = CGROUPS[version]
    root = folder / "root"
    files = {
        "proc/meminfo": f"MemTotal: {128 * GIB // 1024} kB\nMemAvailable: {available // 1024} kB\n",
        "proc/self/cgroup": groups,
        f"sys/fs/cgroup/{group}/{limit}": f"{8 * GIB}\n",
        f"sys/fs/cgroup/{group}/step/{limit}": "max\n" if version == 2 else "9223372036854771712\n",
        f"sys/fs/cgroup/{group}/{usage}": f"{3 * GIB}\n",
        f"sys/fs/cgroup/{group}/memory.stat": f"{prefix}active_file 0\n{prefix}inactive_file {2 * GIB}\n",
        f"sys/fs/cgroup/{group}/memory.events": "oom 0\noom_kill 0\n",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    helpers = f"""
        import ctypes, json, os, pathlib, subprocess, time
        import driver
        group = pathlib.Path("{root}/sys/fs/cgroup/{group}")

        # In another process: a second SQLite in this one would not see the recorder's locks.
        def wait_for(used):
            command = ["{TOOL}", "summary", "--json", "{folder}/trace"]
            for _ in range(1000):
                printed = subprocess.run(command, capture_output=True).stdout
                host = printed and json.loads(printed)["processes"][0]["host_memory"]
                if host and host["latest"]["cgroup_used_bytes"] == used:
                    return
                time.sleep(0.02)
            raise TimeoutError

        def use(size):
            (group / "new").write_text(str(size + {2 * GIB}))
            (group / "new").rename(group / "{usage}")
            wait_for(size)
    """
    env = {"LD_PRELOAD": str(shim), "OTHER_ROOT": str(root)}
    return record_source(folder, helpers + source, env=env, status=status)


@pytest.mark.parametrize("version", CGROUPS)
def test_killed_near_the_cgroups_limit(tmp_path, shim, version):
    source = """
        driver.start()
        use(2**30)
        driver.cuda.cuMemAllocHost_v2(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(6 * 2**30))
        use(8 * 2**30 - 50 * 2**20)
        os.kill(os.getpid(), 9)
    """
    run = record_on_host(tmp_path, shim, source, version=version, status=-9)
    (finding,) = run.summary["findings"]
    assert (finding["verdict"], finding["layer"]) == ("host-exhausted", "pinned")
    assert "cuMemAllocHost" in finding["locations"][0]["source"]
    assert finding["figures"]["limit_bytes"] == 8 * GIB
    assert lines_with(run.stderr, "OUT OF RAM", finding["headline"])
    assert lines_with(finding["headline"], "probably", "50.0 MiB", "cgroup", "8.00 GiB")
    # A recording that stopped at its size limit says nothing of how the job ended.
    run.query("UPDATE process SET outgrew_limit = 1")
    assert summarise(run.folder)["findings"] == []


@pytest.mark.parametrize(
    ("ending", "status"), [("use(2 * 2**30); os.kill(os.getpid(), 9)", -9), ("use(8 * 2**30 - 2**20)", 0)]
)
def test_killed_with_room_or_full_but_alive(tmp_path, shim, ending, status):
    run = record_on_host(tmp_path, shim, f"\n        driver.start(); {ending}", status=status)
    assert run.summary["findings"] == []
    assert run.summary["processes"][0]["host_memory"]["latest"]["cgroup_limit_bytes"] == 8 * GIB


def test_a_worker_is_killed(tmp_path, shim):
    source = """
        driver.start()
        use(2**30)
        use(8 * 2**30 - 2**20)
        (group / "memory.events").write_text("oom_kill 1")
        use(2**30)
        raise SystemExit(1)
    """
    (finding,) = record_on_host(tmp_path, shim, source, status=1).summary["findings"]
    assert finding["verdict"] == "host-exhausted"
    assert finding["figures"]["other_growth_bytes"] == pytest.approx(7 * GIB, rel=0.01)
    assert "other processes" in finding["evidence"][0]


@pytest.mark.parametrize(("available", "offloads"), [(64 * GIB, True), (GIB, False)])
def test_offloading_is_advised_only_with_room(tmp_path, shim, available, offloads):
    source = """
        import torch
        kept = []
        for _ in range(30):
            kept.append(torch.empty(2**24, device="cuda") + 1)
    """
    (finding,) = record_on_host(tmp_path, shim, source, available=available).summary["findings"]
    assert ("CPU" in finding["advice"]) == offloads
    assert [bool(lines_with(text, "CPU", "1.00 GiB")) for text in finding["ruled_out"]] == (
        [] if offloads else [True]
    )
