"""The report says what `summary --json` says, in words."""

import json
import re

import pytest
from browsing import HOSTILE, point_at, press, rows_of, sizes_in
from playwright.sync_api import expect
from recordings import edited
from support import MIB, NO_FAULT, line_of, record_source, tool


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """Three devices, pinned memory and many lines; then it is killed."""
    blocks = "\n".join(["kept.append(block(device=0))"] * 12)
    source = f"""
import os, signal, time, torch
from functools import partial

block = partial(torch.empty, 1 << 20, dtype=torch.uint8)
kept = [torch.empty(1152 << 20, dtype=torch.uint8, device=2), block(device=1), block(pin_memory=True)]
{blocks}
time.sleep(1)
os.kill(os.getpid(), signal.SIGKILL)
"""
    return record_source(tmp_path_factory.mktemp("busy"), source, gpus="3x4GiB", status=None)


def test_layers_equal_the_summary(open_report, leaky):
    (device,) = leaky.summary["devices"]
    layers = [device[name] for name in ("tensor", "reserved", "driver", "process")]
    rows = rows_of(open_report(leaky), "Layers")
    assert [sizes_in(row) for row in rows] == [[one["peak_bytes"], one["final_bytes"]] for one in layers]
    expect(rows[0].locator("td").nth(3)).to_have_text(str(device["tensor"]["allocations"]))


def test_a_healthy_run_says_so_and_that_it_was_simulated(open_report, fixed):
    page = open_report(fixed)
    expect(page.locator(".card")).to_contain_text(NO_FAULT)
    expect(page.locator(".clear.good")).to_have_count(1)
    assert sizes_in(page.locator(".card, .peak h2")) == [fixed.summary["devices"][0]["tensor"]["peak_bytes"]]
    expect(page.get_by_text("Simulated.", exact=True)).to_be_in_viewport()


def test_a_run_with_gaps_is_not_called_healthy(open_report, fixed, tmp_path):
    page = open_report(edited(tmp_path / "gaps", fixed, "UPDATE process SET dropped_events = 7"))
    expect(page.locator(".card.clear.plain h2")).to_contain_text("was recorded")


def test_each_device_and_pinned_memory_is_drawn_when_chosen(open_report, busy):
    page = open_report(busy)
    section = page.locator(".memory")
    press(section, "Line")
    peaks = {f"GPU {one['device']}": one["tensor"]["peak_bytes"] for one in busy.summary["devices"]}
    peaks["The host"] = busy.summary["processes"][0]["pinned"]["peak_bytes"]
    assert len(peaks) == 4
    for name, peak in peaks.items():
        press(page.locator(".picker"), name)
        expect(page.get_by_role("img", name="Memory over")).to_have_accessible_name(
            re.compile(f"{name}$", re.I)
        )
        expect(section.get_by_role("button", name="Line", exact=True)).to_have_attribute(
            "aria-pressed", "true"
        )
        assert sizes_in(rows_of(page, "Layers")[0])[0] == peak


def test_sizes_are_rounded_as_the_command_rounds_them(open_report, busy):
    # 1.125 GiB is a tie, which JavaScript and C++ break differently.
    expect(open_report(busy).locator(f'data[value="{1152 * MIB}"]').first).to_have_text("1.12 GiB")
    assert "1.12 GiB" in tool("summary", busy.folder).stdout


def test_a_long_table_opens_on_request(open_report, busy):
    page = open_report(busy)
    section = page.locator(".memory")
    press(page.locator(".picker"), "GPU 0")
    assert len(rows_of(section, "Live by line")) == 6
    press(section, "Show 6 more")
    shown = [sizes_in(row)[0] for row in rows_of(section, "Live by line")]
    assert shown == [line["bytes"] for line in busy.summary["devices"][0]["tensor"]["lines_at_peak"]]


def test_caveats_are_shown(open_report, busy):
    page = open_report(busy)
    notes = busy.summary["processes"][0]["notes"]
    assert notes
    for note in notes:
        expect(page.get_by_text(note)).to_be_in_viewport()


def test_processes_on_one_device_are_told_apart(open_report, leaky, fixed, tmp_path):
    at_once = "UPDATE process SET started_ns = 0"
    page = open_report(edited(tmp_path / "a", leaky, at_once), edited(tmp_path / "b", fixed, at_once))
    for recording in (leaky, fixed):
        (device,) = recording.summary["devices"]
        press(page.locator(".picker"), f"GPU 0 (pid {device['pid']})")
        assert sizes_in(rows_of(page, "Layers")[0])[0] == device["tensor"]["peak_bytes"]


def test_of_two_runs_the_newest_is_shown(open_report, leaky, fixed, tmp_path):
    page = open_report(edited(tmp_path / "old", leaky, "UPDATE process SET started_ns = 0"), fixed)
    expect(page.get_by_text(re.compile("2 runs.*newest"))).to_be_in_viewport()
    expect(page.locator(".card")).to_contain_text(NO_FAULT)


