"""What a trace keeps of the job's environment, and what we say about it."""

import os
import re

from support import JOBS, LIBRARY, PYTHON, ROOT, TOOL, execute, on_gpus, record_source, summarise, write_job

SECRET = "correct-horse-battery"
UNKNOWN = "not one of our"


def run(folder, *arguments, **variables):
    job = write_job(folder, "import driver; driver.start(); driver.allocate(driver.MIB)")
    environment = {"LD_PRELOAD": str(LIBRARY), "PYTHONPATH": str(JOBS), **variables}
    return execute(*on_gpus(), PYTHON, job, *arguments, cwd=folder, env=environment).stderr.splitlines()


def test_no_secret_is_stored(tmp_path):
    run(tmp_path, "--hub_token", SECRET, "--max_new_tokens", "64", HF_TOKEN=SECRET, NCCL_BUFFSIZE="1234567")
    (trace,) = tmp_path.glob("*.db")
    assert summarise(trace)["processes"][0]["command"].endswith("job.py --hub_token *** --max_new_tokens 64")
    assert SECRET.encode() not in trace.read_bytes() and b"1234567" in trace.read_bytes()


def test_no_value_of_a_leaking_tensor_is_stored(tmp_path):
    source = """
        import os, torch

        value, kept = torch.tensor(list(os.environb[b"VALUE"]), dtype=torch.uint8), []
        for _ in range(40):
            kept.append(value.repeat(10_000).cuda())
        assert bytes(kept[0][: len(value)].tolist()) == os.environb[b"VALUE"]
    """
    recording = record_source(tmp_path, source, env={"VALUE": SECRET}, flags=["--full"])
    assert recording.summary["findings"][0]["holders"][0]["path"].endswith("kept[*]")
    assert SECRET.encode() not in recording.trace.read_bytes()


def test_the_users_text_is_masked_before_it_is_stored(tmp_path):
    source = """
        import gpumemtrace, torch

        def load(**options):
            return torch.empty(1 << 20, device="cuda")

        def main(**options):
            cache = {"hf_SECRETabcdefghijklmnop": [], "hf_SECRETponmlkjihgfedcba": []}
            for step in range(30):
                for key in cache:
                    with gpumemtrace.phase(f"fetch https://bob:{key[3:]}@host"):
                        cache[key].append(load(token="SECRET-one", pad_token="<pad>"))
                gpumemtrace.step()
            gpumemtrace.mark("api_key=SECRET")
            gpumemtrace.mark("a name that is cut within its login, at https://bob:SECRETSECRET@host")

        main(db="postgres://admin:SECRET@db/prod")
    """
    recording = record_source(tmp_path, source, "--wandb", "SECRET0123456789abcdef")
    assert b"SECRET" not in recording.trace.read_bytes()
    (leak,) = recording.summary["findings"]
    assert leak["bytes"] >= 58 * 4 * 2**20
    assert {holder["path"] for holder in leak["holders"]} == {"main(): cache['***'][*]"}
    # A search comes at each doubling, and the newest block of each list may have no holder yet.
    assert sum(holder["bytes"] for holder in leak["holders"]) >= leak["bytes"] // 2 - 2 * 4 * 2**20
    line = 'cache[key].append(load(token="***", pad_token="<pad>"))'
    assert (line,) in recording.query("SELECT source FROM frames")
    assert recording.query("SELECT calls FROM phases WHERE name = 'fetch https://***@host'") == [(30,), (30,)]
    execute(TOOL, "diff", recording.trace, recording.trace)


def variables_in(text):
    return re.findall(r"gpumemtrace_\S*\w", text, re.IGNORECASE)


def test_mistyped_variables_get_a_warning(tmp_path):
    typed = {"GPUMEMTRACE_OUPUT": SECRET, "gpumemtrace_native": "1", "GPUMEMTRACE_\x1b[2J": "1"}
    warnings = sorted(run(tmp_path, **typed, GPUMEMTRACE_QUIET="flase"))
    assert [variables_in(line) for line in warnings] == [
        ["GPUMEMTRACE_?[2J"],
        ["GPUMEMTRACE_OUPUT", "GPUMEMTRACE_OUTPUT"],
        ["GPUMEMTRACE_QUIET"],
        ["gpumemtrace_native", "GPUMEMTRACE_NATIVE"],
    ]
    assert [UNKNOWN in line for line in warnings] == [True, True, False, True]
    assert warnings[2].endswith(" 1") and SECRET not in "".join(warnings)


def test_the_command_warns_too():
    warning = execute(TOOL, "lib", env={"GPUMEMTRACE_DEBUGDIR": "/"}).stderr
    assert variables_in(warning) == ["GPUMEMTRACE_DEBUGDIR", "GPUMEMTRACE_DEBUG_DIR"]


def test_every_variable_in_the_manual_is_known(tmp_path):
    manual = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    names = set(re.findall(r"(?<!-D)GPUMEMTRACE_[A-Z_]*[A-Z]\b", manual))
    assert len(names) > 15
    warnings = run(tmp_path, **{name: os.environ.get(name, "") for name in names})
    assert [line for line in warnings if UNKNOWN in line] == []


def test_the_next_command_can_be_pasted(tmp_path):
    (line,) = run(tmp_path, GPUMEMTRACE_OUTPUT="Zoë's runs/")
    pasted = line.partition("Next: ")[2]
    assert "1.00 MiB" in execute("sh", "-c", f"{TOOL.parent}/{pasted}", cwd=tmp_path).stdout
