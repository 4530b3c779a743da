"""holders(), and the labels under torch.compile, in one job with real PyTorch."""

import gpumemtrace
import pytest
from support import MIB, line_of, record_source

JOB = """
    import dataclasses, json
    import torch
    import gpumemtrace

    def answer():
        holders = gpumemtrace.holders()
        rows = [[h.name, h.bytes, h.path, [line.line for line in h.lines]] for h in holders]
        return {"rows": rows, "text": str(holders), "cached": holders.cached_bytes.get(0),
                "allocated": torch.cuda.memory_allocated(), "reserved": torch.cuda.memory_reserved()}

    answers = {"before": gpumemtrace.holders()}
    model = torch.nn.Linear(2048, 2048, bias=False, device="cuda")  # weights
    scheduler = torch.optim.lr_scheduler.StepLR(torch.optim.SGD(model.parameters(), lr=1), 1)
    del model
    answers["model deleted"] = answer()
    del scheduler
    answers["all deleted"] = answer()

    graphs = []

    @torch.compile(backend=lambda graph, inputs: graphs.append(graph) or graph, fullgraph=True)
    def compiled(x):
        with gpumemtrace.phase("inside"):
            y = x + 1
        gpumemtrace.mark("inside")
        gpumemtrace.step()
        return y * 2

    for _ in range(3):
        compiled(torch.ones(4, device="cuda"))
    print(json.dumps({**answers, "graphs": len(graphs)}))
"""


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return record_source(tmp_path_factory.mktemp("holders"), JOB)


def test_it_names_who_still_has_a_deleted_model(recording):
    answer = recording.printed["model deleted"]
    ((name, size, path, lines),) = answer["rows"]
    assert (name, size) == ("scheduler", 16 * MIB)
    assert size == answer["allocated"]
    assert path.startswith("scheduler.optimizer.param_groups")
    assert lines == [line_of(recording.folder.parent / "job.py", "weights")]
    assert "16.0 MiB" in answer["text"]


def test_asking_keeps_nothing_alive_and_the_cache_is_told_apart(recording):
    answer = recording.printed["all deleted"]
    assert recording.printed["before"] == answer["rows"] == []
    assert answer["allocated"] == 0
    assert answer["cached"] == answer["reserved"] > 0


def test_labels_do_not_split_a_compiled_graph(recording):
    assert recording.printed["graphs"] == 1


def test_unrecorded_it_warns_and_does_not_claim_that_nothing_is_held():
    with pytest.warns(RuntimeWarning, match="not being recorded"):
        assert "not being recorded" in str(gpumemtrace.holders())
