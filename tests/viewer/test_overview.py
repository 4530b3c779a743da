"""Among many GPUs the odd one stands out, and leads to its detail."""

import re

import pytest
from browsing import sizes_in
from playwright.sync_api import expect
from recordings import as_ranks, edited
from support import tool


def peaks_of(recording):
    return [device["tensor"]["peak_bytes"] for device in recording.summary["devices"]]


def test_six_gpus_share_a_scale_and_one_stands_out(open_report, uneven):
    page = open_report(uneven)
    overview, peaks = page.locator(".overview"), peaks_of(uneven)
    tiles = overview.locator(".tile")
    assert sizes_in(tiles) == peaks
    expect(overview.locator(".tile.odd")).to_contain_text(["GPU 4"])
    trouble, peak = overview.get_by_role("listitem").all()
    expect(trouble).to_have_text(re.compile(r"^Fragmentation, out of memory\D+GPU 4\D*$"))
    assert sizes_in(peak) == [peaks[4], peaks[0]]
    heights = tiles.locator(".level").evaluate_all("paths => paths.map(path => path.getBBox().height)")
    assert heights == pytest.approx([100 * peak / peaks[4] for peak in peaks], abs=0.1)

    tiles.nth(2).press("Enter")
    expect(page.locator(".memory h2")).to_contain_text("GPU 2")
    expect(page.locator(".chart")).to_be_in_viewport()
    assert sizes_in(page.locator(".inspector h3")) == [peaks[2]]


def test_one_leaking_rank_of_many_comes_first(open_report, leaky, fixed, tmp_path):
    job = as_ranks(tmp_path / "ranks", [leaky if rank == 13 else fixed for rank in range(24)])
    page = open_report(job)
    overview = page.locator(".overview")
    expect(overview.get_by_role("listitem").first).to_have_text(
        re.compile(r"^Leak, out of memory\D+GPU 0\D+rank 13\D*$")
    )
    expect(overview.locator(".tile").first).to_contain_text("Rank 13")
    bars = overview.locator(".strip button")
    assert bars.evaluate_all("bars => bars.map(bar => bar.matches('.odd'))") == [
        rank == 13 for rank in range(24)
    ]
    bars.first.focus()
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".memory h2")).to_contain_text("GPU 0 of rank 2")
    overview.get_by_role("button", name="Show 16 more").click()
    assert sorted(sizes_in(overview.locator(".tile"))) == sorted(peaks_of(job))


def ranks_with_peaks(folder, recording, peaks):
    sql = "UPDATE layers SET peak_bytes = ? WHERE layer = 'tensor'"
    ranks = [edited(folder / str(rank), recording, sql, peak) for rank, peak in enumerate(peaks)]
    return as_ranks(folder / "ranks", ranks)


def test_the_page_and_the_terminal_name_the_same_ranks(open_report, fixed, tmp_path):
    job = ranks_with_peaks(tmp_path, fixed, [gib << 30 for gib in (10, 10, 10, 10, 12, 20)])
    assert [odd["rank"] for odd in job.summary["job"]["peaks"]["odd_ranks"]] == [5, 4]
    assert re.findall(r"rank (\d) differs", tool("summary", job.folder).stdout) == ["5", "4"]
    overview = open_report(job).locator(".overview")
    expect(overview.locator(".tile.odd")).to_contain_text(["Rank 4", "Rank 5"])
    expect(overview.get_by_role("listitem")).to_contain_text([re.compile("rank 5.*rank 4.*tensors")])


def test_ranks_that_are_alike_have_no_odd_one(open_report, fixed, tmp_path):
    overview = open_report(as_ranks(tmp_path / "ranks", [fixed] * 3)).locator(".overview")
    expect(overview.get_by_role("listitem")).to_contain_text([re.compile("3 .*alike")])
    expect(overview.locator(".odd")).to_have_count(0)


def test_a_fault_on_most_ranks_does_not_hide_the_rare_one(open_report, leaky, limited, tmp_path):
    overview = open_report(as_ranks(tmp_path / "ranks", [leaky, leaky, limited, leaky])).locator(".overview")
    expect(overview.locator(".tile.odd")).to_have_count(1)
    expect(overview.locator(".tile.odd")).to_contain_text("Rank 2")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_overview_the_map_and_the_inspector_fit_a_narrow_window(open_report, uneven, scheme):
    page = open_report(uneven)
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 600, "height": 700})
    for part in (".tiles", ".segment-map", ".flame"):
        box = page.locator(part).bounding_box()
        assert box["width"] > 500
        assert box["x"] + box["width"] <= 600
    paint = "(node, name) => getComputedStyle(node)[name]"
    free, used = (
        page.locator(f".segment-map .{name}").first.evaluate(paint, "fill") for name in ("free", "used")
    )
    assert len({free, used, page.locator(".failure").evaluate(paint, "backgroundColor")}) == 3


def test_a_missing_rank_is_no_all_clear(open_report, open_diff, fixed, tmp_path):
    job = as_ranks(tmp_path / "ranks", [fixed, None, fixed])
    for page in (open_report(job), open_diff(fixed, job)):
        expect(page.locator(".notice", has_text=re.compile("no readable.*rank 1"))).to_be_in_viewport()
        expect(page.locator(".card.good")).to_have_count(0)


def test_the_rank_that_failed_is_named(open_report, fixed, limited, tmp_path):
    job = as_ranks(tmp_path / "ranks", [fixed, limited])
    (attempt,) = job.summary["job"]["failed_attempts"]
    expect(open_report(job).locator(".notice", has_text=attempt["text"])).to_be_in_viewport()
