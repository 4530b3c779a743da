"""Llama 3's output layer with its loss, gradients left to accumulate: lm_head.py torch|liger TOKENS."""

import sys

import torch
from peaks import print_peaks

kind, tokens = sys.argv[1], int(sys.argv[2])
width, vocabulary = 4096, 128256

with torch.device("cuda"):
    # The source keeps a head for each of the two kinds on the GPU, whichever it measures.
    head, unused = (torch.nn.Linear(width, vocabulary, bias=False, dtype=torch.bfloat16) for _ in range(2))
    hidden = torch.randn(tokens, width, dtype=torch.bfloat16, requires_grad=True)
    labels = torch.randint(vocabulary, (tokens,))

for _ in range(3):  # the source takes the median of ten passes, which is any but the first
    torch.cuda.reset_peak_memory_stats()
    if kind == "liger":
        from liger_kernel.ops.fused_linear_cross_entropy import LigerFusedLinearCrossEntropyFunction

        LigerFusedLinearCrossEntropyFunction.apply(hidden, head.weight, labels).backward()
    else:
        torch.nn.functional.cross_entropy(head(hidden), labels).backward()  # type: ignore[no-untyped-call]
print_peaks()
