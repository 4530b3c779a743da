"""Which lines of a real PyTorch job are said to keep growing, and which are not."""

import pytest
from support import MIB, line_of, record_source

# One process runs every case in turn, because importing PyTorch takes longer than they do.
JOB = """
    import collections, random
    import torch

    def block(mib):
        return torch.empty(int(mib * 2**18), device="cuda")

    def work(rows=64):
        return model(torch.randn(rows, 512, device="cuda"))

    def leak_under_noise():
        kept, sizes = [], random.Random(1)
        for _ in range(300):
            work(sizes.randrange(16, 4096))
            kept.append(torch.empty(2**13, device="cuda"))  # leak_under_noise

    def graph_kept_by_a_sum():
        total = 0
        for _ in range(20):
            total = total + model(torch.randn(512, 512, device="cuda")).sum()  # graph_kept_by_a_sum

    def concatenation():
        total = block(0)
        for _ in range(40):
            total = torch.cat([total, torch.empty(2**17, device="cuda")])  # concatenation

    def bounded_buffer():
        recent = collections.deque(maxlen=30)
        for _ in range(100):
            work()
            recent.append(block(1))

    def cleared_each_epoch():
        for _ in range(3):
            kept = []
            for _ in range(30):
                work()
                kept.append(block(1))

    def buffers_made_at_the_start():
        keys, values = [], []
        for _ in range(32):
            keys.append(block(1))
            values.append(block(1))
        for _ in range(50):
            work()

    def inputs_sorted_by_length():
        for rows in range(256, 4096, 128):
            batch = torch.randn(rows, 512, device="cuda")
            with torch.no_grad():
                model(batch)

    def list_of_losses():
        return [work().sum().detach() for _ in range(200)]

    def one_step_of_a_deep_model():
        deep = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(48))).cuda()
        deep(torch.randn(512, 1024, device="cuda")).sum().backward()
        torch.optim.Adam(deep.parameters()).step()

    def bare_loop():
        kept = []
        for _ in range(25):
            kept.append(torch.empty(2**19, device="cuda"))  # bare_loop

    model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.GELU(), torch.nn.Linear(512, 4)).cuda()
    leak_under_noise()
    graph_kept_by_a_sum()
    concatenation()
    bounded_buffer()
    cleared_each_epoch()
    buffers_made_at_the_start()
    inputs_sorted_by_length()
    list_of_losses()
    one_step_of_a_deep_model()
    bare_loop()
"""
RATES = {
    "leak_under_noise": MIB / 32,
    "graph_kept_by_a_sum": 3 * MIB,
    "concatenation": MIB / 2,
    "bare_loop": 2 * MIB,
}


def test_growing_lines(tmp_path):
    findings = record_source(tmp_path, JOB).summary["findings"]
    found = sorted((finding["locations"][0]["line"], finding["bytes_per_iteration"]) for finding in findings)
    assert found == [
        (line_of(tmp_path / "job.py", name), pytest.approx(rate, rel=0.1)) for name, rate in RATES.items()
    ]
