"""The pages can be read on a screen 390 pixels wide, and answer fingers."""

import pytest
from browsing import point_at, press, settle, span_of
from playwright.sync_api import expect
from support import PYTHON, record, write_job

WIDTH = 390

# How far the last letter of each element lies outside the page, or outside a box that clips it.
HIDDEN_PIXELS = """nodes => nodes.map(node => {
  const range = document.createRange();
  range.selectNodeContents(node);
  const {left, right} = range.getBoundingClientRect();
  let hidden = Math.max(-left, right - innerWidth, 0);
  for (let box = node; box; box = box.parentElement) {
    if (getComputedStyle(box).overflowX === "visible") continue;
    const edges = box.getBoundingClientRect();
    hidden = Math.max(hidden, edges.left - left, right - edges.right);
  }
  return Math.floor(hidden);
})"""


@pytest.fixture(scope="module")
def wordy(tmp_path_factory):
    """Has a long name, and lines that hold from a third down to a thirtieth of its memory."""
    sizes = (36, 20, 15, 10, 8, 6, 3)
    lines = (f"kept.append(torch.empty({size} << 20, dtype=torch.uint8, device=0))" for size in sizes)
    folder = tmp_path_factory.mktemp("wordy")
    name = "finetune_a_language_model_on_instructions_with_adapters.py"
    job = write_job(folder, "\n".join(["import torch", "kept = []", *lines]), name=name)
    return record(folder / "trace", PYTHON, job)


def narrowed(page):
    page.set_viewport_size({"width": WIDTH, "height": 800})
    settle(page)
    return page


def assert_in_view(locator):
    assert set(locator.evaluate_all(HIDDEN_PIXELS)) == {0}


def pinch(chart, *moves):
    """Each move has the two fingers' shares of the time axis. The second finger lands late."""
    area = chart.locator(".u-over")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    session = chart.page.context.new_cdp_session(chart.page)

    def touch(kind, *shares):
        points = [
            {"id": finger, "x": box["x"] + share * box["width"], "y": box["y"] + 100}
            for finger, share in enumerate(shares)
        ]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        settle(chart.page)

    touch("touchStart", moves[0][0] - 0.1)
    touch("touchMove", moves[0][0])
    touch("touchStart", *moves[0])
    for shares in moves[1:]:
        touch("touchMove", *shares)
    touch("touchEnd")
    session.detach()


def test_a_legend_keeps_its_line_numbers(open_report, wordy):
    page = narrowed(open_report(wordy))
    press(page, "Line")
    assert_in_view(page.locator(".legend bdi"))


@pytest.mark.parametrize("stacking", ["Layer", "Line"])
def test_a_tooltip_stays_whole(open_report, wordy, stacking):
    chart = narrowed(open_report(wordy)).locator(".chart").first
    press(chart, stacking)
    for share in (0.05, 0.45, 0.55, 0.95):
        point_at(chart, share)
        assert_in_view(chart.locator(".tooltip .reading :is(bdi, b)"))


def test_a_flame_cell_shows_a_word_or_nothing(open_report, wordy):
    flame = narrowed(open_report(wordy)).locator(".flame")
    widths = [name.bounding_box()["width"] for name in flame.locator("button bdi:visible").all()]
    # The first is "All".
    assert len(widths) > 2
    assert min(widths[1:]) > 55


def test_no_column_of_a_table_is_out_of_view(open_report, open_diff, fixed, leaky, too_big):
    for page in (open_diff(fixed, leaky), open_report(too_big)):
        assert_in_view(narrowed(page).locator(":is(th, td):visible:not(:empty)"))
        expect(page.get_by_role("columnheader", name="Allocated by").first).to_be_visible()


def test_two_fingers_zoom_and_pan_and_choose_nothing(open_report, leaky):
    page = narrowed(open_report(leaky))
    chart, inspected = page.locator(".chart").first, page.locator(".inspector h3").inner_text()
    press(chart, "Zoom in", *["Earlier"] * 2, "Zoom in")
    start, end = span_of(chart)
    length = end - start
    pinch(chart, (0.4, 0.6), (0.35, 0.65), (0.3, 0.7))
    assert span_of(chart) == pytest.approx((start + length / 4, end - length / 4), abs=1.5)
    pinch(chart, *((0.6 - step / 10, 0.9 - step / 10) for step in range(6)))
    assert span_of(chart) == pytest.approx((start + length / 2, end), abs=1.5)
    assert page.locator(".inspector h3").inner_text() == inspected
    expect(chart.locator(".marker:not(.moment)")).to_have_count(0)
