"""The last line of every job's output."""

import json

import torch


def print_peaks() -> None:
    peaks = {"allocated": torch.cuda.max_memory_allocated(), "reserved": torch.cuda.max_memory_reserved()}
    print(json.dumps(peaks))
