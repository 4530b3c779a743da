"""The timeline is drawn, and answers the pointer and the keys."""

from collections import Counter

import pytest
from browsing import (
    TENSOR_COLOUR,
    drag,
    pixels_of,
    point_at,
    press,
    settle,
    share_at,
    sizes_in,
    span_of,
    zoom_at,
)
from playwright.sync_api import expect
from support import MIB, line_of, record_source

OTHER_CUDA_COLOUR = (0xCC, 0x79, 0xA7)


@pytest.fixture(scope="module")
def spiky(tmp_path_factory):
    """Steady at 66 MiB but for microseconds, with enough steps that the trace merges them."""
    source = """
        import time, torch

        weights = torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
        for step in range(4000):
            torch.empty(2 << 20, dtype=torch.uint8, device="cuda")
            if step == 2000:
                torch.empty(960 << 20, dtype=torch.uint8, device="cuda")  # spike
            time.sleep(0.0002)
    """
    return record_source(tmp_path_factory.mktemp("spiky"), source)


def chart_of(page):
    return page.locator(".chart").first


def inspected(page):
    return page.locator(".inspector h3")


def readings_at(chart, share):
    """Each name under the pointer, with its figure."""
    point_at(chart, share)
    rows = chart.locator(".tooltip .reading").all()
    return {row.locator("span").first.text_content(): row.locator("b").text_content() for row in rows}


def peak_seconds(recording):
    return recording.summary["devices"][0]["tensor"]["peak_seconds"]


def test_the_iterations_are_those_of_the_leaks_loop(open_report, leaky):
    loop = leaky.summary["findings"][0]["loop"]
    caption = open_report(leaky).locator(".chart .span").first
    expect(caption).to_contain_text(f"iterations of `{loop['source']}` (job.py:{loop['line']})")


def test_a_click_on_a_leak_shows_its_line_rising(open_report, leaky):
    (finding,) = leaky.summary["findings"]
    page = open_report(leaky)
    page.set_viewport_size({"width": 1280, "height": 500})
    page.locator(".finding h2").click()
    chart = chart_of(page)
    expect(chart.locator(".u-over")).to_be_in_viewport(ratio=1)
    expect(page.locator(".evidence")).to_contain_text(finding["headline"])
    expect(chart.locator(".legend .picked")).to_have_text(f"job.py:{finding['locations'][0]['line']}")
    pixels = pixels_of(chart, TENSOR_COLOUR["light"])
    low, middle, high = (min(y for x, y in pixels if x == column) for column in (300, 550, 800))
    assert low - middle == pytest.approx(middle - high, abs=6)
    assert low - high > 80
    assert sizes_in(inspected(page)) == [pytest.approx(finding["bytes"], rel=0.1)]
    press(page, "Time")
    assert 0 <= share_at(chart, finding["start_seconds"]) < share_at(chart, finding["end_seconds"]) <= 1


def test_clear_undoes_what_a_finding_chose(open_report, leaky):
    page = open_report(leaky)
    chart = chart_of(page)
    opening = chart.locator(".span").text_content(), inspected(page).text_content()
    page.locator(".finding h2").click()
    expect(chart.get_by_role("button", name="Zoom to the range")).to_be_visible()
    press(page, "Clear")
    assert (chart.locator(".span").text_content(), inspected(page).text_content()) == opening
    expect(chart.locator(".marker")).to_have_class("marker moment")
    expect(chart.locator(".legend .picked")).to_have_count(0)


def test_a_leak_rises_right_up_to_its_failure(open_report, leaky):
    page = open_report(leaky)
    chart = chart_of(page)
    press(page, "At the failure")
    marker, area = (chart.locator(part).bounding_box() for part in (".marker", ".u-over"))
    failure = (marker["x"] + marker["width"] / 2 - area["x"]) / area["width"]
    # Each of some 45 iterations has a fiftieth of the width, so this is one and a half before the failure.
    assert readings_at(chart, failure - 0.03)["Tensors"] == "392 MiB"
    assert readings_at(chart, failure)["Tensors"] == "400 MiB"


def test_other_libraries_are_drawn_with_what_they_held(open_report, tmp_path):
    source = """
        import driver, torch

        driver.start()
        driver.allocate(64 << 20)
        kept = [torch.empty(200 << 20, dtype=torch.uint8, device="cuda") for _ in range(8)]
    """
    chart = chart_of(open_report(record_source(tmp_path, source)))
    tallest = 0
    for axis in ("Iterations", "Time"):
        press(chart, axis)
        tallest = max(tallest, *Counter(x for x, _ in pixels_of(chart, OTHER_CUDA_COLOUR)).values())
    assert readings_at(chart, 0.9)["Other CUDA"] == "64.0 MiB"
    # The chart's 234 pixels stand for some 2.4 GiB.
    assert tallest < 12


