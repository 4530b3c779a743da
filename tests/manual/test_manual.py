"""Runs the manual's commands, checks the outputs that it shows, and follows its links.

With TEST_UPDATE_MANUAL set, as by `make manual`, it writes the outputs and the generated pages instead.
"""

import os
import re
import shutil
from contextlib import closing
from importlib.metadata import version

import generated_pages
import pytest
from support import ROOT
from transcripts import BLOCK, FILE_NAME, Shell, commands_of, excerpt

UPDATING = "TEST_UPDATE_MANUAL" in os.environ
PAGES = sorted(str(path.relative_to(ROOT)) for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])

# The blocks and the help's examples that are not run here, by how they begin, each with its reason.
NOT_RUN = {
    "make demo": "tests/commands/test_demo.py runs its script",
    "gpumemtrace doctor": "tests/commands/test_doctor.py runs it",
    "gpumemtrace live --prometheus 9835 new/": "it never ends; the serving guide runs it in the background",
    "make wheel": "CI runs it, and `make wheel-check` installs the wheel",
    "make -C gpu-bundle": "CI runs it",
    "sudo apt install": "check_installing.py asks apt for these packages",
    "cmake -S": "check_installing.py runs it",
    "python3.11 -m venv old": "it is a contributor's way to run these tests on an older PyTorch",
    "export LD_PRELOAD=/shared": "test_cluster_blocks.py runs it",
    "containers:": "test_cluster_blocks.py runs its command",
}
# check_vllm_pages.py runs these blocks, since only `make test-vllm` installs vLLM.
NEEDS_VLLM = "-- vllm serve"
# Pages that use the traces which an earlier page has recorded.
FOLLOWED_BY = {"docs/tutorial.md": ["docs/reference/diff.md"]}
# The figures of a job that is still running depend on the moment.
STILL_RUNNING = {"docs/guides/serving.md"}

SESSIONS = [
    page
    for page in PAGES
    if "```" in (ROOT / page).read_text()
    and page not in [*generated_pages.PAGES, *sum(FOLLOWED_BY.values(), [])]
]
SIZE = re.compile(r"[\d.]+(?= [KMG]iB)")
DURATION = re.compile(r"\(\d+ s\)")
QUANTITY = re.compile(r"\d[\d.,]*( ([KMG]iB|s|min|h)\b)?")


def compare(page, printed, shown):
    if page in STILL_RUNNING:
        assert QUANTITY.sub("N", printed).split() == QUANTITY.sub("N", shown).split()
        return
    assert SIZE.sub("SIZE", DURATION.sub("", printed)) == SIZE.sub("SIZE", DURATION.sub("", shown))
    # Libraries branch on values that the simulator does not compute, which can move a size's last digit.
    sizes = [[float(size) for size in SIZE.findall(text)] for text in (printed, shown)]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.01)


def run_block(shell, page, block):
    """The block, with the output that its commands print now."""
    language, text = block.groups()
    # The queries are run in test_process_life.py and test_exports.py, on traces that they suit.
    if text.startswith(tuple(NOT_RUN)) or language == "sql":
        return block[0]
    if language not in ("sh", "console"):
        name = FILE_NAME.match(text)
        assert name, f"this block is neither a command nor a named file:\n{text}"
        (shell.folder / name[1]).write_text(text)
        return block[0]
    transcript = ""
    for command, shown in commands_of(language, text):
        printed = excerpt(shell.run(command), shown)
        # Another PyTorch keeps other workspaces, so there only the paragraphs' first words must be the same.
        if not UPDATING and version("torch").startswith("2.11."):
            compare(page, printed, shown)
        transcript += f"$ {command}\n{printed}"
    return f"```console\n{transcript}```" if language == "console" else block[0]


@pytest.mark.parametrize("first_page", SESSIONS)
def test_a_page_shows_what_its_commands_do(tmp_path, first_page):
    with closing(Shell(tmp_path)) as shell:
        for page in [first_page, *FOLLOWED_BY.get(first_page, [])]:
            text = BLOCK.sub(
                lambda block, page=page: (
                    block[0] if NEEDS_VLLM in block[2] else run_block(shell, page, block)
                ),
                (ROOT / page).read_text(),
            )
            if UPDATING:
                (ROOT / page).write_text(text)


@pytest.mark.parametrize("page", generated_pages.PAGES)
def test_a_generated_page_is_current(page):
    text = generated_pages.PAGES[page]()
    if UPDATING:
        (ROOT / page).write_text(text)
    assert (ROOT / page).read_text() == text, "run `make manual`"


def test_the_examples_in_the_help_run(tmp_path):
    with closing(Shell(tmp_path)) as shell:
        shell.run("gpumemtrace run -o old/ python train.py")
        shell.run("gpumemtrace export --format snapshot -o dump_snapshot.pickle old/")
        (shell.folder / "known.supp").write_text("leak:acme\n")
        for text in generated_pages.help_texts().values():
            for command in re.findall(r"^  ([^#].*)", text.partition("Examples:\n")[2], re.MULTILINE):
                shutil.rmtree(shell.folder / "new", ignore_errors=True)
                if "-o new/" not in command:
                    shutil.copytree(shell.folder / "old", shell.folder / "new")
                if not command.startswith(tuple(NOT_RUN)):
                    shell.run(command)


def test_no_entry_of_the_list_is_stale():
    lines = [line.strip() for page in PAGES for line in (ROOT / page).read_text().splitlines()]
    assert [start for start in NOT_RUN if not any(line.startswith(start) for line in lines)] == []


def test_every_example_is_run():
    text = "".join((ROOT / page).read_text() for page in SESSIONS)
    assert [job.name for job in ROOT.glob("examples/*.py") if f"python examples/{job.name}" not in text] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_every_page_has_one():
    broken, reached = [], {ROOT / "README.md"}
    for page in (ROOT / name for name in PAGES):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / file).resolve() if file else page
            reached.add(target if file else None)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {file}#{anchor}")
    assert broken == []
    assert [page for page in PAGES if ROOT / page not in reached] == []
