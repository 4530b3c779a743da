"""What an earlier part of a job left on the GPU is named when a later part fails."""

import pytest
from support import MIB, record_source

pytestmark = pytest.mark.gpu

# Each limit lies between the needs with and without what is left, whether or not workspaces are kept.
JOB = """
    import io, sys
    import torch

    def limit(mib):
        total = torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction(mib * 2**20 / total)

    def build(layers):
        model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048, bias=False) for _ in range(layers))).cuda()
        return model, torch.optim.Adam(model.parameters())

    def train(model, optimizer, teacher=None):
        for _ in range(10):
            batch = torch.randn(64, 2048, device="cuda")
            optimizer.zero_grad()
            model(batch).mean().backward()
            optimizer.step()
            if teacher:
                with torch.no_grad():
                    teacher(batch)

    def resume(layers=3):
        model, optimizer = build(layers)
        file = io.BytesIO()
        torch.save({"a": torch.empty(2**24), "b": torch.empty(2**24)}, file)
        file.seek(0)
        checkpoint = torch.load(file, map_location="cuda")
        limit(344)
        train(model, optimizer)

    def second_model(mib=480, distils=False):
        first, first_optimizer = build(3)
        train(first, first_optimizer)
        limit(mib)
        train(*build(4), teacher=first if distils else None)

    class Studio:
        def switch(self):
            self.model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048, False, "cuda") for _ in range(8)))

    def replaced_attribute():
        studio = Studio()
        limit(240)
        for _ in range(2):
            studio.switch()
            with torch.no_grad():
                for _ in range(6):
                    studio.model(torch.randn(64, 2048, device="cuda"))

    def frozen_gradients():
        model = build(8)[0]
        model(torch.randn(2048, 2048, device="cuda")).mean().backward()
        model.requires_grad_(False)
        torch.cuda.empty_cache()
        limit(312)
        model(torch.randn(2048, 2048, device="cuda"))

    def far_too_little():
        resume(7)

    def distil():
        second_model(4096, distils=True)

    globals()[sys.argv[1]]()
"""


@pytest.mark.parametrize(
    ("case", "mib", "variable"),
    [
        ("resume", 128, "checkpoint"),
        ("second_model", 192, "first"),
        ("replaced_attribute", 128, "studio.model"),
        ("frozen_gradients", 128, "model[*].weight.grad"),
    ],
)
def test_it_is_the_cause(tmp_path, case, mib, variable):
    (left,) = record_source(tmp_path, JOB, case, status=1).summary["findings"]
    assert (left["verdict"], left["explains_failure"], left["bytes"]) == ("retained", True, mib * MIB)
    assert f"{case}(): {variable}" in left["holders"][0]["path"]


def test_it_is_named_beside_the_need_if_the_job_would_fail_without_it_too(tmp_path):
    need, left = record_source(tmp_path, JOB, "far_too_little", status=1).summary["findings"]
    assert (need["verdict"], left["verdict"], left["bytes"]) == ("does-not-fit", "retained", 128 * MIB)
    assert any(
        remedy["saves_bytes"] == 128 * MIB and "RETAINED" in remedy["text"] for remedy in need["remedies"]
    )


def test_an_earlier_model_that_is_still_called_is_in_use(tmp_path):
    assert record_source(tmp_path, JOB, "distil").summary["findings"] == []
