import shutil
from contextlib import ExitStack

import pytest
from browsing import HOSTILE, MARKUP, TIMEOUT_MS, Tabs
from playwright.sync_api import expect, sync_playwright
from recordings import shared
from support import PYTHON, record, record_source, tool, write_job

SCORING = """
    import sys, time, torch

    weights = torch.empty(48 << 20, dtype=torch.uint8, device="cuda")
    scores = []
    for batch in range(200):
        logits = torch.empty(8 << 20, dtype=torch.uint8, device="cuda")  # leaks
        scores.append(logits[:4] if "leaky" in sys.argv else None)
        time.sleep(0.001)
    len(weights)  # so they are not left over
"""


@shared
def leaky(folder):
    """Leaks 8 MiB a batch until its GPU is full."""
    return record_source(folder, SCORING, "leaky", gpus="1x1GiB", status=1)


@shared
def fixed(folder):
    return record_source(folder, SCORING, gpus="1x1GiB")


@shared
def limited(folder):
    """Fails at a limit of its own, and then idles."""
    source = """
        import atexit, time, torch

        atexit.register(time.sleep, 1)
        torch.cuda.set_per_process_memory_fraction(0.05)
        kept = [torch.empty(32 << 20, device="cuda") for _ in range(100)]
    """
    return record_source(folder, source, status=1)


@shared
def too_big(folder):
    """Survives one huge batch, then has no room for Adam's state. One of its modules is frozen."""
    source = f"""
        import contextlib, torch

        torch.cuda.set_per_process_memory_fraction(1 / 16)
        model = torch.nn.Sequential(*(torch.nn.Linear(4096, 4096, False, "cuda") for _ in range(6)))
        model.add_module("{MARKUP}", torch.nn.Linear(4096, 512, device="cuda").requires_grad_(False))
        optimizer = torch.optim.AdamW(model.parameters())
        for rows in (8, 8, 8, 6000, 8):
            with contextlib.suppress(torch.OutOfMemoryError):
                model(torch.empty(rows, 4096, device="cuda")).sum().backward()
        optimizer.step()  # fails
    """
    return record_source(folder, source, status=1)


@shared
def staged(folder):
    """Gathers scores through a helper and frees them. Then fails, with a result of that stage still there."""
    source = """
        import torch

        def score(batch):
            return model(batch)  # allocates

        def evaluate():
            scores = []
            for _ in range(40):  # loops
                scores.append(score(torch.empty(512, 512, device="cuda")))  # calls
            return torch.cat(scores)

        model = torch.nn.Linear(512, 4096, device="cuda").eval()
        with torch.no_grad():
            everything = evaluate()
        optimizer = torch.optim.SGD(model.train().parameters(), lr=0.1)
        for rows in (8, 8, 8, 8, 1 << 20):
            model(torch.empty(rows, 512, device="cuda")).sum().backward()
            optimizer.step()
    """
    return record_source(folder, source, gpus="1x4GiB", status=1)


@shared
def gathered(folder):
    """Moves a model that is spread over two GPUs to a third."""
    source = """
        import torch

        model = torch.nn.Sequential(*(torch.nn.Linear(4096, 4096, bias=False, device=gpu) for gpu in (1, 2)))
        model.to(0)
    """
    return record_source(folder, source, gpus="3x4GiB")


@shared
def uneven(folder):
    """Six GPUs with a model each. On GPU 4 small tensors pin 16 segments, and a large one finds no room."""
    source = f"""
        import torch

        models = [torch.nn.Linear(2048, 2560, bias=False, device=gpu) for gpu in range(6)]
        torch.cuda.set_per_process_memory_fraction(1 / 8, 4)
        tiles, summaries = [], []
        for _ in range(32):
            tiles.append(torch.empty(7, 512 * 640, device=4))
            summaries.append(torch.empty(512 * 640, device=4))  # {HOSTILE}
        del tiles
        torch.empty(256 << 20, dtype=torch.uint8, device=4)
    """
    job = write_job(folder, source, name=f'"{MARKUP}.py')
    return record(folder / "trace", PYTHON, job, gpus="6x4GiB", status=1)


@pytest.fixture(scope="session")
def tabs():
    expect.set_options(timeout=TIMEOUT_MS)
    # Without a Chromium on the path, Playwright uses its own, or says how to install it.
    path = shutil.which("chromium") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        browser = playwright.chromium.launch(executable_path=path, args=quiet)
        yield Tabs(browser)
        browser.close()


@pytest.fixture
def open_page(tabs):
    with ExitStack() as pages:
        yield lambda path: pages.enter_context(tabs.opened(path))


@pytest.fixture
def open_report(open_page, tmp_path):
    def write_and_open(*recordings):
        tool("report", "-o", tmp_path / "report.html", *(recording.folder for recording in recordings))
        return open_page(tmp_path / "report.html")

    return write_and_open


@pytest.fixture
def open_diff(open_page, tmp_path):
    def write_and_open(old, new):
        tool("diff", "--html", tmp_path / "diff.html", old.folder, new.folder, status=None)
        return open_page(tmp_path / "diff.html")

    return write_and_open