def test_a_finding_about_a_failure_leads_to_that_moment(open_report, too_big):
    page = open_report(too_big)
    page.get_by_role("button", name="Show on the timeline").first.press("Enter")
    expect(chart_of(page).get_by_role("application")).to_be_focused()
    expect(inspected(page)).to_contain_text("failure 2")
    assert sizes_in(inspected(page)) == [too_big.summary["failures"][-1]["allocated_bytes"]]


@pytest.mark.parametrize("stacking", ["Layer", "Line"])
def test_a_spike_is_drawn_and_read_at_every_zoom(open_report, spiky, stacking):
    page = open_report(spiky)
    chart = chart_of(page)
    press(chart, stacking, "Time")
    name = "Tensors" if stacking == "Layer" else f"job.py:{line_of(spiky.folder.parent / 'job.py', 'spike')}"
    for _ in range(4):
        start, end = span_of(chart)
        at = share_at(chart, peak_seconds(spiky))
        assert len({y for _, y in pixels_of(chart, TENSOR_COLOUR["light"])}) > 100
        assert readings_at(chart, at)[name].endswith("1.00 GiB" if stacking == "Layer" else "960 MiB")
        zoom_at(chart, at, 6)
        assert span_of(chart)[1] - span_of(chart)[0] == pytest.approx((end - start) / 8, rel=0.05)


def test_a_spike_is_found_among_the_iterations_and_a_click_hits_it(open_report, spiky):
    page = open_report(spiky)
    chart = chart_of(page)
    press(page.locator(".inspector"), "At the end")
    canvas, area = (chart.locator(part).first.bounding_box() for part in ("canvas", ".u-over"))
    x, _ = min(pixels_of(chart, TENSOR_COLOUR["light"]), key=lambda pixel: pixel[1])
    point_at(chart, (canvas["x"] + x + 2 - area["x"]) / area["width"])
    place = chart.locator(".tooltip").inner_text().replace(",", "").split()
    assert (place[0], int(place[1])) == ("iteration", pytest.approx(2001, abs=100))
    page.mouse.down()
    page.mouse.up()
    assert sizes_in(inspected(page)) == [spiky.summary["devices"][0]["tensor"]["peak_bytes"]]


def test_a_loop_that_is_entered_from_three_lines_is_counted_through(open_report, tmp_path):
    source = """
        import driver

        def work():
            for _ in range(1000):
                driver.free(driver.allocate(driver.MIB))

        driver.start()
        work()
        work()
        work()
    """
    chart = chart_of(open_report(record_source(tmp_path, source)))
    # The loop's middle, since set-up has more room than the end.
    point_at(chart, 0.535)
    place = chart.locator(".tooltip").inner_text().replace(",", "").split()
    assert (place[0], int(place[1])) == ("iteration", pytest.approx(1500, abs=50))


def test_the_layers_add_up_to_nvidia_smis_figure(open_report, limited):
    (device,) = limited.summary["devices"]
    ends = [device[layer]["final_bytes"] / MIB for layer in ("tensor", "reserved", "process")]
    assert ends == [0, 768, 768 + 530]
    chart = chart_of(open_report(limited))
    chart.get_by_role("checkbox", name="Context and rest").check()
    if chart.get_by_role("button", name="Time").count():
        press(chart, "Time")
    press(chart, "Whole run")
    assert readings_at(chart, share_at(chart, limited.summary["processes"][0]["seconds"] - 0.5)) == {
        "Tensors": "0 B",
        "Cache": "768 MiB",
        "Context and rest": "530 MiB",
        "Together, at most": "1.27 GiB",
    }


def test_kinds_and_phases_are_read_at_the_peak(open_report, too_big):
    page = open_report(too_big)
    chart = chart_of(page)
    press(chart, "Kind", "Time", *["Zoom in"] * 12)
    readings = readings_at(chart, share_at(chart, peak_seconds(too_big)))
    kinds = too_big.summary["devices"][0]["kinds_at_peak"]
    for kind in ("parameters", "gradients"):
        assert readings[kind.capitalize()] == f"{kinds[kind] / MIB:.0f} MiB"
    expect(chart.locator(".tooltip .aside")).to_contain_text("training loop")
    assert pixels_of(chart.locator(".phase-lane"), (0xC5, 0xD0, 0xDE))


def labels_of(page):
    """Each label's height. They are on a canvas, so the chart is drawn again with its writing overheard."""
    settle(page)
    overhear = "CanvasRenderingContext2D.prototype.fillText = (text, x, y) => written[text] = y"
    page.evaluate(f"window.written = {{}}; {overhear}; 0")
    press(chart_of(page), "Line")
    settle(page)
    return page.evaluate("written")


