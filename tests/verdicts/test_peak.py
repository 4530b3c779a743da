"""What the peak is said to be made of, and what would lower it."""

import re

import pytest
from support import MIB, PYTHON, line_of, lines_with, record, record_source, tool, write_job

LANGUAGE_MODEL = """
    import sys
    import torch
    from torch import nn

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.up, self.down = nn.Linear(256, 1024), nn.Linear(1024, 256)

        def forward(self, x):
            return x + self.down(self.up(x).relu())

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.head = nn.Embedding(8192, 256), nn.Linear(256, 8192)
            self.blocks = nn.ModuleList(Block() for _ in range(12))

        def forward(self, tokens):
            x = self.words(tokens)
            for block in self.blocks:
                x = block(x)
            return nn.functional.cross_entropy(self.head(x).flatten(0, 1), tokens.flatten())  # loss

    model = Model().cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(3):
        model(torch.randint(8192, (int(sys.argv[1]), 512), device="cuda")).backward()
        optimizer.step()
        optimizer.zero_grad()
"""


def peak_of(run):
    return run.summary["devices"][0]["peak"]


def offers(place):
    return {remedy["id"]: remedy for remedy in place["remedies"]}


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("healthy")
    write_job(folder, LANGUAGE_MODEL)
    return record(folder / "trace", PYTHON, "job.py", 8, gpus="1x4GiB", cwd=folder)


def test_the_largest_group_has_its_module_operations_and_size(healthy):
    peak = peak_of(healthy)
    assert (peak["stage"], peak["step"], peak["batch_size"]) == ("backward", 2, 8)
    logits = peak["tensors"][0]
    assert (logits["role"], logits["module"], logits["blocks"]) == ("logits", "Model.head", 3)
    assert logits["bytes_each"] == 8 * 512 * 8192 * 4
    assert logits["operations"] == ["cross_entropy", "NllLossBackward0", "LogSoftmaxBackward0"]
    assert logits["location"]["line"] == line_of(healthy.folder.parent / "job.py", "loss")
    # Each block keeps what ReLU gave, and its own result.
    assert peak["activations"]["layers"] == 12 * 8 * 512 * (1024 + 256) * 4
    assert peak["activations"]["head"] == pytest.approx(logits["bytes"], rel=0.001)


def test_the_answer_is_first_and_fits_a_screen(healthy):
    lines = healthy.stderr.strip().splitlines()
    assert lines[0].startswith("FITS") and len(lines) <= 24
    assert lines_with(healthy.stderr, "3 × 128 MiB", "logits", "float32", "cross_entropy")  # noqa: RUF001


def test_paths_are_relative_to_the_jobs_folder_wherever_it_is_read(healthy):
    assert re.search(r" job\.py:\d+ in forward", tool("summary", healthy.folder, cwd="/").stdout)


