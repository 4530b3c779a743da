"""Small tensors have values on the simulator: the host's own where they are known, or else guesses."""

import random

import pytest
from on_simulator import PYTHON, on_simulator, simulate
from support import line_of, record_source, write_job


def programs(torch, draw):
    """Each takes a matrix of small integers, and gives one. Some work in place, or through views."""
    number = draw.randint(1, 5)
    return [
        lambda x: x * number + x.flip(0),
        lambda x: x.cumsum(1) % 7,
        lambda x: torch.where(x > number, x, -x),
        lambda x: x[x.sum(1) > x.sum(1).min() - 1],
        lambda x: torch.cat([x, x[:, :number]], 1)[:, 1:9],
        lambda x: x.t().contiguous(),
        lambda x: x.sort(dim=1, stable=True)[1],
        lambda x: x.masked_fill_(x % 2 == 0, number),
        lambda x: (x[1:].add_(1), x)[1],
        lambda x: (x.float() / 2).ceil().long(),
        lambda x: x.repeat_interleave(x[:, 0].abs() % 2 + 1, 0)[:9],
        lambda x: torch.nn.functional.one_hot(x.abs() % 3).sum(1),
        lambda x: torch.nn.functional.pad(x, (1, 0), value=len(x.unique())),
        lambda x: x + torch.bincount(x.flatten().abs() % 9).argmax(),
        lambda x: x + len(x.nonzero()) + x.masked_select(x > 1).sum() + len(x.unique_consecutive()),
        lambda x: x + len(x.unique(dim=0)) + x.unique(return_inverse=True, return_counts=True)[1],
        lambda x: 2 ** (x % 4) + torch.isin(x, number) + torch.bucketize(2.5, x[0].sort()[0]),
        lambda x: torch.empty_like(x).scatter_(1, x.sort(dim=1, stable=True)[1], x),
        lambda x: torch.zeros_like(x).scatter_(1, x.abs() % x.shape[1], number),
        lambda x: torch.arange(x.numel(), device=x.device).view(x.shape).triu() - x,
    ]


@on_simulator("1x2GiB")
def test_what_comes_from_the_host_is_computed_as_the_host_would():
    import torch

    for seed in range(150):
        draw = random.Random(seed)
        host = torch.randint(-3, 9, (5, 6), generator=torch.Generator().manual_seed(seed))
        device = host.cuda()
        with torch.inference_mode(seed % 3 == 0):
            for _ in range(6):
                program = draw.choice(programs(torch, draw))
                host, device = program(host), program(device)
                assert device.tolist() == host.tolist(), (seed, program.__code__.co_firstlineno)


@on_simulator("1x2GiB")
def test_guesses_let_a_job_do_all_its_work():
    import torch

    model = torch.nn.Linear(512, 8).cuda()
    scores = model(torch.randn(4096, 512, device="cuda"))
    loss = scores.mean()
    assert torch.isfinite(loss) and not loss.isnan() and 0 < loss.item() < 1
    assert not scores.repeat(1, 1024).isnan().any() and scores.repeat(1, 1024).isfinite().all()
    assert len(scores[scores[:, 0] > 0.9]) == (scores[:, 0] < 0.1).sum() == 4096
    assert scores[:4, 0].isnan().sum() == scores[:4, 0].isinf().sum() == 0
    assert len(scores[scores[:, 0] == 1]) == len(scores[scores[:, 0].long() != scores[:, 1].long()]) == 4096
    assert loss.item() == loss.item() > scores.mean().item()
    chosen = scores.topk(2)[1]
    assert torch.bincount(chosen.flatten()).tolist() == [1024] * 8
    assert [len(scores[(chosen == expert).any(1)]) for expert in range(8)] == [1024] * 8
    assert sorted(scores[0].argsort().tolist()) == list(range(8))
    lengths = scores[:3, 0].round().long()
    lengths[0] = 5
    assert lengths.tolist() == [5, 1, 1]

    optimizer, scaler = torch.optim.Adam(model.parameters()), torch.amp.GradScaler()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    assert optimizer.state


