"""Checkpointing is judged by what one step keeps, whatever leaks beside it."""

from support import figures_in, record_source

JOB = """
    import torch
    from torch.utils.checkpoint import checkpoint

    layers = torch.nn.ModuleList(torch.nn.Linear(64, 64) for _ in range(12)).cuda()
    kept = []

    def whole_model(hidden):
        kept.append(torch.empty(1 << 20, device="cuda"))
        for layer in layers:
            hidden = layer(hidden).relu()
        return hidden

    class Model(torch.nn.Module):
        def forward(self, rows):
            return checkpoint(whole_model, rows, use_reentrant=False)

    model = Model()
    model.layers = layers
    for _ in range(100):
        model(torch.randn(1 << 14, 64, device="cuda")).sum().backward()
"""


def test_what_leaks_from_a_segment_is_not_brought_back_by_backward(tmp_path):
    findings = {finding["verdict"]: finding for finding in record_source(tmp_path, JOB).summary["findings"]}
    assert findings.keys() == {"leak", "ineffective"}
    # Each is 4 MiB: what this pass leaks, and the eleven activations that are left as backward peaks.
    assert figures_in(findings["ineffective"]["headline"]) == ["48.0 MiB"]
    assert "one segment" in findings["ineffective"]["headline"]
    assert [remedy["id"] for remedy in findings["ineffective"]["remedies"]] == ["checkpointing"]
