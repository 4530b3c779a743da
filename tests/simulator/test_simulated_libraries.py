"""What lies outside PyTorch's allocator, and what NVIDIA's libraries ask of it."""

from __future__ import annotations

import ctypes
import re
import subprocess
from pathlib import Path

import cuda_bindings as api
import pytest
from on_simulator import HERE, KIB, MIB, on_simulator, simulate
from support import PYTHON


def run_with_log(folder: Path, card: str, source: str) -> tuple[subprocess.CompletedProcess[str], list[str]]:
    """The lines of the simulator's log come without those about the peak."""
    log = folder / "log"
    log.touch()
    result = simulate(card, PYTHON, "-c", source, GPUMEMTRACE_SIM_LOG=str(log))
    return result, [line for line in log.read_text().splitlines() if not line.startswith("peak ")]


def lack_of_code(line: str) -> list[str]:
    """The library that a `no-code` line of the log names, and the architectures that it has."""
    assert line.startswith("no-code ")
    return re.findall(r"cuBLAS|cuDNN [\d.]+|\w+\.so|program|sm_\d+", line)


@pytest.mark.parametrize(
    ("card", "variables", "mib"),
    [
        ("T4", {}, [100, 8, 12]),
        ("RTX-3090", {}, [256, 8, 12]),
        ("H100", {}, [520, 64, 96]),
        ("24GiB", {}, [530, 64, 96]),
        ("T4", {"GPUMEMTRACE_SIM_CONTEXT": str(300 * MIB)}, [300, 8, 12]),
    ],
)
def test_a_context_and_handles_cost_what_they_do_on_that_card(card, variables, mib) -> None:
    job = "import test_simulated_libraries as test; test.print_costs()"
    result = simulate(card, PYTHON, "-c", job, **variables)
    assert result.stdout.split() == [str(each) for each in mib], result.stderr


