"""A leak's unit, its grouping and its remedy follow from the evidence."""

import pytest
from support import MIB, alarms, record_source, tool

JOB = """
    import gc, sys
    import torch

    def batch():
        return torch.randn(512, 512, device="cuda")

    def called_twice_a_step():
        cell, optimizer, kept = torch.nn.Linear(512, 512).cuda(), torch.optim.SGD(model.parameters()), []
        for _ in range(30):
            for _ in range(2):
                kept.append(cell(batch()).detach())
            model(batch()).sum().backward()
            optimizer.step()

    def kept_by_exceptions():
        def serve():
            request = batch()
            with torch.no_grad():
                answer = model(request)
            raise ValueError

        errors = []
        for _ in range(40):
            try:
                serve()
            except ValueError as error:
                errors.append(error)

    def gradients_with_a_graph():
        for _ in range(30):
            model(batch()).square().sum().backward(create_graph=True)

    def output_on_its_context():
        class Exponential(torch.autograd.Function):
            @staticmethod
            def forward(context, value):
                context.result = value.exp()
                return context.result

            @staticmethod
            def backward(context, gradient):
                return gradient * context.result

        gc.disable()
        for _ in range(30):
            Exponential.apply(model(batch())).sum().backward()

    def data_set_before_a_short_run():
        data = [batch() / 255 for _ in range(1000)]
        for inputs in data[:20]:
            model(inputs).sum().backward()

    model = torch.nn.Linear(512, 512).cuda()
    globals()[sys.argv[1]]()
"""


@pytest.mark.parametrize(
    ("case", "rate", "words"),
    [
        ("called_twice_a_step", 2, "after 30 steps"),
        ("kept_by_exceptions", 2, "traceback.clear_frames"),
        ("gradients_with_a_graph", None, "set .grad to None"),
        ("output_on_its_context", 1, "a cycle through"),
    ],
)
def test_one_finding_in_the_jobs_terms(tmp_path, case, rate, words):
    run = record_source(tmp_path, JOB, case)
    (finding,) = run.summary["findings"]
    assert rate is None or finding["bytes_per_iteration"] == pytest.approx(rate * MIB, rel=0.05)
    assert words in tool("summary", "--brief", run.folder).stdout


def test_a_data_set_put_on_the_gpu_is_no_leak_though_training_is_short(tmp_path):
    assert alarms(record_source(tmp_path, JOB, "data_set_before_a_short_run").summary) == []


def test_a_block_on_its_way_to_the_list_is_no_second_holder(tmp_path):
    source = """
        import torch
        kept = []
        def keep():
            kept.append(torch.empty(8 << 20, device="cuda"))
        for _ in range(30):
            keep()
    """
    (finding,) = record_source(tmp_path, source).summary["findings"]
    assert [holder["path"] for holder in finding["holders"]] == ["kept[*]"]
