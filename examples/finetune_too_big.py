"""Fine-tunes all of a GPT-J at batch size 1, with gradient checkpointing, and runs out of memory at once.

The weights and their gradients fit. AdamW's state is twice the weights again and does not, so no batch is
small enough. `--fixed` trains only the last three blocks. The model is GPT-J-6B at a 24th of its size.
"""

import argparse

import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader, TensorDataset
from transformers import GPTJConfig, GPTJForCausalLM

VOCABULARY = 50400
MEMORY_LIMIT = 3 * 2**30  # so that it fails as quickly on any card


def load(device: torch.device, fixed: bool) -> torch.nn.Module:
    with device:
        model = GPTJForCausalLM(GPTJConfig(vocab_size=VOCABULARY, n_embd=1024, n_layer=12, use_cache=False))
    model.gradient_checkpointing_enable()
    if fixed:
        model.requires_grad_(False)
        model.transformer.h[-3:].requires_grad_(True)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fixed", action="store_true", help="run the fixed job")
    fixed = parser.parse_args().fixed

    torch.cuda.set_per_process_memory_fraction(
        MEMORY_LIMIT / torch.cuda.get_device_properties(0).total_memory
    )
    accelerator = Accelerator()
    model = load(accelerator.device, fixed)
    text = DataLoader(TensorDataset(torch.randint(VOCABULARY, (12, 256))), batch_size=1)
    model, optimizer, text = accelerator.prepare(model, torch.optim.AdamW(model.parameters(), lr=1e-5), text)
    for (tokens,) in text:
        accelerator.backward(model(tokens, labels=tokens).loss)
        optimizer.step()
        optimizer.zero_grad()
    print(f"trained on {len(text)} batches")


if __name__ == "__main__":
    main()
