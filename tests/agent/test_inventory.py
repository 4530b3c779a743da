"""The inventory of parameters, gradients and optimizer state, taken of real PyTorch objects."""

import json
from pathlib import Path

import pytest
from support import PYTHON, ROOT, execute, on_gpus

EMBEDDING = 512 * 256 * 4
BLOCK = (256 * 256 + 256) * 4


@pytest.fixture(scope="module")
def cases():
    job = Path(__file__).with_name("inventory_cases.py")
    # The inventory is imported alone, so that the rest of the agent does not start.
    result = execute(*on_gpus(), PYTHON, job, env={"PYTHONPATH": str(ROOT / "python" / "agent")})
    return json.loads(result.stdout.splitlines()[-1])


def total(case, **wanted):
    return sum(label["bytes"] for label in case["labels"] if wanted.items() <= label.items())


def test_each_kind_is_attributed_to_its_module(cases):
    case = cases["plain"]
    blocks = {"module": "Net.blocks.*", "dtype": "float32", "in_use": True}
    assert total(case, kind="parameters", trainable=True, **blocks) == 2 * BLOCK
    assert total(case, kind="parameters", trainable=False, **blocks) == BLOCK
    assert total(case, kind="gradients", **blocks) == 2 * BLOCK
    assert total(case, kind="optimizer", **blocks) == 4 * BLOCK
    assert total(case, kind="buffers", module="Net", dtype="bool") == 1024
    assert case["facts"]["sharding"] == "none"


def test_tied_weights_count_once(cases):
    assert total(cases["plain"], kind="parameters", module="Net.embed") == EMBEDDING
    assert total(cases["plain"], module="Net.head") == 0
    assert cases["plain"]["facts"]["expected_gradient_bytes"] == str(EMBEDDING + 2 * BLOCK)


def test_a_model_that_was_never_called_is_not_in_use(cases):
    case = cases["plain"]
    assert total(case, in_use=False) == total(case, module="Linear", dtype="bfloat16") == 128 * 128 * 2
    assert case["facts"]["precision"] == "float32 weights"


@pytest.mark.parametrize("figure", ["gradient", "optimizer", "step"])
def test_what_is_predicted_before_the_first_step_is_what_pytorch_takes(cases, figure):
    runs = cases["optimizers"]
    predicted = {name: int(run["facts"][f"expected_{figure}_bytes"]) for name, run in runs.items()}
    # Temporary scalars are not predicted.
    margin = 0.01 if figure == "step" else 0
    assert predicted == pytest.approx({name: run[figure] for name, run in runs.items()}, rel=margin)


def test_nothing_is_predicted_of_an_optimizer_that_only_has_a_known_name(cases):
    facts = cases["unknown_optimizer"]["facts"]
    assert facts["optimizer"] == "AdamW"
    assert facts["expected_gradient_bytes"] == str(EMBEDDING + 3 * BLOCK)
    assert not {"expected_optimizer_bytes", "expected_step_bytes"} & facts.keys()


def test_tensors_that_are_optimised_without_a_model_are_in_use(cases):
    assert total(cases["bare_tensors"], in_use=True) == 4 * 4096


def test_a_half_moved_model_tells_what_is_left_to_move(cases):
    assert cases["half_moved"]["facts"]["unmoved_bytes"] == str(3 * BLOCK + 1024)
    assert "unmoved_bytes" not in cases["plain"]["facts"]


def test_wrappers_are_left_out_of_names(cases):
    assert cases["wrapped"]["names"] == ["Net", "Net.blocks", "Net.blocks.*", "Net.embed", "Net.head"]


def test_torchscript_modules_are_read(cases):
    assert total(cases["scripted"], kind="parameters") == 128 * 128 * 4


def test_lora_adapters_stand_beside_the_frozen_model(cases):
    case = cases["lora"]
    adapters = 3 * 8 * (128 + 384) * 4
    assert total(case, trainable=True) == total(case, dtype="float32") == adapters
    assert "PeftModel.base_model.model.transformer.h.*.attn.c_attn.lora_A.default" in case["names"]
    assert case["facts"]["expected_optimizer_bytes"] == str(2 * adapters)
    assert case["facts"]["precision"] == "bfloat16 and float32 weights, bfloat16 compute"


@pytest.mark.parametrize(("name", "counts"), [("lora", ("3", "3")), ("wrapped", ("1", "0"))])
def test_eval_mode_counts_only_where_it_stops_checkpointing(cases, name, counts):
    facts = cases[name]["facts"]
    assert (facts["checkpointing_modules"], facts["checkpointing_modules_in_eval"]) == counts


def test_tensors_without_memory_and_half_built_objects_are_passed_over(cases):
    assert total(cases["odd_objects"]) == 128 * 128 * 4


def test_none_of_the_jobs_code_runs(cases):
    case = cases["spied_on"]
    assert case["calls"] == []
    kinds = ("parameters", "gradients", "optimizer", "buffers")
    assert [total(case, kind=kind) for kind in kinds] == [1024, 1024, 2048, 512]


def test_no_reference_is_kept(cases):
    assert cases["references_left"] == 0
