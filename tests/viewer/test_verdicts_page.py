"""Findings, failures, kinds and phases are shown as `summary --json` gives them."""

import re

from browsing import MARKUP, fact, rows_of, sizes_in
from playwright.sync_api import expect
from recordings import as_ranks, edited
from support import MIB, line_of, lines_with, tool


def test_a_leak_comes_first_with_its_line_and_holder(open_report, leaky):
    (finding,) = leaky.summary["findings"]
    card = open_report(leaky).locator(".card").first
    expect(card.locator("h2")).to_have_text(f"Leak on GPU 0: {finding['headline']}")
    line = fact(card, "Allocated by")
    expect(line).to_contain_text(f"job.py:{line_of(leaky.folder.parent / 'job.py', 'leaks')}")
    expect(line.locator("code")).to_have_text(finding["locations"][0]["source"])
    holder = finding["holders"][0]
    assert "views" in holder["note"]
    expect(fact(card, "Held by")).to_contain_text(holder["path"] + holder["note"])


def test_growth_that_is_no_fault_has_its_loop_callers_holder_and_remedy(open_report, staged):
    (growth,) = staged.summary["unclear_growth"]
    assert growth["shape"] == "gathered"
    job = staged.folder.parent / "job.py"
    card = open_report(staged).locator(".growth.plain")
    expect(card.locator("h2")).to_have_text(f"Growing on GPU 0: {growth['headline']}")
    expect(card).to_contain_text("not counted")
    expect(fact(card, "Allocated by").locator(".frame")).to_contain_text(
        [f"job.py:{line_of(job, 'allocates')} in score", f"called from job.py:{line_of(job, 'calls')} in"]
    )
    expect(fact(card, "Loop")).to_contain_text(f"job.py:{line_of(job, 'loops')} in evaluate() for _ in range")
    expect(fact(card, "Held by")).to_contain_text("scores")
    expect(fact(card, "Try")).to_contain_text(growth["advice"])


def test_a_failure_shows_its_largest_holders_and_their_ages(open_report, staged):
    holders = staged.summary["failures"][-1]["holders"]
    table = open_report(staged).get_by_role("table", name="Holders at the failure")
    left_over = table.locator("tr", has_text="everything")
    expect(left_over).to_contain_text("Left over")
    assert sizes_in(left_over) == [320 * MIB]
    assert sizes_in(table)[:5] == [holder["bytes"] for holder in holders[:5]]


def test_no_source_leaves_out_the_text_of_loops_and_callers(staged, tmp_path):
    tool("report", "--no-source", "-o", tmp_path / "report.html", staged.folder)
    page = (tmp_path / "report.html").read_text()
    assert "in range(40)" not in page and "scores.append" not in page


def test_an_unknown_holder_is_said_to_be(open_report, leaky, tmp_path):
    card = open_report(edited(tmp_path / "unheld", leaky, "DELETE FROM holders")).locator(".finding")
    expect(fact(card, "Held by")).to_contain_text("not known")


def test_a_finding_has_its_library_evidence_and_ranked_remedies(open_report, too_big):
    finding = too_big.summary["findings"][0]
    card = open_report(too_big).locator(".card").first
    expect(card.locator("h2")).to_have_text(f"Does not fit on GPU 0: {finding['headline']}")
    frame = finding["inside"][0]
    expect(fact(card, "In a library")).to_contain_text(f"{frame['file']}:{frame['line']}")
    expect(fact(card, "In a library")).to_contain_text(f"torch {frame['version']}")
    expect(fact(card, "Seen").locator("li")).to_have_text(finding["evidence"])
    expect(fact(card, "Ruled out").locator("li")).to_have_text(finding["ruled_out"])
    remedies = finding["remedies"]
    assert len(remedies) > 1
    expect(fact(card, "Try").locator("li")).to_contain_text([remedy["text"] for remedy in remedies])
    expect(fact(card, "Try").locator("span")).to_have_text(
        [f"({one['effect_text']})" for one in remedies if one["effect_text"]]
    )
    expect(fact(card, "Try").locator(".enough")).to_have_count(sum(bool(one["enough"]) for one in remedies))


