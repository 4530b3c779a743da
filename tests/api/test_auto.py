"""`import gpumemtrace.auto`."""

import json
import subprocess

from support import JOBS, LIBRARY, MIB, PYTHON, execute, on_gpus, summarise, write_job

SCRIPT = """
    import gpumemtrace.auto
    import json, os, sys
    import driver

    driver.start()
    driver.allocate(8 * driver.MIB)
    print(json.dumps([sys.argv[1:], sys.flags.dont_write_bytecode, os.environ["LD_PRELOAD"]]))
    sys.exit(7)
"""


def test_the_script_runs_once_with_its_options_and_is_recorded(tmp_path):
    env = {"PYTHONPATH": str(JOBS), "LD_PRELOAD": "libm.so.6"}
    script = write_job(tmp_path, SCRIPT, "my job.py")
    result = execute(*on_gpus(), PYTHON, "-B", script, "a b", "", cwd=tmp_path, env=env, status=7)
    arguments, has_flag, preloads = json.loads(result.stdout)
    assert (arguments, has_flag) == (["a b", ""], 1)
    assert preloads.split(":")[:2] == [str(LIBRARY), "libm.so.6"]
    (trace,) = tmp_path.glob("*.db")
    assert summarise(trace)["devices"][0]["driver"]["peak_bytes"] == 8 * MIB


def test_a_script_that_cannot_be_read_twice_goes_on_unrecorded():
    source = "import gpumemtrace.auto\nprint(gpumemtrace.is_active())"
    result = subprocess.run([PYTHON], input=source, capture_output=True, text=True, check=True)
    assert result.stdout == "False\n"
    assert "the job goes on unrecorded: a session that reads its input" in result.stderr
