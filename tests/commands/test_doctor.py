"""`gpumemtrace doctor` tells what it finds, and how to fix what it does not."""

import os
import re
import select
import shutil
import signal
import subprocess
import sys
import time

import pytest
from support import PREFIX, PYTHON, TOOL, execute, lines_with, on_gpus, write_job


@pytest.fixture
def doctor(tmp_path):
    """Returns the output, each subject's lines as one. It fails if a file is left behind."""
    folder = tmp_path / "empty"
    folder.mkdir()

    def run(*flags, gpus=True, command=TOOL, env=None, status=0):
        words = [*(on_gpus("2x16GiB") if gpus else []), command, "doctor", *flags]
        env = {"TMPDIR": str(folder), "HOME": str(folder), **(env or {})}
        output = execute(*words, cwd=folder, env=env, status=status).stdout
        assert list(folder.iterdir()) == []
        return re.sub(r"\n? +", " ", output)

    return run


def executable(folder, text):
    path = write_job(folder, text, "python")
    path.chmod(0o755)
    return path


def with_torch(folder, source):
    write_job(folder, source, "torch.py")
    return {"PYTHONPATH": str(folder)}


@pytest.fixture
def bare_python(tmp_path):
    execute(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    return tmp_path / "venv/bin/python"


def test_everything_works(doctor):
    output = doctor("--python", PYTHON)
    for subject in ("Library", "Driver", "Recording", "NVML", "Python", "PyTorch", "Tensors", "CUPTI"):
        assert f"{subject} ok " in output
    assert lines_with(output, "Driver ok", "2 x Simulated", ", 16")
    assert "Ready to record.\n" in output
    assert "were simulated" in output


def test_without_pytorch_or_python_the_driver_is_still_recorded(doctor, bare_python):
    output = doctor(env={"PATH": str(bare_python.parent)})
    assert f", {bare_python}\nPyTorch - not installed" in output
    assert "Recording ok" in output
    output = doctor(env={"PATH": "/nowhere"})
    assert lines_with(output, "Python - ", "python3")
    assert "Recording ok" in output


def test_nvml_that_does_not_list_the_process(doctor, bare_python):
    output = doctor("--python", bare_python, env={"GPUMEMTRACE_SIM_PIDS": "hidden"})
    assert lines_with(output, "NVML limited", "--pid=host")
    assert lines_with(output, "Ready", "limits")


def test_hidden_gpus(doctor, bare_python):
    output = doctor("--python", bare_python, env={"CUDA_VISIBLE_DEVICES": ""}, status=2)
    assert lines_with(output, "Driver BROKEN", "CUDA_VISIBLE_DEVICES", "''")
    assert "Recording - " in output


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ("return 34", "toolkit's stub"),
        ("__builtin_trap()", "it crashed"),
        ("for (;;) pause()", " 3 s"),
    ],
)
def test_broken_drivers(tmp_path, doctor, bare_python, body, told):
    source = write_job(
        tmp_path, f"int pause(void); int cuDriverGetVersion(int* out) {{ {body}; }}", "driver.c"
    )
    execute("cc", "-shared", "-fPIC", source, "-o", tmp_path / "libcuda.so.1")
    flags = ["--python", bare_python, "--timeout", 3]
    output = doctor(*flags, gpus=False, env={"LD_LIBRARY_PATH": str(tmp_path)}, status=2)
    assert re.search(f"Driver BROKEN .*{told}", output)


def test_pythons_that_will_not_do(tmp_path, doctor):
    assert lines_with(doctor("--python", "/no/python", status=2), "Python BROKEN", "cannot run", "/no/python")
    assert lines_with(doctor("--python", "true", status=2), "Python BROKEN", "as Python")
    broken = with_torch(tmp_path, r"raise ImportError('no \x1b[2Jlibtorch\nsee the manual')")
    output = doctor("--python", PYTHON, env=broken, status=2)
    assert lines_with(output, "PyTorch BROKEN", r"ImportError: no \x1b[2Jlibtorch")
    for_cpu = with_torch(tmp_path, "__version__ = '2.0+cpu'\nclass version: cuda = None")
    assert lines_with(doctor("--python", PYTHON, env=for_cpu), "PyTorch limited", "2.0+cpu", "without CUDA")


def test_incomplete_installations(tmp_path, doctor, bare_python):
    for folder in ("bin", "lib"):
        (tmp_path / folder).mkdir()
    command = shutil.copy(TOOL, tmp_path / "bin")
    assert "Library BROKEN" in doctor("--python", bare_python, command=command, status=2)
    shutil.copy(PREFIX / "lib/libgpumemtrace.so", tmp_path / "lib")
    assert lines_with(doctor("--python", bare_python, command=command), " limited ", "native stack")
    (tmp_path / "lib/libgpumemtrace.so").write_text("damaged")
    assert "Recording BROKEN" in doctor("--python", bare_python, command=command, status=2)


def test_an_interrupt_stops_the_probe_and_leaves_no_files(tmp_path):
    folder, started = tmp_path / "empty", tmp_path / "started"
    folder.mkdir()
    python = executable(
        tmp_path, f"#!/bin/sh\necho $$ >{started}.new; mv {started}.new {started}; exec sleep 600"
    )
    process = subprocess.Popen(
        [TOOL, "doctor", "--python", python], env={**os.environ, "TMPDIR": str(folder)}
    )
    while not started.exists():
        assert process.poll() is None
        time.sleep(0.01)
    probe = os.pidfd_open(int(started.read_text()))
    process.terminate()
    assert process.wait(60) == -signal.SIGTERM
    assert select.select([probe], [], [], 60)[0]
    os.close(probe)
    assert list(folder.iterdir()) == []
