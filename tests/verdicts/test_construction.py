"""Building a model looks like growth. That costs no walk through the heap, and hides no holder."""

import pytest
from support import record_source

JOB = """
    import json, sys, torch

    listings = []
    sys.addaudithook(lambda event, _: event == "gc.get_objects" and listings.append(event))
    nearby, json.far = [], []
    keep_near, keep_far = lambda tensor: nearby.append(tensor), lambda tensor: json.far.append(tensor)

    class Net(torch.nn.Module):
        def __init__(self, count, keep=None):
            super().__init__()
            layers = [torch.nn.Linear(512, 512, device="cuda") for _ in range(count)]
            self.layers = torch.nn.Sequential(*layers)
            for _ in range(count if keep else 0):
                keep(torch.empty(2048, 1024, device="cuda"))

        def forward(self, inputs):
            return self.layers(inputs)

    exec(sys.argv[1])
    print(len(listings))
"""


def largest_holder(run):
    growth = [*run.summary["findings"], *run.summary["unclear_growth"]]
    return max(growth, key=lambda finding: finding["bytes"])["holders"][0]["path"]


def test_a_model_that_is_built_and_used_needs_no_list_of_all_objects(tmp_path):
    work = "model = Net(64)\nfor _ in range(8): model(torch.ones(512, device='cuda')).sum().backward()"
    assert record_source(tmp_path, JOB, work).printed == 0


@pytest.mark.parametrize(
    ("work", "path"),
    [
        ("model = Net(64)", "model.layers[*].weight"),
        ("Net(64, keep_near); import os; os._exit(0)", "nearby[*]"),
        ("Net(64, keep_far)", "json.far[*]"),
        ("for _ in range(64): Net(1, keep_far)\nimport os; os._exit(0)", "json.far[*]"),
    ],
)
def test_what_piles_up_in_constructors_gets_its_holder(tmp_path, work, path):
    assert largest_holder(record_source(tmp_path, JOB, work)) == path
