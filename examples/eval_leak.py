"""Trains a small language model with Accelerate, and runs out of memory while it evaluates.

It calls `prepare` for each data set, which looks guilty and is not. The few scores kept from each batch are a
view of the logits, so each keeps the whole batch's logits alive. `--fixed` copies them to the CPU.
"""

import argparse

import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader, TensorDataset
from transformers import GPT2Config, GPT2LMHeadModel

VOCABULARY = 8192
MEMORY_LIMIT = 2 * 2**30  # so that it fails as quickly on any card

Loader = DataLoader[tuple[torch.Tensor, ...]]


def random_text(batches: int) -> Loader:
    return DataLoader(TensorDataset(torch.randint(VOCABULARY, (batches * 8, 128))), batch_size=8)


def train(
    accelerator: Accelerator, model: torch.nn.Module, optimizer: torch.optim.Optimizer, loader: Loader
) -> None:
    for (tokens,) in loader:
        accelerator.backward(model(tokens, labels=tokens).loss)
        optimizer.step()
        optimizer.zero_grad()


@torch.no_grad()
def evaluate(model: torch.nn.Module, loader: Loader, fixed: bool) -> list[torch.Tensor]:
    scores = []
    for (tokens,) in loader:
        logits = model(tokens).logits
        answers = logits[:, -1, :4]
        scores.append(answers.cpu() if fixed else answers)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fixed", action="store_true", help="run the fixed job")
    fixed = parser.parse_args().fixed

    torch.cuda.set_per_process_memory_fraction(
        MEMORY_LIMIT / torch.cuda.get_device_properties(0).total_memory
    )
    accelerator = Accelerator()
    model = GPT2LMHeadModel(
        GPT2Config(vocab_size=VOCABULARY, n_embd=256, n_layer=2, n_head=4, bos_token_id=0, eos_token_id=0)
    )
    model, optimizer, training = accelerator.prepare(
        model, torch.optim.AdamW(model.parameters()), random_text(20)
    )
    train(accelerator, model, optimizer, training)
    scores = []
    for _ in range(4):
        model, validation = accelerator.prepare(model, random_text(25))
        scores += evaluate(model.eval(), validation, fixed)
    print(f"scored {len(scores)} batches")


if __name__ == "__main__":
    main()
