"""The timeline is drawn, and answers the pointer."""

import pytest
from browsing import TENSOR_COLOUR, drag, pixels_of, point_at, share_at, span_of
from playwright.sync_api import expect
from support import record_source


@pytest.fixture(scope="module")
def spiky(tmp_path_factory):
    """Steady at 66 MiB but for microseconds, with enough steps that the trace folds them."""
    source = """
        import time, torch

        weights = torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
        for step in range(4000):
            torch.empty(2 << 20, dtype=torch.uint8, device="cuda")
            if step == 2000:
                torch.empty(960 << 20, dtype=torch.uint8, device="cuda")
            time.sleep(0.0002)
    """
    return record_source(tmp_path_factory.mktemp("spiky"), source)


def height_of(pixels):
    """How many rows of pixels the curve passes through."""
    return len({y for _, y in pixels})


def test_a_leak_is_drawn_rising(open_report, leaky):
    chart = open_report(leaky).locator(".chart")
    chart.get_by_role("button", name="Zoom to the leak").click()
    pixels = pixels_of(chart, TENSOR_COLOUR["light"])
    # A walk for holders pauses the loop, so any one stretch may be flat.
    tops = [min(y for x, y in pixels if left <= x < left + 20) for left in (200, 550, 900)]
    assert tops[0] >= tops[1] >= tops[2]
    assert tops[0] > tops[2] + 20
    (finding,) = leaky.summary["findings"]
    assert 0 < share_at(chart, finding["start_seconds"]) < 0.2
    assert 0.8 < share_at(chart, finding["end_seconds"]) < 1


def test_a_spike_is_drawn_and_read_at_every_zoom(open_report, spiky):
    chart = open_report(spiky).locator(".chart")
    chart.get_by_role("checkbox", name="Process").uncheck()
    seconds = spiky.summary["devices"][0]["tensor"]["peak_seconds"]
    for _ in range(3):
        assert height_of(pixels_of(chart, TENSOR_COLOUR["light"])) > 150
        at = share_at(chart, seconds)
        point_at(chart, at)
        expect(chart.locator(".tooltip div", has_text="Tensors")).to_contain_text("1.00 GiB")
        drag(chart, at - 0.1, at + 0.1)


def test_the_pointer_reads_the_steady_level(open_report, spiky):
    chart = open_report(spiky).locator(".chart")
    expect(chart.locator(".tooltip")).to_be_hidden()
    point_at(chart, share_at(chart, spiky.summary["devices"][0]["tensor"]["peak_seconds"]) / 2)
    expect(chart.locator(".tooltip")).to_contain_text("Tensors 64.0 MiB")


def test_dragging_zooms_and_there_are_two_ways_back(open_report, spiky):
    chart = open_report(spiky).locator(".chart")
    reset = chart.get_by_role("button", name="Show the whole run")
    chart.locator(".u-over").dblclick()
    expect(reset).to_be_disabled()
    start, end = span_of(chart)
    length = end - start
    for go_back in (reset.click, chart.locator(".u-over").dblclick):
        drag(chart, 0.25, 0.5)
        assert span_of(chart) == pytest.approx((start + length / 4, start + length / 2), abs=length / 50)
        go_back()
        assert span_of(chart) == (start, end)


def test_the_chart_opens_on_the_work_and_not_on_the_idle_end(open_report, limited):
    chart = open_report(limited).locator(".chart")
    assert 0 < share_at(chart, limited.summary["devices"][0]["tensor"]["peak_seconds"]) < 1
    opening = span_of(chart)
    chart.get_by_role("button", name="Show the whole run").click()
    assert opening[1] < limited.summary["processes"][0]["seconds"] <= span_of(chart)[1]


def test_the_chart_follows_the_theme_and_the_window(open_report, leaky):
    page = open_report(leaky)
    chart = page.locator(".chart")
    drag(chart, 0.1, 0.6)
    span = span_of(chart)
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 800, "height": 600})
    assert len(pixels_of(chart, TENSOR_COLOUR["dark"])) > 200
    assert not pixels_of(chart, TENSOR_COLOUR["light"])
    assert chart.locator("canvas").bounding_box()["width"] < 800
    assert page.evaluate("document.documentElement.scrollWidth") <= 800
    assert span_of(chart) == span
