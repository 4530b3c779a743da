"""A fault inside an installed package is attributed to its frame, package and version."""

import pytest
from support import MIB, PYTHON, record, write_job

LIBRARY = """
    import torch

    history = []

    def serve():
        model = torch.nn.Linear(256, 1024).cuda().eval()
        for _ in range(20):
            with torch.no_grad():
                history.append(model(torch.randn(1024, 256, device="cuda")))

    if __name__ == "__main__":
        serve()
"""


@pytest.mark.parametrize("has_own_code", [True, False])
def test_the_librarys_line(tmp_path, has_own_code):
    packages = tmp_path / "site-packages"
    (packages / "acme").mkdir(parents=True)
    write_job(packages / "acme", LIBRARY, "server.py")
    # A distribution's name need not be its package's.
    (packages / "acme_tools-1.4.2.dist-info").mkdir()
    (packages / "acme_tools-1.4.2.dist-info" / "RECORD").write_text("acme/server.py,,\n")
    job = (
        [write_job(tmp_path, "from acme import server\nserver.serve()")]
        if has_own_code
        else ["-m", "acme.server"]
    )

    run = record(tmp_path / "trace", PYTHON, *job, env={"PYTHONPATH": str(packages)})
    (finding,) = run.summary["findings"]
    assert [place["source"] for place in finding["locations"]] == ["server.serve()"] * has_own_code
    inside = finding["inside"][0]
    assert (inside["package"], inside["version"], inside["file"], inside["line"]) == (
        "acme",
        "1.4.2",
        "acme/server.py",
        10,
    )
    assert (finding["phase"], finding["bytes_per_iteration"]) == ("eval", 4 * MIB)
    assert finding["holders"][0]["path"].endswith("history[*]")
    assert "acme/server.py:10 in serve (version 1.4.2)" in run.stderr
