"""A moment shows what was live, and a range what grew, as a flame graph and a table."""

import re

import pytest
from browsing import MARKUP, drag, point_at, press, rows_of, sizes_in
from playwright.sync_api import expect
from support import MIB, line_of, tool


def inspector_of(page):
    return page.locator(".inspector")


def listed(inspector, table="Live by line"):
    """Each row's line number, bytes and blocks."""
    rows = []
    for row in rows_of(inspector, table):
        place, blocks = row.locator(".file").first.inner_text(), row.locator("td").nth(2).inner_text()
        rows.append((int(place.rpartition(":")[2]), sizes_in(row)[0], int(blocks.replace("−", "-"))))
    return rows


def figures_of(lines):
    return [(line["location"]["line"], line["bytes"], line["blocks"]) for line in lines]


def cell(inspector, name):
    return inspector.locator(".flame").get_by_role("button", name=name)


def test_the_peak_the_failure_and_the_end_equal_the_summary(open_report, too_big):
    tensors = too_big.summary["devices"][0]["tensor"]
    survived, fatal = too_big.summary["failures"]
    inspector = inspector_of(open_report(too_big))
    for name, lines, total in [
        ("At failure 1", survived["lines"], survived["allocated_bytes"]),
        ("At failure 2", fatal["lines"], fatal["allocated_bytes"]),
        ("At the end", tensors["lines_at_end"], tensors["final_bytes"]),
        ("At the peak", tensors["lines_at_peak"], tensors["peak_bytes"]),
    ]:
        inspector.get_by_role("button", name=name).click()
        assert sizes_in(inspector.locator("h3")) == sizes_in(cell(inspector, "All, ")) == [total]
        assert sorted(listed(inspector)) == sorted(figures_of(lines))
    inspector.get_by_role("button", name="All CUDA memory").click()
    assert sizes_in(inspector.locator("h3")) == [too_big.summary["devices"][0]["driver"]["peak_bytes"]]


def test_live_tensors_are_not_called_cache(open_report, leaky):
    page = open_report(leaky)
    press(page, "Line (all CUDA)")
    expect(page.locator(".legend")).to_have_text("PyTorch's tensors and cache")
    row = rows_of(inspector_of(page), "Live by line")[0]
    expect(row).to_contain_text("PyTorch's tensors and cache")
    assert sizes_in(row) == [leaky.summary["devices"][0]["reserved"]["peak_bytes"]]


def test_a_click_shows_a_moment_and_a_drag_what_grew(open_report, leaky):
    page = open_report(leaky)
    chart, inspector = page.locator(".chart"), inspector_of(page)
    leak = line_of(leaky.folder.parent / "job.py", "leaks")
    blocks = []
    for share in (0.35, 0.7):
        point_at(chart, share)
        page.mouse.down()
        page.mouse.up()
        (line, held, count), (_, weights, _) = listed(inspector)
        assert (line, held, weights) == (leak, count * 8 * MIB, 48 * MIB)
        assert sizes_in(inspector.locator("h3")) == [held + weights]
        # Each turn of the loop adds one block.
        iteration = re.search(r"\(iteration (\d+)", inspector.locator("h3").inner_text())
        assert int(iteration[1]) == pytest.approx(count, abs=1)
        blocks.append(count)
    assert blocks[0] + 10 < blocks[1]

    drag(chart, 0.35, 0.7)
    ((line, grown, count),) = listed(inspector, "Change by line")
    assert (line, grown) == (leak, count * 8 * MIB)
    assert count == pytest.approx(blocks[1] - blocks[0], abs=2)
    before, after = sizes_in(inspector.locator(".inspector-caption p"))
    assert (
        sizes_in(inspector.locator("h3")) == sizes_in(cell(inspector, "Grew")) == [after - before] == [grown]
    )
    expect(inspector).to_contain_text("fullest moment")


def test_a_moment_that_is_not_stored_says_which_stands_for_it(open_report, fixed):
    page = open_report(fixed)
    chart, inspector = page.locator(".chart"), inspector_of(page)
    page.get_by_role("button", name="Time", exact=True).click()
    note = inspector.locator(".inspector-caption p")
    expect(note).to_be_empty()
    point_at(chart, 0.5)
    for _ in range(10):  # until a pixel is far shorter than the job's pauses
        page.keyboard.down("Control")
        page.mouse.wheel(0, -100)
        page.keyboard.up("Control")
    notes = []
    for share in (0.31, 0.47, 0.59, 0.73):
        point_at(chart, share)
        page.mouse.down()
        page.mouse.up()
        notes.append(note.inner_text())
    assert any(re.match(r"You picked .*fullest moment", text) for text in notes)


