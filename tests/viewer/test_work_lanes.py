"""Kernels and copies are drawn beneath the timeline, on its axis."""

import pytest
from browsing import MARKUP, drag, pixels_of, press, share_at
from playwright.sync_api import expect
from support import JOBS, PYTHON, record

WORK = [PYTHON, JOBS / "gpu_work.py", 50]
WORK_COLOUR = (0x5A, 0x63, 0x70)


@pytest.fixture(scope="module")
def working(tmp_path_factory):
    return record(tmp_path_factory.mktemp("working"), *WORK, flags=["--kernels"])


def first_seconds(run, kind):
    return run.query("SELECT min(start_ns) / 1e9 FROM cupti_windows WHERE kind = ? AND count", kind)[0][0]


def point_in(lane, share):
    canvas = lane.locator("canvas")
    canvas.hover(position={"x": share * canvas.bounding_box()["width"], "y": 5})


def test_work_is_drawn_at_its_time_and_read_by_the_pointer(open_report, working):
    chart = open_report(working).locator(".chart")
    expect(chart.locator(".lane")).to_have_text(["Kernels", "To GPU", "To host"])
    kernels, _, to_host = chart.locator(".lane").all()
    point_in(kernels, share_at(chart, first_seconds(working, "kernel")))
    expect(chart.locator(".tooltip")).to_contain_text(MARKUP)

    for _ in range(2):
        at = share_at(chart, first_seconds(working, "to-host"))
        columns = {x for x, _ in pixels_of(to_host, WORK_COLOUR)}
        assert min(columns) == pytest.approx(at * chart.locator(".u-over").bounding_box()["width"], abs=3)
        point_in(to_host, at)
        expect(chart.locator(".tooltip")).to_contain_text("1 copy to the host, 1.00 KiB")
        drag(chart, at - 0.1, (at + 1) / 2)
        press(chart, "Zoom to the range")
    assert not pixels_of(kernels, WORK_COLOUR)


def test_the_page_says_why_there_are_no_kernels(open_report, tmp_path):
    page = open_report(record(tmp_path / "off", *WORK, flags=["--kernels"], env={"GPUMEMTRACE_CUPTI": "0"}))
    expect(page.locator(".notice", has_text="kernels and copies were not recorded")).to_have_count(1)
    expect(page.locator(".lane")).to_have_count(0)