def print_costs() -> None:
    api.enter_context()
    print(api.used_bytes() // MIB)
    for create in (
        ctypes.CDLL("libcublas.so.13").cublasCreate_v2,
        ctypes.CDLL("libcusolver.so.12").cusolverDnCreate,
    ):
        before = api.used_bytes()
        api.make(create)
        print((api.used_bytes() - before) // MIB)


@on_simulator("H100")
def test_recurrent_layers_ctc_and_linear_algebra_peak_as_on_an_h100() -> None:
    import torch
    from library_calls import peak_of, take_what_is_kept

    take_what_is_kept()
    rows = [row.split("\t") for row in (HERE / "library_peaks.tsv").read_text().splitlines()]
    peaks = {call: peak_of(call) for call, _ in rows}
    # Another version makes other calls, and has not been measured.
    if torch.__version__.startswith("2.11."):
        measured = {call: pytest.approx(int(peak), rel=0.04, abs=256 * KIB) for call, peak in rows}
        assert peaks == measured


@on_simulator("T4")
def test_a_recurrent_layers_weights_lie_in_one_block_as_cudnn_wants_them() -> None:
    import torch

    model = torch.nn.LSTM(3, 5, 2, bidirectional=True, proj_size=2)
    model.cuda()
    start = model.weight_ih_l0.data_ptr()
    names = "weight_hh_l0", "weight_hr_l0", "weight_ih_l0_reverse", "weight_ih_l1", "bias_ih_l0", "bias_hh_l1"
    # As on an H100.
    assert [getattr(model, name).data_ptr() - start for name in names] == [240, 400, 440, 880, 1920, 2320]


@on_simulator("L4")
def test_a_factorization_succeeds_whatever_its_memory_last_held() -> None:
    import torch

    for shape in (600, 600), (40, 100, 100), (2000, 8, 8):
        matrix = torch.randn(shape, device="cuda", requires_grad=True)
        for name in "cholesky", "inv", "lu_factor":
            stale = [torch.full((128,), 7, dtype=torch.int32).cuda() for _ in range(64)]
            del stale
            assert not getattr(torch.linalg, f"{name}_ex")(matrix)[-1].cpu().any(), (name, shape)
            getattr(torch.linalg, name)(matrix)
        results = torch.linalg.svd(matrix).S, torch.linalg.eigh(matrix)[0], torch.linalg.slogdet(matrix)[1]
        sum(result.sum() for result in (*results, torch.linalg.solve(matrix, matrix))).backward()
    assert torch.linalg.cholesky_ex(-torch.eye(8, device="cuda")).info.item() == 1, "a known matrix can fail"
    torch.nn.init.orthogonal_(torch.empty(512, 2048, device="cuda"))


def test_a_card_that_is_older_than_the_jobs_code_cannot_run_it(tmp_path) -> None:
    job = """
import torch
data = torch.ones(8, 8).cuda()
print("copied")
try:
    data @ data
except RuntimeError as error:
    print(error)
data + 1
"""
    result, log = run_with_log(tmp_path, "V100-16GB", job)
    assert result.returncode == 1 and "no kernel image" in result.stderr
    assert result.stdout.startswith("copied") and "CUBLAS_STATUS_ARCH_MISMATCH" in result.stdout
    assert lack_of_code(log[0]) == ["cuBLAS", "sm_75"]
    assert lack_of_code(log[1])[:5] == ["libtorch_cuda.so", "sm_75", "sm_80", "sm_86", "sm_90"]


@pytest.mark.parametrize(("minor", "status"), [(10, 0), (11, 1)])
def test_a_v100_needs_a_pytorch_with_an_older_cudnn(tmp_path, minor, status) -> None:
    job = f"""
import torch
torch._C._cudnn.getCompileVersion = lambda: (9, {minor}, 0)
torch.backends.cudnn.is_acceptable(torch.ones(8).cuda())
"""
    result, log = run_with_log(tmp_path, "V100-16GB", job)
    assert result.returncode == status, result.stderr
    assert [lack_of_code(line) for line in log] == [["cuDNN 9.11", "sm_75"]] * status


# A library with one kernel, whose container has one image with no code in it.
LIBRARY = """
import ctypes, struct
runtime = ctypes.CDLL("libcudart.so.13")
image = struct.pack("HHIQ3II", {kind}, 0x101, 32, 0, 0, 0, 0, {architecture})
container = ctypes.create_string_buffer(struct.pack("IHHQ", 0xBA55ED50, 1, 16, len(image)) + image)
wrapper = ctypes.create_string_buffer(struct.pack("IIQ", 0x466243B1, 1, ctypes.addressof(container)))
kernel = ctypes.create_string_buffer(b"kernel")
getattr(runtime, "__cudaRegisterFunction")(wrapper, kernel, kernel, kernel)
runtime.cudaFuncGetAttributes(ctypes.create_string_buffer(256), kernel)
if {launches}:
    print(runtime.cudaLaunchKernelExC(struct.pack("6IQQ", *[1] * 6, 0, 0), kernel, None))
"""
PTX, MACHINE_CODE = 1, 2


@pytest.mark.parametrize(
    ("card", "kind", "architecture", "runs"),
    [
        ("L4", MACHINE_CODE, 86, True),
        ("A100-40GB", MACHINE_CODE, 86, False),
        ("H100", MACHINE_CODE, 86, False),
        ("H100", PTX, 86, True),
        ("T4", PTX, 86, False),
        ("24GiB", MACHINE_CODE, 86, True),
    ],
)
def test_code_runs_on_the_cards_that_cuda_runs_it_on(tmp_path, card, kind, architecture, runs) -> None:
    source = LIBRARY.format(kind=kind, architecture=architecture, launches=True)
    result, log = run_with_log(tmp_path, card, source)
    assert result.stdout == ("0\n" if runs else "209\n"), result.stderr
    assert [lack_of_code(line) for line in log] == ([] if runs else [["program", "sm_86"]])


def test_code_that_is_never_launched_may_be_for_any_card(tmp_path) -> None:
    result, log = run_with_log(tmp_path, "T4", LIBRARY.format(kind=PTX, architecture=90, launches=False))
    assert (result.returncode, log) == (0, [])


def test_a_missing_query_is_told_from_a_missing_action(tmp_path) -> None:
    job = """
import ctypes
ctypes.CDLL("libnvidia-ml.so.1").nvmlDeviceGetFanSpeed(0, 0)
ctypes.CDLL("libcuda.so.1").cuTexObjectCreate(0, 0, 0, 0)
"""
    _, log = run_with_log(tmp_path, "T4", job)
    assert log == ["unanswered nvmlDeviceGetFanSpeed", "unimplemented cuTexObjectCreate"]