def test_a_range_sets_what_grew_beside_what_shrank(open_report, uneven):
    page = open_report(uneven)
    inspector = inspector_of(page)
    drag(page.locator(".chart"), 0.5, 0.999)
    (_, grown, summaries), (_, shrunk, tiles) = listed(inspector, "Change by line")
    assert (grown, shrunk) == (summaries * 5 * MIB // 4, tiles * 35 * MIB // 4)
    assert tiles < 0 < summaries
    assert sizes_in(cell(inspector, "Net change")) == sizes_in(inspector.locator("h3")) == [grown + shrunk]
    assert sizes_in(cell(inspector, "Shrank")) == [shrunk]
    cell(inspector, "Grew").click()
    assert [row[1] for row in listed(inspector, "Change by line")] == [grown]


def test_the_table_sorts_by_each_column(open_report, too_big):
    inspector = inspector_of(open_report(too_big))
    inspector.get_by_role("button", name="At failure 2").click()
    rows = listed(inspector)
    assert len(rows) > 2
    for name, column, order in [
        ("Held", 1, "ascending"),
        ("Blocks", 2, "descending"),
        ("Allocated by", 0, "ascending"),
        ("Allocated by", 0, "descending"),
    ]:
        inspector.get_by_role("button", name=name).press("Enter")
        expect(inspector.get_by_role("columnheader", name=name)).to_have_attribute("aria-sort", order)
        expect(inspector.get_by_role("button", name=name)).to_be_focused()
        shown = [row[column] for row in listed(inspector)]
        assert shown == sorted((row[column] for row in rows), reverse=order == "descending")


def test_a_search_finds_folded_frames_and_says_what_matched(open_report, too_big):
    step = line_of(too_big.folder.parent / "job.py", "fails")
    wanted = [row for row in figures_of(too_big.summary["failures"][-1]["lines"]) if row[0] == step]
    inspector = inspector_of(open_report(too_big))
    inspector.get_by_role("button", name="At failure 2").click()
    search, status = inspector.get_by_role("searchbox"), inspector.locator(".narrowing")
    everything = listed(inspector)
    search.fill("OPTIM/OPTIMIZER.PY")
    assert listed(inspector) == wanted
    assert sizes_in(status) == [wanted[0][1]]
    expect(inspector.locator(".match")).to_contain_text("torch/optim/optimizer.py")
    expect(cell(inspector, "optimizer.step()")).to_have_class(re.compile("lit"))
    expect(cell(inspector, "backward()")).not_to_have_class(re.compile("lit"))
    search.fill(f"(.* {MARKUP}")
    expect(status).to_contain_text(f"No line with “(.* {MARKUP}”")
    search.clear()
    assert listed(inspector) == everything


def test_library_frames_fold_away(open_report, too_big):
    inspector = inspector_of(open_report(too_big))
    inspector.get_by_role("button", name="At failure 2").click()
    wrappers, rows = cell(inspector, ", optimizer.py:"), listed(inspector)
    expect(wrappers).to_have_count(0)
    expect(cell(inspector, "_init_group, adam.py").first).to_be_visible()
    inspector.get_by_label("Show library frames").check()
    expect(wrappers.first).to_be_visible()
    assert listed(inspector) == rows


def test_the_flame_graph_is_to_scale_and_zooms_by_pointer_and_keys(open_report, too_big):
    page = open_report(too_big)
    inspector = inspector_of(page)
    inspector.get_by_role("button", name="At failure 2").click()
    rows, whole = listed(inspector), cell(inspector, "All, ")
    total, width = sum(row[1] for row in rows), whole.bounding_box()["width"]
    line, held, _ = rows[1]
    second = cell(inspector, f"job.py:{line},").first
    assert second.bounding_box()["width"] == pytest.approx(width * held / total, abs=1)
    second.hover()
    assert sizes_in(inspector.locator(".hint-box")) == [held]
    second.click()
    assert second.bounding_box()["width"] == pytest.approx(width, abs=1)
    assert listed(inspector) == [rows[1]]
    page.keyboard.press("Escape")
    assert listed(inspector) == rows
    expect(whole).to_be_focused()
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert listed(inspector) == [rows[1]]
    inspector.get_by_role("button", name="Zoom out").click()
    assert listed(inspector) == rows


def test_names_and_source_stay_text(open_report, uneven):
    page = open_report(uneven)
    inspector = inspector_of(page)
    inspector.get_by_role("button", name="At the failure").click()
    pins = cell(inspector, f'"{MARKUP}.py:').filter(has_text="summaries")
    pins.hover()
    expect(inspector.locator(".hint-box code")).to_contain_text(MARKUP)
    pins.click()
    expect(inspector.locator(".narrowing")).to_contain_text(f'1 line under “"{MARKUP}.py:')
    inspector.get_by_text("Its stack").click()
    expect(inspector.locator(".stack code")).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)


def test_without_source_a_frame_is_its_function_and_place(open_page, leaky, tmp_path):
    tool("report", "--no-source", "-o", tmp_path / "report.html", leaky.folder)
    inspector = inspector_of(open_page(tmp_path / "report.html"))
    expect(
        cell(inspector, f"<module>, job.py:{line_of(leaky.folder.parent / 'job.py', 'leaks')},")
    ).to_be_visible()
    expect(inspector).not_to_contain_text("torch.empty")
