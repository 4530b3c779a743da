"""Fine-tunes and scores a new classifier for each of twelve data sets, and runs out of memory on a late one.

The Accelerator keeps all that it has prepared, so each data set leaves its model and optimizer behind.
`--fixed` calls `free_memory` between them. In eval_leak.py the symptom is the same and `prepare` is innocent.
"""

import argparse

import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader, TensorDataset
from transformers import BertConfig, BertForSequenceClassification

VOCABULARY = 30522
DATA_SETS = 12
MEMORY_LIMIT = 1400 * 2**20  # so that it fails as quickly on any card

Loader = DataLoader[tuple[torch.Tensor, ...]]


def labelled_text(batches: int, batch_size: int) -> Loader:
    rows = batches * batch_size
    return DataLoader(
        TensorDataset(torch.randint(VOCABULARY, (rows, 128)), torch.randint(2, (rows,))), batch_size
    )


def fine_tune_and_score(accelerator: Accelerator, training: Loader, validation: Loader) -> int:
    model = BertForSequenceClassification(
        BertConfig(
            vocab_size=VOCABULARY,
            hidden_size=256,
            intermediate_size=1024,
            num_hidden_layers=4,
            num_attention_heads=4,
        )
    )
    model, optimizer, training, validation = accelerator.prepare(
        model, torch.optim.AdamW(model.parameters()), training, validation
    )
    for tokens, labels in training:
        accelerator.backward(model(tokens, labels=labels).loss)
        optimizer.step()
        optimizer.zero_grad()
    model.eval()
    with torch.no_grad():
        return sum(int((model(tokens).logits.argmax(-1) == labels).sum()) for tokens, labels in validation)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fixed", action="store_true", help="run the fixed job")
    fixed = parser.parse_args().fixed

    torch.cuda.set_per_process_memory_fraction(
        MEMORY_LIMIT / torch.cuda.get_device_properties(0).total_memory
    )
    accelerator = Accelerator()
    for number in range(DATA_SETS):
        fine_tune_and_score(accelerator, labelled_text(6, 8), labelled_text(4, 128))
        print(f"scored data set {number}")
        if fixed:
            accelerator.free_memory()


if __name__ == "__main__":
    main()
