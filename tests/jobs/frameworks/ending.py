"""Ends a sharded job without PyTorch's abort at exit, which needs no recorder to happen.

These frameworks give each backward pass a Python callback. The autograd thread drops it after `backward()`
has returned, and aborts the process if the interpreter is ending by then. A plain pass has no callback, and
waits for the one before it.
"""

import torch


def leave_group():
    torch.ones(1, device="cuda", requires_grad=True).sum().backward()
    torch.distributed.destroy_process_group()
