"""The diff page says what `diff --json` says, and draws both runs in one chart."""

import json
import re

import pytest
from browsing import (
    MARKUP,
    OLD_RUN_COLOUR,
    TENSOR_COLOUR,
    drag,
    pixels_of,
    point_at,
    press,
    rows_of,
    sizes_in,
    span_of,
)
from playwright.sync_api import expect
from recordings import edited
from support import MIB, Recording, figures_in, line_of, record_source, tool


def test_a_regression_equals_the_json(open_diff, fixed, leaky):
    diff = json.loads(tool("diff", "--json", fixed.folder, leaky.folder, status=1).stdout)
    page = open_diff(fixed, leaky)
    expect(page.locator(".verdict h2")).to_contain_text("Regression")
    expect(page.locator(".verdict p")).to_have_text(diff["reasons"], ignore_case=True)
    expect(page.locator(".finding")).to_contain_text("New Leak on GPU 0")
    expect(page.locator(".failure")).to_contain_text(re.compile("New run.*GPU 0"))
    assert page.locator(".chart").bounding_box()["y"] < page.locator(".failure").bounding_box()["y"]
    expect(page.locator(".simulated")).to_contain_text("Both runs")
    peaks = [(peak["old_bytes"], peak["new_bytes"]) for peak in diff["peaks"]]
    assert [sizes_in(row) for row in rows_of(page, "Peaks")] == [[old, new, new - old] for old, new in peaks]
    sites = [(site["old_bytes_at_peak"], site["new_bytes_at_peak"]) for site in diff["sites"]]
    assert sites
    shown = [sizes_in(row) for row in rows_of(page, "Changed lines")]
    assert shown == [[new - old, old, new] for old, new in sites]


def test_a_run_that_died_before_the_leak_is_not_called_fixed(open_diff, leaky, tmp_path):
    page = open_diff(leaky, record_source(tmp_path, "import driver; driver.start(); typo", status=1))
    expect(page.locator(".verdict h2")).to_contain_text("Not known")
    expect(page.get_by_text(re.compile("New run.*status 1"))).to_be_in_viewport()
    expect(page.locator(".finding")).to_contain_text("Untested Leak on GPU 0")


def test_both_runs_are_drawn_in_each_layer(open_diff, fixed, leaky):
    page = open_diff(fixed, leaky)
    chart = page.locator(".chart")
    for layer, axis in {"Driver": "Iterations", "Reserved": "Time", "Tensors": "Iterations"}.items():
        press(page, layer, axis)
        expect(chart.get_by_role("img")).to_have_accessible_name(f"{layer} over {axis.lower()} in both runs")
        old_top = min(y for _, y in pixels_of(chart, OLD_RUN_COLOUR))
        new_top = min(y for _, y in pixels_of(chart, TENSOR_COLOUR["light"]))
        assert new_top < old_top - 100
    point_at(chart, 0.1)
    expect(chart.locator(".tooltip")).to_contain_text("Old run")
    expect(chart.locator(".tooltip")).to_contain_text("New run")


def test_the_keys_mark_a_range_and_zoom_to_it_as_the_help_says(open_diff, fixed, leaky):
    page = open_diff(fixed, leaky)
    chart = page.locator(".chart")
    drag(chart, 0.2, 0.9)
    start, end = span_of(chart)
    chart.get_by_role("application").focus()
    for _ in range(10):
        page.keyboard.press("Shift+ArrowRight")
    assert span_of(chart) == (start, end)
    expect(chart.locator(".marker")).to_be_visible()
    expect(chart.locator(".by-keys")).to_contain_text(re.compile("Shift ← →.*range.*Enter zooms"))
    page.keyboard.press("Enter")
    assert span_of(chart) == pytest.approx([start + (end - start) * share for share in (0.5, 0.7)], abs=3)
    expect(chart.locator(".marker")).to_be_hidden()


def test_a_zoom_outlasts_a_change_of_layer_or_axis(open_diff, fixed, leaky):
    page = open_diff(fixed, leaky)
    chart = page.locator(".chart")
    drag(chart, 0.2, 0.4)
    iterations = span_of(chart)
    press(page, "Reserved")
    assert span_of(chart) == iterations
    press(page, "Time")
    seconds = span_of(chart)
    press(page, "Tensors")
    assert span_of(chart) == seconds
    press(page, "Iterations")
    assert span_of(chart) == iterations


def test_a_fixed_leak_is_good_news(open_diff, fixed, leaky):
    page = open_diff(leaky, fixed)
    expect(page.locator(".card h2")).to_contain_text(["No regression", "Gone Leak on GPU 0"])
    expect(page.locator(".failure")).to_have_count(0)


def test_each_verdict_keeps_its_own_name(open_diff, leaky, too_big):
    titles = open_diff(leaky, too_big).locator(".finding h2")
    old, new = (run.summary["findings"][0]["headline"] for run in (leaky, too_big))
    expect(titles).to_have_text([f"New Does not fit on GPU 0: {new}", f"Gone Leak on GPU 0: {old}"])