@on_simulator("1x2GiB")
def test_draws_follow_the_gpus_generator_and_leave_the_hosts_alone():
    import torch

    host_state, state = torch.get_rng_state(), torch.cuda.get_rng_state()
    first, second = (torch.randperm(50, device="cuda").tolist() for _ in range(2))
    assert sorted(first) == list(range(50)) and first != second
    torch.cuda.set_rng_state(state)
    assert torch.randperm(50, device="cuda").tolist() == first
    assert 400 < (torch.rand(1000, device="cuda") < 0.5).sum() < 600
    assert torch.equal(host_state, torch.get_rng_state())


@on_simulator("1x2GiB")
def test_generate_runs_to_its_greatest_length():
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=512, hidden_size=64, intermediate_size=64, num_hidden_layers=1, num_attention_heads=2
    )
    with torch.device("cuda"):
        model, prompt = LlamaForCausalLM(config).eval(), torch.full((3, 5), 7)
    for options in {}, {"do_sample": True, "top_p": 0.9, "top_k": 20}, {"num_beams": 4}:
        assert model.generate(prompt, max_new_tokens=20, **options).shape == (3, 25), options


SAME_WITH_VALUES = """
    import torch
    from torch._dynamo.utils import counters
    from torch.utils.checkpoint import checkpoint

    model = torch.nn.TransformerEncoderLayer(64, 2, batch_first=True).cuda()
    optimizer = torch.optim.AdamW(model.parameters())

    @torch.compile(backend="aot_eager")
    def loss_of(x):
        y = x * 2
        torch._dynamo.graph_break()
        return (y + torch.arange(64, device="cuda")).sum()

    for _ in range(3):
        with torch.autocast("cuda"):
            x = checkpoint(model, torch.randn(4, 16, 64, device="cuda"), use_reentrant=False)
        loss_of(model(x) + x).backward()
        optimizer.step()
        optimizer.zero_grad()
    figures = {name: value for name, value in torch.cuda.memory_stats().items() if "split" not in name}
    print(figures, counters["stats"], counters["frames"])
"""


def test_the_allocator_and_the_compiler_see_no_difference(tmp_path):
    job = write_job(tmp_path, SAME_WITH_VALUES)
    without, given = (simulate("1x2GiB", PYTHON, job, GPUMEMTRACE_SIM_VALUES=value) for value in "01")
    assert given.returncode == 0 and given.stdout == without.stdout, given.stderr


def test_only_a_guess_that_can_be_a_size_is_reported_with_its_line(tmp_path):
    source = """
        import torch

        labels = torch.tensor([1, -100, 3]).cuda()
        scores = torch.nn.Linear(8, 3).cuda()(torch.ones(8, device="cuda"))
        assert len(scores[labels != -100]) == 2 and labels.max().item() == 3
        if scores.sum().isfinite():
            print(scores.sum().item())
        kept = scores[scores > 0.9]  # mask
        torch.empty(scores.argmax().item(), device="cuda")  # item
        torch.unique(scores)  # library
    """
    run = record_source(tmp_path, source)
    fit = run.summary["fit"]
    inside = {
        guess["location"]["line"]: [one["package"] for one in guess["inside"]] for guess in fit["guesses"]
    }
    lines = [line_of(tmp_path / "job.py", name) for name in ("mask", "item", "library")]
    assert (fit["answer"], inside) == ("fits", dict(zip(lines, [[], [], ["torch"]])))
    assert f"job.py:{lines[0]} in <module>" in run.summary_text


def test_zeros_that_another_librarys_kernel_was_given_are_a_guess(tmp_path):
    source = """
        import torch

        keep = torch.zeros(100, dtype=torch.bool, device="cuda")
        assert len(keep.nonzero()) == 0
        torch.cuda.jiterator._create_jit_fn("template <class T> T same(T x) { return x; }")(keep)
        assert len(keep.nonzero()) == 100
    """
    assert len(record_source(tmp_path, source).summary["fit"]["guesses"]) == 1


@pytest.mark.parametrize(("skips", "answer"), [("not loss.isfinite()", "fits"), ("loss < 3", "unknown")])
def test_a_job_whose_optimizer_never_stepped_does_not_fit(tmp_path, skips, answer):
    source = f"""
        import torch

        model = torch.nn.Linear(512, 512).cuda()
        optimizer = torch.optim.Adam(model.parameters())
        for _ in range(3):
            loss = model(torch.ones(8, 512, device="cuda")).mean()
            if {skips}:
                continue
            loss.backward()
            optimizer.step()
    """
    assert record_source(tmp_path, source).summary["fit"]["answer"] == answer
