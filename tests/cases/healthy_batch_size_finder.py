"""Each early step takes twice the memory of the last, and then three of them run out of memory.

Nothing is wrong: the job doubles its batch until it fails, bisects, catches each error, and trains for
60 steps at a size that fits.
https://github.com/p-e-w/heretic/pull/362
"""

import time

import torch


def step(model, optimizer, rows):
    optimizer.zero_grad()
    model(torch.randn(rows, 64, device="cuda")).square().mean().backward()
    optimizer.step()


def fits(model, optimizer, rows):
    torch.cuda.empty_cache()
    try:
        step(model, optimizer, rows)
    except torch.cuda.OutOfMemoryError:
        time.sleep(0.3)  # Autograd's thread lets go of a failed backward pass only after the error is raised.
        return False
    return True


def largest_batch(model, optimizer):
    good = 64
    while fits(model, optimizer, 2 * good):
        good *= 2
    bad = 2 * good
    while bad - good > 1024:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if fits(model, optimizer, middle) else (good, middle)
    return good


def main():
    torch.cuda.set_per_process_memory_fraction(2**30 / torch.cuda.get_device_properties(0).total_memory)
    model = torch.nn.Sequential(torch.nn.Linear(64, 8192), torch.nn.GELU(), torch.nn.Linear(8192, 64)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    rows = largest_batch(model, optimizer) * 9 // 10
    torch.cuda.empty_cache()
    for _ in range(60):
        step(model, optimizer, rows)


try:
    main()
finally:
    print(
        f"allocated={torch.cuda.memory_allocated()} peak={torch.cuda.max_memory_allocated()}",
        f"reserved={torch.cuda.memory_reserved()}",
    )