def test_markup_in_names_and_source_stays_text(open_report, open_diff, fixed, uneven):
    (job,) = uneven.folder.parent.glob("*.py")
    for page in (open_report(uneven), open_diff(fixed, uneven)):
        line = page.locator(".finding .frame", has_text=HOSTILE)
        expect(line.locator(".file")).to_have_text(f"{job.name}:{line_of(job, HOSTILE)}")
        expect(line.locator(".file")).to_have_attribute("title", str(job))
        expect(page.locator("img")).to_have_count(0)
        expect(page.locator("script")).to_have_count(2)


def test_every_label_stays_text_even_if_it_is_no_utf8(
    open_report, open_diff, fixed, leaky, too_big, tmp_path
):
    columns = (
        "process.host process.command devices.name frames.function frames.source phases.name holders.path"
    )
    updates = (column.split(".") for column in columns.split())
    sql = ";".join(f"UPDATE {table} SET {name} = {name} || CAST(? AS TEXT)" for table, name in updates)
    for name, recording in {"leaky": leaky, "too_big": too_big}.items():
        odd = edited(tmp_path / name, recording, sql, HOSTILE.encode() + b"\xff\x1b\n\xe2\x80\xa8")
        for page in (open_report(odd), open_diff(fixed, odd)):
            page.locator(".finding h2").first.click()
            page.locator("details").evaluate_all("all => all.forEach(one => one.open = true)")
            point_at(page.locator(".chart").first, 0.5)
            expect(page.locator(".finding").first).to_contain_text(HOSTILE)
            expect(page.locator("img")).to_have_count(0)
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_no_source_leaves_every_line_out(open_page, fixed, too_big, tmp_path):
    stored = [run.query("SELECT source FROM frames WHERE length(source) > 24") for run in (fixed, too_big)]
    lines = {json.dumps(line)[1:-1].replace("<", r"\u003c") for rows in stored for (line,) in rows}
    path = tmp_path / "page.html"
    for words in (["report", "-o", path], ["diff", "--html", path, fixed.folder]):
        tool(*words, too_big.folder, status=None)
        assert sum(line in path.read_text() for line in lines) > 4
        tool(*words, "--no-source", too_big.folder, status=None)
        text = path.read_text()
        assert [line for line in lines if line in text] == []
        line = line_of(too_big.folder.parent / "job.py", "fails")
        expect(open_page(path).locator(".finding").first).to_contain_text(f"job.py:{line}")


def test_the_file_forbids_the_network_and_keeps_its_licence(open_report, fixed):
    page = open_report(fixed)
    policy = page.locator('meta[http-equiv="Content-Security-Policy"]').get_attribute("content")
    assert policy.startswith("default-src 'none';")
    assert "unsafe" not in policy
    assert "Leon Sorokin" in page.content()


def test_a_damaged_page_says_so(open_page, fixed, tmp_path):
    path = tmp_path / "report.html"
    tool("report", "-o", path, fixed.folder)
    path.write_bytes(path.read_bytes().replace(b'"kind":"report"', b'"kind":'))
    expect(open_page(path).get_by_role("alert")).to_contain_text("cannot be read")


def test_a_file_that_was_cut_short_says_so(tabs, fixed, tmp_path):
    path = tmp_path / "report.html"
    tool("report", "-o", path, fixed.folder)
    whole = path.read_bytes()
    # A tab of its own, since the browser reports an error for a style that was cut.
    with tabs.browser.new_page(offline=True) as page:
        page.goto(path.as_uri())
        expect(page.get_by_role("alert")).to_have_count(0)
        for part in (b"<style>", b'<script id="data"', b"<script>"):
            path.write_bytes(whole[: whole.index(part) + 500])
            page.reload()
            expect(page.get_by_role("alert")).to_contain_text("incomplete")
            expect(page.get_by_role("alert")).to_have_css("opacity", "1")


def test_growth_without_a_verdict_is_no_all_clear(open_report, tmp_path):
    source = """
        import torch
        model, outputs = torch.nn.Linear(512, 4096).cuda().eval(), []
        for batch in range(4):
            outputs.append(model(torch.empty(2048, 512, device="cuda")))
    """
    run = record_source(tmp_path, source)
    (growth,) = run.summary["unclear_growth"]
    page = open_report(run)
    expect(page.locator(".growth")).to_contain_text(growth["headline"])
    expect(page.locator(".clear")).to_have_count(0)


def test_growth_that_is_no_fault_stands_beside_the_all_clear(open_report, tmp_path):
    source = """
        import collections, torch
        recent = collections.deque(maxlen=100)
        for batch in range(40):
            recent.append(torch.empty(8 << 20, dtype=torch.uint8, device="cuda"))
    """
    run = record_source(tmp_path, source)
    (growth,) = run.summary["unclear_growth"]
    assert growth["shape"] == "bounded"
    expect(open_report(run).locator(".card h2")).to_contain_text([NO_FAULT, growth["headline"]])
