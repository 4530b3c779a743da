"""Trains LoRA adapters on an 8-bit model with Trainer, to the end, and runs out of memory in `save_model`.

To pick out the adapters, saving asks for the whole `state_dict()`. Each 8-bit layer answers with a copy of
its weight in the usual layout, as bitsandbytes once did. `--fixed` hands over the adapters itself.
"""

import argparse
import tempfile
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedModel, Trainer, TrainingArguments

VOCABULARY = 4096
MEMORY_LIMIT = 512 * 2**20  # so that it fails as quickly on any card


class Linear8bit(torch.nn.Module):
    """Stands in for a quantised layer, which keeps its weight in the layout that its kernel wants."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.packed = torch.nn.Buffer(layer.weight.new_empty(layer.weight.T.shape, dtype=torch.int8))

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        return hidden @ self.packed.to(hidden.dtype) / 127

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        destination[f"{prefix}weight"] = self.packed.T.contiguous()


def load_in_8bit() -> PreTrainedModel:
    """Only sizes matter here, so the weights are left uninitialised."""
    config = LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=1024,
        intermediate_size=6144,
        num_hidden_layers=12,
        num_attention_heads=8,
    )
    with torch.device("meta"):
        model: PreTrainedModel = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    for name, layer in list(model.named_modules()):
        if isinstance(layer, torch.nn.Linear) and not name.endswith(("q_proj", "v_proj", "lm_head")):
            model.set_submodule(name, Linear8bit(layer))
    return model.to_empty(device="cuda")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fixed", action="store_true", help="run the fixed job")
    fixed = parser.parse_args().fixed

    torch.cuda.set_per_process_memory_fraction(
        MEMORY_LIMIT / torch.cuda.get_device_properties(0).total_memory
    )
    model = get_peft_model(
        load_in_8bit(), LoraConfig(task_type="CAUSAL_LM", target_modules=["q_proj", "v_proj"])
    )
    text = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(VOCABULARY, (16, 64))]
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            per_device_train_batch_size=1,
            num_train_epochs=1,
            gradient_checkpointing=True,
            save_strategy="no",
            disable_tqdm=True,
        )
        trainer = Trainer(model, arguments, train_dataset=text)
        trainer.train()
        if fixed:
            adapters = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
            model.save_pretrained(folder, state_dict=adapters, save_embedding_layers=False)
        else:
            trainer.save_model()
    print("saved the adapters")


if __name__ == "__main__":
    main()
