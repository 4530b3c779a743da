"""The answer with which `run --simulate` ends."""

import re

import pytest
from support import MIB, figures_in, lines_with, record_source, tool

CONTEXT, T4_CONTEXT = 530 * MIB, 100 * MIB

ALLOCATE = """
    import sys
    import driver

    driver.start()
    driver.allocate(int(sys.argv[1]) * driver.MIB)
"""

MODELS = """
    import json, resource
    import torch
    from transformers import GPTJConfig, GPTJForCausalLM

    card = torch.cuda.get_device_properties(0)
    with torch.device("cuda"):
        model = GPTJForCausalLM(GPTJConfig(n_layer=2)).eval()
        tokens = model.generate(torch.ones(1, 5, dtype=torch.long), max_new_tokens=7)
    print(json.dumps({
        "card": [card.name, card.major, card.minor, card.multi_processor_count, card.total_memory >> 20],
        "length": tokens.shape[1],
        "device_bytes": torch.cuda.memory_allocated(),
        "host_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10,
    }))
"""


def answer(recording):
    """The first paragraph that `run` prints, after whatever the job has."""
    return re.search(r"^(FITS|FAILS|UNKNOWN).*?(?=\n\n|\Z)", recording.stderr, re.DOTALL | re.MULTILINE)[0]


def headline(recording):
    """The answer's first word, and the figures on its line."""
    line = answer(recording).splitlines()[0]
    assert "simulated" in line
    return [line.split()[0], *figures_in(line)]


def test_it_fits_with_what_the_card_has_left(tmp_path):
    recording = record_source(tmp_path, ALLOCATE, "10000", gpus="2xT4")
    fit = recording.summary["fit"]
    assert (fit["answer"], fit["peak_bytes"]) == ("fits", [10000 * MIB + T4_CONTEXT, 0])
    assert fit["spare_bytes"] == (14912 - 10000) * MIB - T4_CONTEXT
    assert headline(recording) == ["FITS", "2", "4.70 GiB"]
    assert "T4" in answer(recording) and lines_with(answer(recording), "1 GPU", "unused")


def test_cache_that_would_be_given_back_is_to_spare(tmp_path):
    source = """
        import torch

        def block(mib):
            return torch.empty(mib << 20, dtype=torch.uint8, device="cuda")

        for mib in (100, 200, 400):
            block(mib)
        kept = block(60)  # in the segment of 100
        block(800)
    """
    recording = record_source(tmp_path, source, gpus="1x4GiB")
    fit = recording.summary["fit"]
    assert fit["peak_bytes"] == [1500 * MIB + CONTEXT]
    assert fit["spare_bytes"] == (4096 - 900) * MIB - CONTEXT
    assert lines_with(answer(recording), "nvidia-smi", "1.98 GiB", "600 MiB")


def test_a_close_call_is_said_to_be_one(tmp_path):
    recording = record_source(tmp_path, ALLOCATE, "1400", gpus="1x2GiB")
    assert "FITS" in answer(recording) and "simulator's error" in answer(recording)


def test_it_fails_at_a_line_and_by_an_amount(tmp_path):
    recording = record_source(tmp_path, ALLOCATE, "16000", gpus="T4", status=1)
    fit = recording.summary["fit"]
    assert (fit["answer"], fit["shortfall_is"]) == ("fails", "at least")
    assert fit["shortfall_bytes"] == (16000 - 14912) * MIB + T4_CONTEXT
    assert headline(recording) == ["FAILS", "1", "1.16 GiB"] and "at least" in answer(recording)
    assert "in allocate" in recording.stderr
    assert "in allocate" in recording.summary_text.split("\n\n")[-1]


@pytest.mark.parametrize(
    ("last_line", "status", "reason"),
    [
        ("driver.cuda.cuTexObjectCreate(0, 0, 0, 0)", 0, "implement cuTexObjectCreate"),
        ("sys.exit(3)", 3, "status 3"),
        (
            "try: driver.allocate(1 << 40)\n    except AssertionError: pass",
            0,
            "went on",
        ),
    ],
    ids=["unimplemented", "other error", "survived"],
)
def test_a_job_that_did_not_do_all_its_work_has_no_answer(tmp_path, last_line, status, reason):
    recording = record_source(tmp_path, f"{ALLOCATE}    {last_line}\n", "100", status=status)
    assert (recording.summary["fit"]["answer"], recording.summary["fit"]["spare_bytes"]) == ("unknown", None)
    assert answer(recording).startswith("UNKNOWN") and reason in answer(recording)
    assert reason in tool("summary", recording.folder).stdout


@pytest.mark.parametrize(
    ("work", "answer"),
    [
        ("torch.nn.Embedding(1000, 64).cuda()(ids).sum().backward(); ids.sum().item()", "fits"),
        ("ids[ids > 0]", "unknown"),
    ],
    ids=["embedding", "mask"],
)
def test_without_values_a_count_that_the_host_reads_leaves_sizes_in_doubt(tmp_path, work, answer):
    source = f"import torch; ids = torch.zeros(8, 512, dtype=torch.long, device='cuda'); {work}"
    run = record_source(tmp_path, source, env={"GPUMEMTRACE_SIM_VALUES": "0"})
    assert run.summary["fit"]["answer"] == answer


@pytest.mark.parametrize(("layer", "is_counted"), [("LSTM(8, 8)", True), ("Conv1d(8, 8, 3)", False)])
def test_the_answer_says_when_cudnns_workspaces_are_not_counted(tmp_path, layer, is_counted):
    recording = record_source(tmp_path, f"import torch; torch.nn.{layer}.cuda()(torch.ones(8, 8, 8).cuda())")
    assert answer(recording).startswith("FITS")
    assert len(lines_with(answer(recording), "cuDNN", "workspaces")) == (0 if is_counted else 1)


def test_a_job_that_used_no_gpu_has_no_answer(tmp_path):
    told = answer(record_source(tmp_path, "print('on the CPU')"))
    assert told.startswith("UNKNOWN") and "no GPU" in told


def test_a_wide_model_generates_to_the_end_on_a_named_card_in_little_host_memory(tmp_path):
    recording = record_source(tmp_path, MODELS, gpus="1xA100-40GB")
    printed = recording.printed
    assert printed["card"] == ["Simulated A100-40GB", 8, 0, 108, 40339]
    assert printed["length"] == 12
    assert printed["host_bytes"] < printed["device_bytes"] / 2
    assert recording.summary["fit"]["answer"] == "fits"
    assert lines_with(answer(recording), "generate", "length")


def test_a_memory_fraction_is_noted_beside_what_the_card_has_to_spare(tmp_path):
    source = """
        import torch

        torch.cuda.set_per_process_memory_fraction(1 / 16)
        kept = torch.empty(900 << 20, dtype=torch.uint8, device="cuda")
    """
    fit = record_source(tmp_path, source, gpus="1x16GiB").summary["fit"]
    assert (fit["answer"], [figures_in(note) for note in fit["notes"]]) == ("fits", [["1.00 GiB", "900 MiB"]])
