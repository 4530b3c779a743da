"""The page adds up to nvidia-smi's figure, and tells of the driver's refusals."""

import pytest
from browsing import fact, point_at, rows_of, sizes_in
from playwright.sync_api import expect
from support import MIB, record_source


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """Is refused beside a neighbour. Some of its memory is managed, and no call shows some."""
    source = """
        import ctypes, os, subprocess, sys
        import driver
        from driver import MIB, cuda

        hog = "import driver; driver.start(); driver.allocate(2000 * 2**20); print(flush=True); input()"
        env = {**os.environ, "LD_PRELOAD": os.environ["LD_PRELOAD"].split(":", 1)[1]}
        neighbour = subprocess.Popen([sys.executable, "-c", hog], stdin=-1, stdout=-1, stderr=-3, env=env)
        neighbour.stdout.readline()
        print(neighbour.pid, flush=True)
        driver.start()
        driver.allocate(256 * MIB)
        cuda.cuMemAllocManaged(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(64 * MIB), 1)
        driver.allocate(1024 * MIB)
    """
    return record_source(tmp_path_factory.mktemp("crowded"), source, gpus="1x4GiB", status=1)


def amounts(parent, table):
    return [sizes_in(row)[0] for row in rows_of(parent, table)]


def test_the_sum_adds_up_and_leaves_out_what_is_not_in_it(open_report, crowded):
    section = open_report(crowded).locator(".figures")
    *parts, unexplained, total = amounts(section, "Sum at its highest")
    assert sorted(parts) == [256 * MIB, 530 * MIB]
    assert sum(parts) + unexplained == total == crowded.summary["devices"][0]["process"]["peak_bytes"]
    assert amounts(section, "Sum at its highest: outside it") == [64 * MIB, 2530 * MIB]
    expect(section.locator(".sum")).to_contain_text(f"pid {crowded.printed}")


def test_a_refusal_is_not_told_as_pytorchs(open_report, crowded):
    page = open_report(crowded)
    expect(page.locator(".finding h2")).to_contain_text("Crowded out on GPU 0")
    card = page.locator(".failure")
    expect(card.locator("h2")).to_contain_text("CUDA refused 1.00 GiB")
    expect(fact(card, "Call")).to_have_text("cuMemAlloc")
    expect(card.get_by_role("table", name="Sum at the failure", exact=True)).to_be_visible()
    expect(card).not_to_contain_text("PyTorch")
    expect(fact(card, "Requested by")).to_contain_text("driver.py")
    assert "libffi" not in page.locator("main").inner_text()


def test_a_band_can_be_turned_off(open_report, crowded):
    chart = open_report(crowded).locator(".chart")
    point_at(chart, 0.95)
    expect(chart.locator(".tooltip")).to_contain_text("Context and rest")
    chart.get_by_role("checkbox", name="Context and rest").uncheck()
    point_at(chart, 0.9)
    expect(chart.locator(".tooltip .reading")).to_contain_text(["CUDA allocations"])
    expect(chart.locator(".tooltip")).not_to_contain_text("Context")
