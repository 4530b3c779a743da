"""Real kernels on the simulator: the one that we install, and a plain one that loads the extension late."""

import json
import os
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from support import MIB, PYTHON, UNHURRIED, execute, figures_in, lines_with, on_gpus, summarise

PREAMBLE = """import torch
class Result:
    def __init__(self, size):
        self.tensor = torch.empty(size << 20, dtype=torch.uint8, device="cuda")
"""


@dataclass
class Output:
    text: str = ""
    html: list = field(default_factory=list)

    def add(self, message):
        content = message["content"]
        self.text += content.get("text", "") + content.get("evalue", "")
        self.text += content.get("data", {}).get("text/plain", "")
        self.html += filter(None, [content.get("data", {}).get("text/html")])


@contextmanager
def kernel(folder, name):
    """Yields what runs a cell in the kernel that is installed in the folder."""
    specifications = KernelSpecManager(kernel_dirs=[str(folder / "share/jupyter/kernels")])
    manager = KernelManager(
        kernel_name=name,
        kernel_spec_manager=specifications,
        transport="ipc",
        ip=str(folder / "socket"),
        connection_file=str(folder / "connection.json"),
    )
    manager.kernel_spec.argv[:0] = map(str, on_gpus("1x2GiB"))
    manager.start_kernel(cwd=folder, env={**os.environ, **UNHURRIED, "IPYTHONDIR": str(folder)})
    client = manager.client()
    client.start_channels()

    def run(source):
        output = Output()
        client.execute_interactive(source, output_hook=output.add, timeout=300)
        return output

    try:
        client.wait_for_ready(timeout=300)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel()


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ours")
    execute(PYTHON, "-m", "gpumemtrace.notebook", "install", "--prefix", folder)
    with kernel(folder, "gpumemtrace") as run:
        cells = {
            "too early": "%gpumemtrace",
            "preamble": PREAMBLE + "results = []",
            "shown": "Result(100)",
            "failed": "def train():\n    batch = Result(200)\n    Result(4000)\ntrain()",
            "first": "results.append(Result(50))",
            "second": "results.append(Result(50))",
            "magic": "%gpumemtrace",
            "release": "%gpumemtrace release",
            "left": "print(torch.cuda.memory_allocated())",
            "holders": "%gpumemtrace holders",
            "made": "weights = Result(400)",
            "replaced": "weights = Result(400)",
            "own underscore": "_ = Result(30)",
            "later magic": "%gpumemtrace",
            "mistyped": "%gpumemtrace sumary",
        }
        outputs = {name: run(source) for name, source in cells.items()}
    return {**outputs, "summary": summarise(*folder.glob("*.db"))}


def paragraph(output, *title):
    """The one whose first line has these terms."""
    (found,) = [text for text in output.text.split("\n\n") if lines_with(text.partition("\n")[0], *title)]
    return found


def test_each_cell_is_a_phase_and_a_place(notebook):
    summary = notebook["summary"]
    assert {"In[3]", "In[4]", "In[5]", "In[6]"} <= {phase["name"] for phase in summary["phases"]}
    (failure,) = summary["failures"]
    assert (failure["phase_name"], failure["location"]["file"]) == ("In[4]", "In[2]")
    assert "torch.empty" in failure["location"]["source"]


def test_the_notebooks_own_traps_are_explained(notebook):
    shown = paragraph(notebook["magic"], "KEPT", "GPU 0", "outputs")
    assert "Out[3]" in shown and "100 MiB" in shown
    error = paragraph(notebook["magic"], "KEPT", "GPU 0", "last error")
    assert "batch" in error and "200 MiB" in error
    again = paragraph(notebook["magic"], "RUN AGAIN", "GPU 0", "In[6]", "In[5]")
    assert lines_with(again, "50.0 MiB", "held", "results")


def test_an_old_value_beside_its_replacement_and_an_assigned_underscore(notebook):
    again = paragraph(notebook["later magic"], "RUN AGAIN", "GPU 0", "In[12]", "In[11]")
    assert [figures_in(line) for line in lines_with(again, "replacement")] == [["400 MiB", "900 MiB"]]
    assert paragraph(notebook["later magic"], "KEPT", "GPU 0", " _,").endswith("try  del _")


def test_the_report_is_shown_inline(notebook):
    (frame,) = notebook["magic"].html
    assert frame.startswith('<iframe sandbox="allow-scripts"') and "In[4]" in frame


def test_release_frees_what_ipython_kept_and_nothing_else(notebook):
    assert "freed 300 MiB" in notebook["release"].text
    assert int(notebook["left"].text) == 100 * MIB
    assert "results" in notebook["holders"].text and "Out[" not in notebook["holders"].text


def test_mistakes_are_named(notebook):
    assert "GPU yet" in notebook["too early"].text
    assert "not 'sumary'" in notebook["mistyped"].text


def test_a_late_start_says_what_it_missed_and_then_counts_to_the_byte(tmp_path):
    execute(PYTHON, "-m", "ipykernel", "install", "--name", "plain", "--prefix", tmp_path)
    with kernel(tmp_path, "plain") as run:
        run(PREAMBLE + "Result(300)\nkept, dropped = Result(40), Result(20)")
        greeting = run("%load_ext gpumemtrace").text
        run("del dropped\nlater = Result(60)")
        holders = run(
            "import gpumemtrace, json\n"
            "print(json.dumps({h.name: [h.bytes, h.lines[0].file] for h in gpumemtrace.holders()}))"
        )
        allocated = int(run("print(torch.cuda.memory_allocated())").text)
    assert "began late" in greeting
    assert lines_with(greeting, "60.0 MiB", "2 blocks") and lines_with(greeting, "peak", "300 MiB")
    assert json.loads(holders.text) == {
        "later": [60 * MIB, "In[1]"],
        "kept": [40 * MIB, "<before recording>"],
    }
    summary = summarise(*tmp_path.glob("*.db"))
    assert summary["devices"][0]["tensor"]["peak_bytes"] == allocated == 100 * MIB