def test_a_run_does_not_differ_from_itself(open_diff, fixed):
    page = open_diff(fixed, fixed)
    expect(page.locator(".card h2")).to_have_text("No regression")
    expect(page.get_by_text("Each line held the same.")).to_be_visible()


def test_a_faster_leak_in_a_shorter_run_under_other_settings(open_diff, tmp_path_factory):
    source = """
        import ctypes, driver
        driver.start()
        address, allocate = ctypes.byref(ctypes.c_uint64()), driver.cuda.cuMemAlloc_v2
        for step in range({}):
            status = allocate(address, ctypes.c_size_t({} << 20))
    """
    old = record_source(tmp_path_factory.mktemp("old"), source.format(30, 2))
    env = {"CUDA_MODULE_LOADING": MARKUP, "RANK": "3"}
    page = open_diff(old, record_source(tmp_path_factory.mktemp("new"), source.format(10, 3), env=env))
    expect(page.locator(".verdict")).to_contain_text(re.compile(r"new\D+10\D+old\D+30"))
    expect(page.locator(".comparison")).to_contain_text(re.compile(r"Old \+2\.00 MiB.*new \+3\.00 MiB"))
    (setting,) = rows_of(page, "Settings that changed")
    expect(setting.get_by_role("cell")).to_have_text(["CUDA_MODULE_LOADING", "not set", MARKUP])
    assert sizes_in(rows_of(page, "Peaks")[0]) == [60 * MIB, 30 * MIB, -30 * MIB, 10 * MIB]
    expect(page.get_by_role("table", name="Changed lines")).to_contain_text(
        re.compile(r"3 << 20.*was .*2 << 20")
    )
    # The old run had no rank, and is drawn all the same.
    expect(page.locator(".chart")).to_contain_text("Old run")


@pytest.fixture(scope="module")
def shorter_and_longer(tmp_path_factory):
    """Two runs that train for 60 and 100 steps, and evaluate from two places. Each is a child of one job."""
    source = """
        import json, os, torch

        def evaluate(model):
            for _ in range(10):
                with torch.no_grad():
                    model(torch.empty(64, 512, device="cuda"))

        def train(steps):
            model = torch.nn.Linear(512, 512, device="cuda")
            optimizer = torch.optim.SGD(model.parameters())
            evaluate(model)
            for step in range(steps):  # trains
                model(torch.empty(64, 512, device="cuda")).sum().backward()
                optimizer.step()
            evaluate(model)

        torch.optim.SGD([torch.nn.Parameter(torch.empty(1))])
        pids = []
        for steps in (60, 100):
            pids.append(os.fork())
            if pids[-1] == 0:
                train(steps)
                os._exit(0)
            os.wait()
        print(json.dumps(pids))
    """
    folder = tmp_path_factory.mktemp("lengths")
    job = record_source(folder, source)
    for pid in job.printed:
        (folder / str(pid)).mkdir()
        next(job.folder.glob(f"*.{pid}.db")).rename(folder / str(pid) / "trace.db")
    return [Recording(folder / str(pid), "", "") for pid in job.printed]


@pytest.mark.parametrize("old_has_loops", [True, False])
def test_counts_of_iterations_agree_wherever_they_appear(
    open_diff, shorter_and_longer, tmp_path, old_has_loops
):
    new, old = shorter_and_longer
    line = line_of(new.folder.parent / "job.py", "trains")
    loop = f"`for step in range(steps):  # trains` (job.py:{line})"
    if not old_has_loops:
        tables = ("loop_windows", "site_loops", "loop_marks", "loops")
        old = edited(tmp_path / "old", old, ";".join(f"DELETE FROM {table}" for table in tables))
        loop = f"the loop around job.py:{line + 1}"
    lengths = json.loads(tool("diff", "--json", old.folder, new.folder).stdout)["lengths"]
    assert (lengths["old_iterations"], lengths["new_iterations"]) == (100, 60)
    words = lengths["text"]
    assert loop in words and figures_in(words.replace(loop, "")) == ["60", "100"]
    assert words in tool("diff", old.folder, new.folder).stdout

    page = open_diff(old, new)
    expect(page.locator(".verdict")).to_contain_text(words, ignore_case=True)
    expect(page.locator(".chart .span")).to_contain_text(f"iterations of {loop}")
    data = json.loads(page.locator("#data").text_content())
    assert [data[run]["paces"][0]["numbers"][-1] for run in ("old", "new")] == [100, 60]


def test_a_page_without_source_does_not_quote_the_loop(shorter_and_longer, tmp_path):
    tool("diff", "--html", tmp_path / "diff.html", "--no-source", *(run.folder for run in shorter_and_longer))
    page = (tmp_path / "diff.html").read_text()
    assert "loop (job.py:" in page and "range(steps)" not in page
