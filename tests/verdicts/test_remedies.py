"""A few rows of the benchmark of remedies: each promise is set beside a run that applies the remedy."""

import sys
from functools import cache

import pytest
from support import ON_REAL_GPU, PREFIX, ROOT

sys.path.append(str(ROOT / "bench"))
import remedies
from workers import Machine

MACHINE = Machine(PREFIX, ON_REAL_GPU)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return cache(lambda job: remedies.record(MACHINE, tmp_path_factory.mktemp(job), job))


@pytest.mark.parametrize(
    ("job", "remedy"),
    [
        ("plain_gpt", "checkpointing"),
        ("plain_gpt", "chunked-loss"),
        ("plain_gpt", "bfloat16-weights"),
        ("plain_gpt", "release"),
        ("plain_gpt", "shard"),
        ("resnet", "checkpointing"),
        ("neox_fsdp", "sync-each-batch"),
        ("bert_classifier", "fused-optimizer"),  # after which the peak is in backward
    ],
)
def test_a_remedy_saves_what_it_says(recorded, job, remedy):
    assert remedy in [offer["id"] for offer in recorded(job).estimates["remedies"]]
    figure = remedies.check_remedy(MACHINE, recorded(job), remedy)
    assert not figure.is_missed, figure


def test_nothing_is_promised_for_a_batch_that_does_not_set_the_peak(recorded):
    offered = {offer["id"] for offer in recorded("bert_classifier").estimates["remedies"]}
    assert offered.isdisjoint({"smaller-batch", "shorter-input", "checkpointing"})


def test_the_trainers_flags_are_named_and_none_that_is_in_force(recorded):
    texts = {offer["id"]: offer["text"] for offer in recorded("llama_lora").estimates["remedies"]}
    assert list(texts)[:3] == ["chunked-loss", "checkpointing", "smaller-batch"]
    assert texts["checkpointing"].endswith("gradient_checkpointing=True")
    assert texts["smaller-batch"].endswith("per_device_train_batch_size=2")
    assert "QLoRA" in texts["quantized-weights"]
    assert texts.keys().isdisjoint({"bfloat16-weights", "adapters", "fused-optimizer"})


@pytest.mark.parametrize(("job", "is_estimated"), [("llama_lora", True), ("resnet", False)])
def test_the_need_is_estimated_only_from_like_layers(recorded, tmp_path, job, is_estimated):
    need = remedies.need_of(MACHINE, tmp_path, recorded(job))
    assert need.is_estimated == is_estimated
    assert recorded(job).peak * (0.9 if is_estimated else 0) < need.size <= recorded(job).peak * 1.02