def test_a_move_shows_each_gpu_before_and_after(open_report, gathered):
    page = open_report(gathered)
    expect(page.locator(".finding h2")).to_contain_text("Misplacement on GPU 0")
    moved = [sizes_in(row) for row in rows_of(page, "Tensors on each GPU")]
    assert moved == [[0, 128 * MIB], [64 * MIB, 0], [64 * MIB, 0]]
    expect(page.locator(".tile .bad")).to_have_text(["misplacement", "", ""])


def test_ranks_with_one_cause_share_a_card(open_report, leaky, tmp_path):
    page = open_report(as_ranks(tmp_path / "ranks", [leaky] * 2))
    expect(fact(page.locator(".finding"), "Also on")).to_have_text("GPU 0 of rank 1")
    expect(page.locator(".tile .bad")).to_have_text(["leak, out of memory"] * 2)


def test_a_failure_shows_its_phase_shortfall_and_what_was_held(open_report, too_big):
    failure = too_big.summary["failures"][-1]
    card = open_report(too_big).locator(".failure")
    expect(card.locator("h2")).to_contain_text("GPU 0")
    assert sizes_in(card.locator("h2")) == [failure["requested_bytes"]] == [64 * MIB]
    assert (failure["stage"], failure["batch_shape"], failure["usual_batch_shape"]) == (
        "optimizer",
        "8x4096",
        "8x4096",
    )
    assert (
        lines_with(failure["moment_text"], "optimizer", "step 1")
        and failure["shape_text"].count("8x4096") == 1
    )
    expect(fact(card, "When")).to_have_text(failure["moment_text"])
    expect(fact(card, "Requested by")).to_contain_text("optimizer.step()")
    expect(fact(card, "Input")).to_have_text(failure["shape_text"])
    expect(fact(card, "Set-up")).to_contain_text(re.compile("float32.*AdamW.*sharding: none"))
    expect(fact(card, "Short by")).to_contain_text("estimated")
    assert sizes_in(fact(card, "Short by")) == [failure["shortfall_bytes"]]
    assert sizes_in(fact(card, "In use")) == [failure["allocated_bytes"], failure["reserved_bytes"]]
    kinds = [sizes_in(row)[0] for row in rows_of(card, "Kinds at the failure")]
    assert kinds == [size for size in failure["kinds"].values() if size]
    card.get_by_text("Which lines held the memory then").click()
    expect(card.get_by_role("table", name="Lines at the failure")).to_be_visible()
    assert sizes_in(rows_of(card, "Lines at the failure")[0]) == [failure["lines"][0]["bytes"]]


def test_a_limit_below_the_gpus_size_is_explained(open_report, limited):
    card = open_report(limited).locator(".failure")
    assert sizes_in(fact(card, "Limit")) == [limited.summary["failures"][0]["limit_bytes"], 16 << 30]
    expect(fact(card, "Limit")).to_contain_text("set_per_process_memory_fraction")
    expect(fact(card, "Short by")).to_contain_text("at least")


def test_a_survived_failure_is_listed_and_is_no_alarm(open_report, too_big):
    page = open_report(too_big)
    card = page.locator(".survived")
    expect(card.locator("h2")).to_contain_text("caught 1 ")
    expect(card).to_contain_text(re.compile("6000x4096.*usual.*8x4096"))
    expect(page.locator(".survived.bad")).to_have_count(0)


def test_kinds_open_into_modules_whose_names_stay_text(open_report, too_big):
    page = open_report(too_big)
    page.get_by_text("Each kind, with its modules").click()
    parameters = page.get_by_role("table", name="Kinds at the peak").locator("tbody tr").first
    expect(parameters).to_contain_text("384 MiB trainable, 8.00 MiB frozen")
    parameters.locator("summary").click()
    expect(parameters.locator(".sized")).to_contain_text(["float32, trainable", f"{MARKUP} float32, frozen"])
    expect(page.locator("img")).to_have_count(0)


def test_phases_equal_the_summary_and_fit_a_narrow_window(open_report, too_big):
    page = open_report(too_big)
    expect(page.locator(".set-up")).to_contain_text("float32")
    phases = {phase["name"]: phase for phase in too_big.summary["phases"]}
    shown = {row.locator("td").first.inner_text(): sizes_in(row)[:3] for row in rows_of(page, "Phases")}
    assert "Optimizer.step" in shown
    first = {name: phase["net_bytes"] - phase["net_bytes_after_first"] for name, phase in phases.items()}
    assert shown == {
        name: [phases[name]["peak_bytes"], phases[name]["net_bytes"], first[name]] for name in shown
    }
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
