"""The section of the peak shows what `summary --json` says of it, with a picture of its step."""

import pytest
from browsing import MARKUP, fact, pixels_of, press, rows_of, sizes_in
from playwright.sync_api import expect
from recordings import as_ranks, shared
from support import MIB, record_source, tool

KV_CACHE_COLOUR = {"light": (0x88, 0x22, 0x55), "dark": (0xA0, 0x3A, 0x6E)}

TRAINING = f"""
    import sys, torch

    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = torch.nn.Linear(1024, 1024, bias=False, device="cuda")

        def forward(self, rows):
            return self.linear(rows).relu()

    model = torch.nn.Sequential()
    for _ in range(8):
        model.append(Block())
    model.add_module("{MARKUP}", torch.nn.Linear(1024, 8192, bias=False, device="cuda"))
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(4):
        model(torch.empty(int(sys.argv[1]), 1024, device="cuda")).logsumexp(1).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
"""


@shared
def healthy(folder):
    return record_source(folder, TRAINING, "4096", gpus="1x4GiB")


@shared
def fails_at_once(folder):
    # PyTorch 2.16 would otherwise free a workspace between the peak and the failure.
    env = {"TORCH_CUBLAS_WORKSPACE_CACHE": "1"}
    return record_source(folder, TRAINING, "131072", gpus="1x4GiB", env=env, status=1)


@shared
def generating(folder):
    source = """
        import torch
        from transformers import GPT2Config, GPT2LMHeadModel

        with torch.device("cuda"):
            model = GPT2LMHeadModel(GPT2Config(vocab_size=512, n_embd=256, n_head=4, n_layer=8)).eval()
        prompts = torch.ones(64, 4, dtype=torch.long, device="cuda")
        model.generate(prompts, min_new_tokens=40, max_new_tokens=40, pad_token_id=0)
    """
    return record_source(folder, source)


def peak_of(recording):
    return recording.summary["devices"][0]["peak"]


def reading(section, name):
    (size,) = sizes_in(section.locator(".readings > div", has_text=name))
    return size


def test_a_healthy_jobs_peak_and_advice_are_on_the_first_screen(open_report, healthy):
    peak = peak_of(healthy)
    section = open_report(healthy).locator(".peak")
    expect(section.locator("h2")).to_contain_text(peak["moment_text"])
    assert sizes_in(section.locator("h2")) == [peak["bytes"]]
    expect(fact(section, "Activations")).to_have_text(peak["activations"]["text"])
    assert "estimate" in peak["batch_text"]
    expect(fact(section, "Largest batch")).to_have_text(peak["batch_text"])
    first, remedy = fact(section, "To lower it").locator("li").first, peak["remedies"][0]
    expect(first).to_have_text(f"{remedy['text']} ({remedy['effect_text']})")
    expect(first).to_be_in_viewport()


def test_groups_have_their_count_size_module_and_line_as_text(open_report, healthy):
    groups = peak_of(healthy)["tensors"]
    page = open_report(healthy)
    rows = rows_of(page, "Largest tensors at the peak")
    assert [sizes_in(row) for row in rows[:5]] == [[one["bytes"], one["bytes_each"]] for one in groups[:5]]
    row, group = next(pair for pair in zip(rows, groups, strict=False) if MARKUP in pair[1]["text"])
    expect(row).to_contain_text(f"{group['blocks']} × ")
    row.locator("summary").click()
    expect(fact(row, "Module")).to_have_text(group["module"])
    expect(fact(row, "Allocated by")).to_contain_text(f"job.py:{group['location']['line']}")
    expect(page.locator("img")).to_have_count(0)


