"""Imports every module in the table of entry points, and prints the rows that are not watched as JSON.

Then it ends while a daemon thread is setting off inspections.
"""

import functools
import importlib
import json
import threading

import torch
from introspection import agent_module, is_watched

missed = []
for name, rows in agent_module("frameworks.entry_points").ENTRY_POINTS.items():
    module = importlib.import_module(name)
    for qualified_name, _, _ in rows:
        if not is_watched(functools.reduce(getattr, qualified_name.split("."), module)):
            missed.append(f"{name}.{qualified_name}")

kept = torch.ones(2**20, device="cuda")
inspector, has_begun = agent_module("watching").observer.inspector, threading.Event()


def task(deadline):
    has_begun.set()
    for _ in range(50_000):
        kept.detach()  # Gives up the GIL, and aborts if the interpreter has ended meanwhile.
    print(json.dumps(missed), flush=True)


threading.Thread(target=inspector.run, args=[agent_module("inspector").GROWTH, task], daemon=True).start()
assert has_begun.wait(60)
