"""Trains and evaluates a bfloat16 model with Accelerate, and runs out of memory in its first `save_state`.

Saving widens every weight to float32 on the GPU, which takes twice the model's size again. Old versions of
Accelerate did that themselves; here a hook does. `--fixed` widens them on the CPU.
"""

import argparse
import functools
import tempfile

import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader, TensorDataset
from transformers import AutoModelForCausalLM, LlamaConfig

VOCABULARY = 8192
MEMORY_LIMIT = 640 * 2**20  # so that it fails as quickly on any card

Loader = DataLoader[tuple[torch.Tensor, ...]]
Weights = dict[str, torch.Tensor]


def random_text(batches: int) -> Loader:
    return DataLoader(TensorDataset(torch.randint(VOCABULARY, (batches, 64))), batch_size=1)


def save_in_float32(device: str, models: list[torch.nn.Module], states: list[Weights], folder: str) -> None:
    for state in states:
        state.update({name: weight.to(device, torch.float32) for name, weight in state.items()})


def train(
    accelerator: Accelerator, model: torch.nn.Module, optimizer: torch.optim.Optimizer, loader: Loader
) -> None:
    for (tokens,) in loader:
        optimizer.zero_grad()
        accelerator.backward(model(tokens, labels=tokens).loss)
        optimizer.step()


@torch.no_grad()
def evaluate(model: torch.nn.Module, loader: Loader) -> float:
    return sum(float(model(tokens, labels=tokens).loss) for (tokens,) in loader) / len(loader)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fixed", action="store_true", help="run the fixed job")
    fixed = parser.parse_args().fixed

    torch.cuda.set_per_process_memory_fraction(
        MEMORY_LIMIT / torch.cuda.get_device_properties(0).total_memory
    )
    accelerator = Accelerator()
    accelerator.register_save_state_pre_hook(functools.partial(save_in_float32, "cpu" if fixed else "cuda"))
    config = LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=1024,
        intermediate_size=2048,
        num_hidden_layers=4,
        num_attention_heads=8,
    )
    with accelerator.device:
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model, optimizer, training, validation = accelerator.prepare(
        model, torch.optim.AdamW(model.parameters(), fused=True), random_text(20), random_text(5)
    )
    for epoch in range(2):
        train(accelerator, model.train(), optimizer, training)
        evaluate(model.eval(), validation)
        with tempfile.TemporaryDirectory() as folder:
            accelerator.save_state(folder)
        print(f"saved epoch {epoch}")


if __name__ == "__main__":
    main()