def test_the_legend_reads_the_peak_or_follows_the_pointer_and_the_keys(open_report, healthy):
    page = open_report(healthy)
    section = page.locator(".peak")
    plot, moment = section.get_by_role("slider"), section.locator(".readings > div").first
    expect(plot.locator(".stage:not(:empty)")).to_have_text(["Forward", "Backward", "Optimizer"])
    assert reading(section, "At the peak") == pytest.approx(peak_of(healthy)["bytes"], abs=MIB)
    assert (reading(section, "Parameters"), reading(section, "Optimizer state")) == (64 * MIB, 128 * MIB)

    stage = plot.locator(".stage", has_text="Optimizer").bounding_box()
    page.mouse.move(stage["x"] + stage["width"] / 2, stage["y"] - 20)
    expect(moment).to_contain_text("In the optimizer's step")
    assert reading(section, "Gradients") == 64 * MIB
    page.mouse.move(0, 0)
    expect(moment).to_contain_text("At the peak")

    plot.press("Home")
    plot.press("PageDown")
    plot.press("ArrowLeft")
    expect(plot).to_have_attribute("aria-valuenow", "9")
    assert plot.get_attribute("aria-valuetext").startswith("In the forward pass")
    assert reading(section, "Gradients") == 0
    plot.press("Escape")
    expect(moment).to_contain_text("At the peak")


def test_the_picture_fits_a_phone(open_report, healthy, fails_at_once):
    for recording in (healthy, fails_at_once):
        page = open_report(recording)
        page.set_viewport_size({"width": 390, "height": 800})
        section = page.locator(".peak")
        assert section.evaluate("node => node.scrollWidth <= node.clientWidth")
        for stage in section.locator(".stage:not(:empty)").all():
            assert stage.evaluate("node => node.scrollWidth <= node.clientWidth + 2")


def test_after_a_failure_only_the_finding_gives_advice(open_report, fails_at_once):
    page = open_report(fails_at_once)
    expect(page.locator(".peak .summit")).to_have_text("Peak: out of memory")
    expect(page.get_by_text(peak_of(fails_at_once)["remedies"][0]["text"])).to_have_count(1)
    expect(fact(page.locator(".peak"), "Largest batch")).to_have_count(0)


def test_the_loop_that_built_the_model_is_no_axis(open_report, healthy, fails_at_once):
    expect(open_report(healthy).locator(".chart .span").first).to_contain_text("for _ in range(4)")
    page = open_report(fails_at_once)
    expect(page.locator(".chart .span").first).not_to_contain_text("iterations")
    expect(page.get_by_role("button", name="Iterations")).to_have_count(0)


def test_a_leaks_timeline_comes_first_and_a_job_with_no_model_has_no_picture(open_report, leaky):
    page = open_report(leaky)
    assert page.locator(".memory").bounding_box()["y"] < page.locator(".peak").bounding_box()["y"]
    expect(page.locator(".step")).to_have_count(0)
    assert sizes_in(rows_of(page, "Largest tensors at the peak")[0])[1] == 8 * MIB


@pytest.mark.parametrize("scheme", KV_CACHE_COLOUR)
def test_the_kv_cache_has_one_colour_in_both_pictures(open_report, generating, scheme):
    page, colour = open_report(generating), KV_CACHE_COLOUR[scheme]
    page.emulate_media(color_scheme=scheme)
    assert sizes_in(fact(page.locator(".peak"), "KV cache")) == [2 * 8 * 256 * 4]
    expect(page.locator(".step path").nth(1)).to_have_css("fill", f"rgb{colour}")
    press(page, "Kind")
    assert len(pixels_of(page.locator(".memory .chart").first, colour)) > 1000


def test_of_many_ranks_only_a_few_have_their_peak_in_detail(open_report, healthy, tmp_path):
    page = open_report(as_ranks(tmp_path / "ranks", [healthy] * 12))
    assert (tmp_path / "report.html").read_text().count('"stages":') == 8
    expect(page.locator(".step")).to_be_visible()
    page.get_by_role("combobox", name="Show").select_option("GPU 0 of rank 11")
    expect(page.locator(".peak h2")).to_contain_text("GPU 0 of rank 11")
    expect(page.locator(".peak")).to_contain_text("no room")
    expect(page.locator(".step")).to_have_count(0)


def test_no_source_leaves_out_the_lines_of_groups(healthy, tmp_path):
    lines = {group["location"]["source"] for group in peak_of(healthy)["tensors"]}
    assert "return self.linear(rows).relu()" in lines
    tool("report", "--no-source", "-o", tmp_path / "report.html", healthy.folder)
    page = (tmp_path / "report.html").read_text()
    assert [line for line in lines if line in page] == []
