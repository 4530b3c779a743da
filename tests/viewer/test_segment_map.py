"""The map of PyTorch's segments shows why a request found no room."""

import json

import pytest
from browsing import MARKUP, rows_of, sizes_in
from playwright.sync_api import expect
from recordings import as_ranks
from support import MIB, record_source

SEGMENT = 20 * MIB


def bars_of(view):
    return view.locator(".segment-bars .segment-row")


def test_fragmentation_opens_on_the_map_whose_figures_equal_the_summary(open_report, uneven):
    (failure,), finding = uneven.summary["failures"], uneven.summary["findings"][0]
    page = open_report(uneven)
    view = page.locator(".segments")
    expect(view).to_contain_text("too small")
    assert view.bounding_box()["y"] < page.locator(".chart").bounding_box()["y"]
    reserved = failure["reserved_bytes"]
    free, unreserved = reserved - failure["allocated_bytes"], failure["limit_bytes"] - reserved
    figures = [failure["requested_bytes"], failure["largest_free_bytes"], free, unreserved]
    assert sizes_in(bars_of(view)) == figures
    expect(view).to_contain_text(f"{reserved // SEGMENT} segments")
    pins, model = rows_of(view, "Lines in the segments")
    assert sizes_in(pins) == [failure["lines"][0]["bytes"], finding["locations"][0]["bytes"]]
    assert sizes_in(model) == [SEGMENT, 0]
    expect(pins.locator("code")).to_contain_text(MARKUP)

    # The bars and the map have one scale.
    per_byte = view.locator("svg").bounding_box()["width"] / reserved
    widths = [bar.locator("> :last-child").bounding_box()["width"] for bar in bars_of(view).all()]
    assert widths == pytest.approx([size * per_byte for size in figures], abs=1)
    outlined = view.locator("path.marked").evaluate("path => path.getBoundingClientRect().width")
    assert outlined == pytest.approx(widths[1], abs=1)


def test_the_keys_visit_every_byte_and_the_pointer_reads_a_piece(open_report, uneven):
    (failure,) = uneven.summary["failures"]
    page = open_report(uneven)
    picture, hint = page.locator(".segment-map svg"), page.locator(".segment-map .hint-box")
    pieces = []
    picture.focus()
    for _ in range(1 + 2 * 32):  # the model, and each summary with the gap that its tile left
        page.keyboard.press("ArrowRight")
        pieces.append((sizes_in(hint)[0], "free" in hint.locator("b").inner_text()))
    assert sum(size for size, _ in pieces) == failure["reserved_bytes"]
    assert sum(size for size, is_free in pieces if not is_free) == failure["allocated_bytes"]
    page.keyboard.press("Escape")
    expect(hint).to_be_hidden()

    start = sum(size for size, _ in pieces[: pieces.index((SEGMENT, False))])
    share = (start + SEGMENT / 2) / failure["reserved_bytes"]
    picture.hover(position={"x": share * picture.bounding_box()["width"], "y": 10})
    expect(hint).to_contain_text("20.0 MiB in 1 block")
    expect(hint).to_contain_text(f"{MARKUP}.py")
    expect(page.locator("img")).to_have_count(0)


def test_a_full_gpu_is_not_called_fragmented(open_report, limited):
    (failure,) = limited.summary["failures"]
    page = open_report(limited)
    view = page.locator(".segments")
    expect(view).to_have_count(0)
    page.get_by_text("Map of PyTorch's memory").click()
    expect(view).to_contain_text("not enough")
    assert [sizes_in(row) for row in rows_of(view, "Lines in the segments")] == [[failure["allocated_bytes"]]]


def test_many_ranks_maps_are_coarser_and_keep_every_byte(open_report, tmp_path):
    source = """
        import torch

        kept = [torch.empty(1 << 12, dtype=torch.uint8, device="cuda") for _ in range(3000)][::2]
        torch.empty(1 << 40, dtype=torch.uint8, device="cuda")
    """
    run = record_source(tmp_path, source, status=1)
    page = open_report(as_ranks(tmp_path / "ranks", [run] * 8))
    maps = json.loads(page.locator("#data").text_content())["run"]["segment_maps"]
    runs = [number for segment in maps[-1]["segments"] for number in segment["blocks"]]
    assert len(runs) // 5 < sum(runs[3::5]) == 1500
    assert sum(runs[2::5]) == run.summary["failures"][0]["allocated_bytes"]

    # Beside a request of a terabyte, the segments can still be seen.
    page.get_by_text("Map of PyTorch's memory").first.click()
    picture = page.locator(".segment-map svg")
    assert picture.locator("path.free").bounding_box()["width"] > picture.bounding_box()["width"] / 3
