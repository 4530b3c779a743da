"""For jobs under test: PyTorch's own count of what the trace should hold."""

import json

import torch


def print_figures(device=0):
    stats = torch.cuda.memory_stats(device)
    figures = {
        "allocations": stats["allocation.all.allocated"],
        "frees": stats["allocation.all.freed"],
        "peak_bytes": stats["allocated_bytes.all.peak"],
        "final_bytes": stats["allocated_bytes.all.current"],
    }
    reserved = {
        "peak_bytes": stats["reserved_bytes.all.peak"],
        "final_bytes": stats["reserved_bytes.all.current"],
    }
    print(json.dumps({"tensor": figures, "reserved": reserved}), flush=True)
