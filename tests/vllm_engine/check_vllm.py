"""Real vLLM on the simulator, for `make test-vllm`. Each remedy's flags are tried as they were printed."""

import json
import os
import re
import socket
from pathlib import Path

import pytest
from json_schema import checked
from support import ROOT, line_of, record, tool

BIN = ROOT / "build/vllm/bin"
JOB = Path(__file__).with_name("generate.py")
GIB = 2**30
# Of Llama 3.1 8B in 16 bits: 8.03 billion weights, and keys and values for 32 layers of 8 heads of 128.
WEIGHTS, TOKEN = 2 * 8_030_261_248, 2 * 2 * 32 * 8 * 128
EAGER = "--enforce-eager --max-model-len 8192 --max-num-batched-tokens 8192"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def in_folder_with_model(tmp_path, cache, monkeypatch):
    models = json.loads((ROOT / "bench/vllm_jobs/models.json").read_text())
    (tmp_path / "llama").mkdir()
    (tmp_path / "llama/config.json").write_text(json.dumps(models["llama3.1-8b"]))
    monkeypatch.chdir(tmp_path)
    variables = {
        "HF_HUB_OFFLINE": "1",
        "VLLM_NO_USAGE_STATS": "1",
        "VLLM_HOST_IP": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo",
        "VLLM_CACHE_ROOT": str(cache),
        "PYTHONPATH": str(JOB.parent),
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def generate(gpus, flags, status=0):
    folder = Path(f"trace{len(os.listdir())}").absolute()
    command = [BIN / "python", JOB, "--model", "llama", "--skip-tokenizer-init", *flags.split()]
    return record(folder, *command, gpus=gpus, flags=["--no-weights"], status=status)


def fit(gpus, flags, status=0):
    serve = [BIN / "vllm", "serve", "llama", "--host", "127.0.0.1", "--skip-tokenizer-init", *flags.split()]
    answer = checked("FitScan", tool("fit", "--json", "--simulate", gpus, "--", *serve, status=status).stdout)
    assert len(answer["runs"]) == 1
    return answer["best"][0]


def logged_tokens(run):
    return int(re.search(r"KV cache size: ([\d,]+) tokens", run.stdout + run.stderr)[1].replace(",", ""))


def cause_of(run):
    (cause,) = [finding for finding in run.summary["findings"] if finding["explains_failure"]]
    assert run.summary["fit"]["answer"] == "fails"
    return cause


def flags_of(result):
    return {remedy["id"]: remedy["flags"] for remedy in result["remedies"] if remedy["flags"]}


def test_a_healthy_engine_has_phases_and_kinds_and_no_fault(cache):
    run = generate("H100", f"{EAGER} --enable-sleep-mode --max-num-batched-tokens 2048 --prompt 5000")
    summary = run.summary
    assert "lengths [4, 4]" in run.stdout
    assert summary["findings"] == summary["unclear_growth"] == summary["fit"]["guesses"] == []
    assert (summary["fit"]["answer"], summary["fit"]["kv_cache_tokens"]) == ("fits", logged_tokens(run))
    calls = {phase["name"]: phase["calls"] for phase in summary["phases"] if phase["in_summary"]}
    assert calls["vLLM sleep"] == calls["vLLM wake-up"] == 8
    assert {"vLLM loading", "vLLM profiling", "vLLM KV cache allocation", "vLLM serving"} < set(calls)
    (device,) = summary["devices"]
    parts = {part["part"]: part["bytes"] for part in device["sum_at_peak"]["parts"]}
    assert parts["kv_cache"] == pytest.approx(logged_tokens(run) * TOKEN, rel=0.002)
    assert device["kinds_at_peak"]["parameters"] == pytest.approx(WEIGHTS, rel=0.002)
    assert device["peak"]["remedies"] == []
    assert os.listdir(cache) == ["simulated"]


def test_workers_with_a_cache_in_tensors():
    run = generate("2xH100", f"{EAGER} --tensor-parallel-size 2 --no-enable-extensible-kv-cache")
    assert "lengths [4, 4]" in run.stdout
    assert "vLLM is using nccl" in run.stdout + run.stderr
    assert (run.summary["findings"], run.summary["fit"]["answer"]) == ([], "fits")
    workers = [process["vllm"] for process in run.summary["processes"] if process["vllm"]]
    assert [worker["kv_cache_tokens"] for worker in workers] == 2 * [logged_tokens(run)]
    for worker, device in zip(workers, run.summary["devices"]):
        assert worker["kinds"]["weights"] == pytest.approx(WEIGHTS / 2, rel=0.01)
        for kinds in worker["kinds"], device["kinds_at_peak"]:
            assert kinds["kv_cache"] == pytest.approx(logged_tokens(run) * TOKEN / 2, rel=0.002)


def test_fit_ends_a_server_beside_the_real_one_and_agrees_with_a_real_log():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = "--max-model-len 8192 --gpu-memory-utilization 0.95 --max-num-batched-tokens 8192"
        best = fit("H100", f"{flags} --port {taken.getsockname()[1]}")
    assert best["fit"]["kv_cache_tokens"] == pytest.approx(476_016, rel=0.03)


@pytest.mark.parametrize(
    ("card", "flags", "ids"),
    [
        ("L4", "--enforce-eager", {"max-model-len", "tensor-parallel-size"}),
        (
            "H100",
            "--enforce-eager --gpu-memory-utilization 0.38",
            {"gpu-memory-utilization", "max-model-len", "kv-cache-dtype", "quantized-weights"},
        ),
        ("H100", "--enforce-eager --gpu-memory-utilization 0.15", {"gpu-memory-utilization"}),
        (
            "L4",
            f"{EAGER} --no-enable-extensible-kv-cache --gpu-memory-utilization 1",
            {"gpu-memory-utilization"},
        ),
        ("12GiB", EAGER, {"tensor-parallel-size"}),
    ],
    ids=["length", "budget", "nothing-left", "more-than-is-free", "weights"],
)
def test_remedies_for_an_engine_that_does_not_start(card, flags, ids):
    remedies = flags_of(fit(card, flags, status=1))
    assert ids <= set(remedies)
    for name in sorted(ids):
        assert fit(f"2x{card}", f"{flags} {remedies[name]}")["answer"] == "fits"


def test_workers_are_told_of_their_schedulers_refusal():
    flags = "--enforce-eager --tensor-parallel-size 2 --gpu-memory-utilization 0.7"
    run = generate("2xL4", flags, status=1)
    cause = cause_of(run)
    assert cause["figures"]["need_bytes"] == 131072 * TOKEN // 2
    assert len(cause["also_on"]) == 1
    assert run.summary["job"]["failed_processes"] == []
    assert "--max-model-len" in flags_of(cause)["max-model-len"]


def test_a_long_prefill_that_profiling_did_not_predict():
    flags = f"{EAGER} --fault scratch --prompt 8000"
    cause = cause_of(generate("H100", flags, status=1))
    assert (cause["verdict"], cause["phase_name"]) == ("does-not-fit", "vLLM serving")
    assert cause["locations"][0]["line"] == line_of(JOB, "scratch")
    for name in ("smaller-kv-cache", "max-num-batched-tokens"):
        assert generate("H100", f"{flags} {flags_of(cause)[name]}").summary["fit"]["answer"] == "fits"


def test_a_capture_that_profiling_did_not_predict(monkeypatch):
    monkeypatch.setenv("VLLM_MEMORY_PROFILER_ESTIMATE_CUDAGRAPHS", "0")
    graphs = '{"mode":0,"cudagraph_mode":"FULL","cudagraph_capture_sizes":[8,8192]}'
    flags = (
        "--max-model-len 8192 --max-num-batched-tokens 8192 --max-num-seqs 16 --no-enable-extensible-kv-cache"
    )
    flags += f" --gpu-memory-utilization 0.99 --compilation-config {graphs}"
    cause = cause_of(generate("H100", flags, status=1))
    assert cause["phase_name"] == "vLLM graph capture"
    assert generate("H100", f"{flags} {flags_of(cause)['enforce-eager']}").summary["fit"]["answer"] == "fits"
    run = generate("H100", f"{flags} {flags_of(cause)['smaller-kv-cache']}")
    logged = float(re.search(r"Graph capturing finished .* took ([\d.]+) GiB", run.stdout + run.stderr)[1])
    assert run.summary["processes"][0]["vllm"]["kinds"]["graphs"] == pytest.approx(logged * GIB, rel=0.02)
    assert run.summary["findings"] == []


def test_waking_up_in_memory_that_was_taken_meanwhile():
    flags = f"{EAGER} --enable-sleep-mode --fault take"
    cause = cause_of(generate("H100", flags, status=1))
    assert cause["phase_name"] == "vLLM wake-up"
    assert (
        generate("H100", f"{flags} {flags_of(cause)['smaller-kv-cache']}").summary["fit"]["answer"] == "fits"
    )


def test_growth_while_serving():
    run = generate("H100", f"{EAGER} --fault leak --answer 500", status=1)
    cause = cause_of(run)
    assert (cause["verdict"], cause["phase_name"]) == ("leak", "vLLM serving")
    assert (cause["locations"][0]["line"], cause["bytes_per_iteration"]) == (line_of(JOB, "leak"), 64 << 20)
    assert "KEPT" in cause["holders"][0]["path"]
    # It is told to last twice as long.
    flags = f"{EAGER} --fault leak --answer {2 * cause['iterations']} {flags_of(cause)['smaller-kv-cache']}"
    assert [finding["verdict"] for finding in generate("H100", flags).summary["findings"]] == ["leak"]


@pytest.mark.parametrize(
    "flags", ["--nnodes 2 --tensor-parallel-size 2", "--distributed-executor-backend ray"]
)
def test_what_would_wait_for_other_hosts_is_refused(flags):
    assert "implement vLLM" in fit("2xH100", flags, status=2)["reasons"][0]


def test_an_engine_that_gets_no_tokens_is_ended():
    run = generate("H100", f"{EAGER} --fault silence", status=1)
    (unimplemented,) = run.summary["fit"]["unimplemented"]
    assert "samples tokens" in unimplemented
