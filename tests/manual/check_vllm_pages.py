"""Runs the manual's blocks that need vLLM, for `make test-vllm`."""

import json
from contextlib import closing

import pytest
from support import ROOT
from test_manual import NEEDS_VLLM, PAGES, UPDATING, run_block
from transcripts import BLOCK, Shell


def needs_vllm(page):
    return any(NEEDS_VLLM in text for _, text in BLOCK.findall((ROOT / page).read_text()))


@pytest.mark.parametrize("page", list(filter(needs_vllm, PAGES)))
def test_a_page_shows_what_vllm_does(tmp_path, monkeypatch, page):
    variables = {"HF_HUB_OFFLINE": "1", "VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    for name, value in {**variables, "VLLM_CACHE_ROOT": str(tmp_path / "cache")}.items():
        monkeypatch.setenv(name, value)
    models = json.loads((ROOT / "bench/vllm_jobs/models.json").read_text())
    with closing(Shell(tmp_path, programs=ROOT / "build/vllm/bin")) as shell:
        (shell.folder / "llama").mkdir()
        (shell.folder / "llama/config.json").write_text(json.dumps(models["llama3.1-8b"]))
        text = BLOCK.sub(
            lambda block: run_block(shell, page, block) if NEEDS_VLLM in block[2] else block[0],
            (ROOT / page).read_text(),
        )
    if UPDATING:
        (ROOT / page).write_text(text)