def test_the_largest_batch_fits_and_a_much_larger_one_is_told_what_it_needs(healthy, tmp_path):
    batch = peak_of(healthy)["largest_batch"]
    record_source(tmp_path, LANGUAGE_MODEL, batch, gpus="1x4GiB")
    (tmp_path / "more").mkdir()
    run = record_source(tmp_path / "more", LANGUAGE_MODEL, batch * 3 // 2, gpus="1x4GiB", status=1)
    (finding,) = run.summary["findings"]
    assert [(remedy["id"], remedy["enough"]) for remedy in finding["remedies"][:3]] == [
        ("chunked-loss", True),
        ("smaller-batch", True),
        ("checkpointing", True),
    ]
    assert peak_of(run)["largest_batch"] == pytest.approx(batch, abs=1)
    answer = run.stderr[run.stderr.index("FAILS") :]
    assert len(answer.splitlines()) <= 24


@pytest.mark.parametrize("reentrant", [None, False, True])
def test_backward_is_put_on_its_node_and_the_module_that_made_that(tmp_path, reentrant):
    source = f"""
        import torch
        from torch import nn
        from torch.utils.checkpoint import checkpoint

        class Pool(nn.Module):
            def forward(self, x):
                return x[:, :1].expand(-1, 2**16).amax(1, keepdim=True) * x

        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.first, self.pool, self.last = nn.Linear(64, 64), Pool(), nn.Linear(64, 64)

            def inner(self, x):
                return self.last(self.pool(x))

            def forward(self, x):
                x = self.first(x)
                if {reentrant} is None:
                    return self.inner(x)
                return checkpoint(self.inner, x, use_reentrant={reentrant})

        model = Model().cuda()
        for _ in range(3):
            model(torch.ones(512, 64, device="cuda")).sum().backward()
    """
    largest = peak_of(record_source(tmp_path, source))["tensors"][0]
    assert (largest["module"], largest["operation"]) == ("Model.pool", "AmaxBackward0")
    assert largest["bytes_each"] == 512 * 2**16 * 8  # its mask, as integers to be counted
    assert "amax" in largest["location"]["source"]


def test_copies_of_weights_do_not_shrink_with_the_batch(tmp_path):
    source = """
        import torch

        class Unrolled(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.cell, self.gate = torch.nn.Linear(2048, 2048), torch.nn.Tanh()

            def forward(self, x):
                for _ in range(40):
                    x = self.gate(self.cell(x))
                return x

        model = Unrolled().cuda()
        optimizer = torch.optim.SGD(model.parameters())
        for _ in range(3):
            with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
                model(torch.ones(8, 2048, device="cuda", requires_grad=True)).sum().backward()
            optimizer.step()
            optimizer.zero_grad()
    """
    peak = peak_of(record_source(tmp_path, source))
    assert peak["activations"]["weight_copies"] == pytest.approx(39 * 8 * MIB, abs=9 * MIB)
    assert peak["remedies"][0]["id"] == "autocast-cache"
    assert "smaller-batch" not in offers(peak)


def test_a_cache_of_keys_and_values_is_predicted_to_its_end(tmp_path):
    source = """
        import sys
        import torch
        from transformers import LlamaConfig, LlamaForCausalLM

        torch.cuda.set_per_process_memory_fraction(int(sys.argv[1]) / 16384)
        config = LlamaConfig(
            vocab_size=512, hidden_size=512, intermediate_size=512, num_hidden_layers=4, num_attention_heads=4
        )
        with torch.device("cuda"):
            model = LlamaForCausalLM(config).eval()
            model.generate(torch.ones(256, 8, dtype=torch.long), max_new_tokens=120)
    """
    whole = record_source(tmp_path, source, 16384)
    per_token = 4 * 2 * 512 * 4
    assert peak_of(whole)["kv_bytes_per_token"] == per_token
    kinds = whole.summary["devices"][0]["kinds_at_peak"]
    assert kinds["kv_cache"] == pytest.approx(256 * 128 * per_token, rel=0.15)

    (tmp_path / "short").mkdir()
    summary = record_source(tmp_path / "short", source, 384, status=1).summary
    assert summary["failures"][0]["shortfall_is"] == "estimated"
    assert summary["findings"][0]["figures"]["need_bytes"] == pytest.approx(peak_of(whole)["bytes"], rel=0.1)


def test_a_hand_written_cache_is_a_kind_too(tmp_path):
    source = """
        import torch

        class Decoder(torch.nn.Linear):
            def forward(self, x, past):
                new = super().forward(x).view(64, 4, 1, 64)
                return [(torch.cat([keys, new], 2), torch.cat([values, new], 2)) for keys, values in past]

        model = Decoder(256, 256).cuda()
        past = [tuple(torch.empty(64, 4, 0, 64, device="cuda") for _ in "kv") for _ in range(3)]
        with torch.no_grad():
            for _ in range(100):
                past = model(torch.ones(64, 256, device="cuda"), past)
    """
    run = record_source(tmp_path, source)
    assert peak_of(run)["kv_bytes_per_token"] == 3 * 2 * 256 * 4
    assert run.summary["devices"][0]["kinds_at_peak"]["kv_cache"] >= 199 * 64 * 3 * 2 * 256 * 4


def test_weights_are_parameters_though_the_model_is_never_called(tmp_path):
    source = """
        import torch

        model = torch.nn.Linear(2048, 2048, bias=False).to("cuda:1")
        model.to("cuda:0")
    """
    devices = record_source(tmp_path, source, gpus="2x2GiB").summary["devices"]
    assert [device["kinds_at_peak"]["parameters"] for device in devices] == [16 * MIB] * 2


def test_without_a_model_the_groups_are_lines(tmp_path):
    source = """
        import torch

        parts = [torch.empty(2**20, device="cuda") for _ in range(5)]  # parts
        torch.empty(2**18, device="cuda")
    """
    peak = peak_of(record_source(tmp_path, source))
    group = peak["tensors"][0]
    assert (group["blocks"], group["bytes_each"], group["module"]) == (5, 4 * MIB, None)
    assert group["location"]["line"] == line_of(tmp_path / "job.py", "parts")
    assert (peak["remedies"], peak["largest_batch"]) == ([], None)


def test_no_batch_is_given_where_the_sequence_may_come_first(tmp_path):
    source = """
        import torch

        model = torch.nn.TransformerEncoderLayer(256, 4).cuda()
        optimizer = torch.optim.SGD(model.parameters())
        for _ in range(3):
            model(torch.ones(512, 8, 256, device="cuda")).sum().backward()
            optimizer.step()
    """
    peak = peak_of(record_source(tmp_path, source))
    assert (peak["batch_size"], peak["largest_batch"]) == (None, None)


def test_beams_are_not_counted_as_the_batch(tmp_path):
    source = """
        import torch
        from transformers import LlamaConfig, LlamaForCausalLM

        config = LlamaConfig(
            vocab_size=512, hidden_size=512, intermediate_size=512, num_hidden_layers=2, num_attention_heads=4
        )
        with torch.device("cuda"):
            model = LlamaForCausalLM(config).eval()
            model.generate(torch.ones(16, 256, dtype=torch.long), max_new_tokens=4, num_beams=4)
    """
    assert peak_of(record_source(tmp_path, source))["batch_size"] == 16


def test_a_loss_over_pairs_grows_with_the_square_of_the_batch(tmp_path):
    source = """
        import sys
        import torch

        model = torch.nn.Linear(64, 64).cuda()
        optimizer = torch.optim.SGD(model.parameters())
        for _ in range(3):
            x = model(torch.ones(int(sys.argv[1]), 64, device="cuda"))
            torch.nn.functional.cross_entropy(x @ x.T, torch.arange(len(x), device="cuda")).backward()
            optimizer.step()
    """
    batch = peak_of(record_source(tmp_path, source, 4096, gpus="1x4GiB"))["largest_batch"]
    (tmp_path / "largest").mkdir()
    largest = record_source(tmp_path / "largest", source, batch, gpus="1x4GiB")
    assert peak_of(largest)["bytes"] > 2048 * MIB


@pytest.mark.parametrize(
    ("mode", "spare", "is_known"),
    [
        ("frozen", 340, False),
        ("no_grad", 340, False),
        ("training", 340, True),
        ("through", 340, False),
        ("through", 470, True),
    ],
)
def test_outputs_are_predicted_for_every_layer_only_if_a_graph_keeps_them(tmp_path, mode, spare, is_known):
    """With 340 MiB the second layer fails, so no output has yet been seen to be freed or kept."""
    source = """
        import sys, torch

        class Block(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.linear = torch.nn.Linear(1024, 1024, bias=False)
                self.norm = torch.nn.LayerNorm(1024)

            def forward(self, x):
                return x + self.linear(self.norm(x) if mode == "through" else x)

        mode, spare = sys.argv[1], int(sys.argv[2]) << 20
        model = torch.nn.Sequential(*(Block() for _ in range(12))).cuda()
        model.requires_grad_(mode in ("training", "no_grad"))
        batch = torch.randn(32768, 1024, device="cuda", requires_grad=mode == "through")
        total = torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + spare) / total)
        with torch.set_grad_enabled(mode != "no_grad"):
            model(batch)
        print(torch.cuda.max_memory_allocated())
    """
    (tmp_path / "fits").mkdir()
    needed = record_source(tmp_path / "fits", source, mode, "4096").printed
    summary = record_source(tmp_path, source, mode, str(spare), status=1).summary
    (finding,) = summary["findings"]
    need = finding["figures"]["need_bytes"]
    assert summary["fit"]["shortfall_is"] == ("estimated" if is_known else "at least")
    assert need == pytest.approx(needed, rel=0.05) or (mode == "through" and not is_known and need < needed)
