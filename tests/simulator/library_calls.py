"""Prints PyTorch's peak for each call in the first column of a table, as a table of the same form.

library_peaks.tsv is what it printed on an H100, with torch 2.11.0+cu130.
"""

from __future__ import annotations

import sys
from pathlib import Path

import torch
from torch import nn


def recurrent(kind, dtype, sizes, length, batch, packed=False, train=True, **options):
    dtype = getattr(torch, dtype)
    model = getattr(nn, kind)(*sizes, device="cuda", dtype=dtype, **options).train(train)
    data = torch.zeros(length, batch, sizes[0], device="cuda", dtype=dtype)
    if packed:
        data = nn.utils.rnn.pack_padded_sequence(data, [length - length * i // batch for i in range(batch)])
    with torch.set_grad_enabled(train):
        output = model(data)[0]
    if train:
        (output.data if packed else output).sum().backward()


def ctc(length, batch, classes, labels, device):
    scores = torch.zeros(length, batch, classes, device="cuda", requires_grad=True)
    targets = torch.ones(batch * labels, dtype=torch.int32).to(device)
    lengths = [[length] * batch, [labels] * batch]
    if device == "cuda":
        lengths = [torch.tensor(each, dtype=torch.int32).cuda() for each in lengths]
    nn.functional.ctc_loss(scores.log_softmax(2), targets, *lengths).backward()


def linalg(name, dtype, *shape):
    matrix = torch.eye(*shape[-2:], device="cuda", dtype=getattr(torch, dtype)).expand(shape).contiguous()
    function = getattr(torch.linalg, name, None) or getattr(torch, name)
    function(*[matrix] * (2 if name.endswith(("solve", "lstsq")) else 1))


def take_what_is_kept():
    """cuBLAS has a workspace in each thread, and dropout has its random state."""
    weight = torch.ones(8, 8, device="cuda", requires_grad=True)
    (weight @ weight).sum().backward()
    recurrent("LSTM", "float32", (8, 8, 2), 2, 2, dropout=0.5)


def peak_of(call: str) -> int:
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    eval(call)
    return torch.cuda.max_memory_allocated() - before


if __name__ == "__main__":
    take_what_is_kept()
    for row in Path(sys.argv[1]).read_text().splitlines():
        call = row.split("\t")[0]
        print(call, peak_of(call), sep="\t", flush=True)