def test_the_failure_the_limit_and_the_peak_are_marked(open_report, limited):
    marks = {
        "out of memory",
        "tensor peak 768 MiB",
        "↑ GPU's capacity 16.0 GiB",
        "limit for tensors and cache 819 MiB",
    }
    assert marks <= set(labels_of(open_report(limited)))


@pytest.mark.parametrize("width", [1280, 390])
def test_only_its_own_label_is_beside_the_line_of_a_limit(open_report, limited, width):
    page = open_report(limited)
    page.set_viewport_size({"width": width, "height": 800})
    labels = labels_of(page)
    # The line is the highest thing in the chart, which has a tenth more room above it.
    line = (chart_of(page).locator(".u-over").bounding_box()["height"]) / 11
    assert labels["↑ GPU's capacity 16.0 GiB"] < 0 < labels["limit for tensors and cache 819 MiB"] < line
    assert abs(labels["out of memory"] - line) > 7
    assert abs(labels["tensor peak 768 MiB"] - line) > 7


def test_the_buttons_and_the_pointer_zoom_and_pan(open_report, spiky):
    chart = chart_of(open_report(spiky))
    press(chart, "Time", "Zoom in", "Whole run")
    expect(chart.get_by_role("button", name="Whole run")).to_be_disabled()
    start, end = span_of(chart)

    def assert_shows(*shares):
        assert span_of(chart) == pytest.approx([start + (end - start) * one for one in shares], abs=end / 100)

    drag(chart, 0.25, 0.5)
    assert_shows(0, 1)
    press(chart, "Zoom to the range")
    assert_shows(0.25, 0.5)
    press(chart, "Later")
    assert_shows(0.375, 0.625)
    chart.page.keyboard.down("Shift")
    drag(chart, 0.25, 0.75)
    chart.page.keyboard.up("Shift")
    assert_shows(0.25, 0.5)
    press(chart, "Zoom out")
    assert_shows(0.125, 0.625)
    press(chart, "Whole run")
    assert span_of(chart) == (start, end)


def test_the_keys_read_zoom_and_choose(open_report, leaky):
    page = open_report(leaky)
    chart = chart_of(page)
    chart.get_by_role("checkbox").last.focus()
    for key in ("Tab", "ArrowRight", "+", "Enter"):
        page.keyboard.press(key)
    first, last = span_of(chart)
    (held,) = sizes_in(inspected(page))
    assert first < (held / MIB - 48) / 8 < last
    for _ in range(10):
        page.keyboard.press("Shift+ArrowRight")
    expect(chart.locator(".tooltip")).to_contain_text("Tensors")
    assert sizes_in(inspected(page)) == [pytest.approx((last - first) / 5 * 8 * MIB, abs=16 * MIB)]
    page.keyboard.press("0")
    expect(chart.locator(".span")).to_contain_text("set-up to the end")


def test_the_hosts_chart_zooms_with_the_gpus(open_report, spiky):
    page = open_report(spiky)
    gpu, host = chart_of(page), page.locator(".host .chart")
    press(gpu, "Zoom in")
    page.locator(".host summary").click()
    expect(host.locator(".legend")).to_have_text("Resident")
    spans = {gpu.locator(".span").text_content()}
    for move in (lambda: press(gpu, "Later"), lambda: press(gpu, "Time"), lambda: drag(host, 0.2, 0.4)):
        move()
        span = gpu.locator(".span").text_content()
        expect(host.locator(".span")).to_have_text(span)
        spans.add(span)
    assert len(spans) == 4


def test_the_chart_opens_on_the_work_and_not_on_the_idle_end(open_report, limited):
    chart = chart_of(open_report(limited))
    if chart.get_by_role("button", name="Time").count():
        press(chart, "Time")
    assert 0 < share_at(chart, peak_seconds(limited)) < 1
    opening = span_of(chart)
    press(chart, "Whole run")
    assert opening[1] < limited.summary["processes"][0]["seconds"] <= span_of(chart)[1]


def test_the_chart_follows_the_theme_and_the_window(open_report, leaky):
    page = open_report(leaky)
    chart = chart_of(page)
    zoom_at(chart, 0.5, 2)
    span = span_of(chart)
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 800, "height": 600})
    assert len(pixels_of(chart, TENSOR_COLOUR["dark"])) > 200
    assert not pixels_of(chart, TENSOR_COLOUR["light"])
    assert chart.locator("canvas").bounding_box()["width"] < 800
    assert page.evaluate("document.documentElement.scrollWidth") <= 800
    assert span_of(chart) == span
