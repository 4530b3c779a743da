"""A library that is used from its checkout, or that Inductor has written, does not hide the user's line."""

import pytest
from support import JOBS, PYTHON, record, write_job

MODULE = """
    import driver

    def allocate(size):
        driver.allocate(size)
"""
SCRIPT = """
    import runpy, sys
    import driver

    driver.start()
    for number, path in enumerate(sys.argv[1:], 1):
        runpy.run_path(path)["allocate"](number * 2 * driver.MIB)
"""
# Each file, and where its line is told.
FILES = {
    "project/src/mine/layers.py": "location",
    "project/models/loose.py": "location",
    "elsewhere/loose.py": "location",
    "project/third_party/editable/src/acme/layers.py": "inside",
    "on_the_path/acme/layers.py": "inside",
    f"project/cache/ab/cab{'2x' * 24}q.py": None,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    top = tmp_path_factory.mktemp("projects")
    for name in (*FILES, "project/scripts/train.py"):
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        write_job(top, MODULE if name in FILES else SCRIPT, name)
    (top / "project/pyproject.toml").touch()
    (top / "project/third_party/editable/setup.py").touch()
    # An installed helper, which is neither the location nor a telling line.
    (top / "lib/python3.0").mkdir(parents=True)
    (top / "lib/python3.0/driver.py").write_text((JOBS / "driver.py").read_text())
    return top


def places(folder, trace, *command):
    """Where each file's line is told."""
    python_path = ":".join(str(folder / name) for name in ("lib/python3.0", "on_the_path", "project/src"))
    paths = [str(folder / name) for name in FILES]
    run = record(folder / trace, PYTHON, *command, *paths, env={"PYTHONPATH": python_path})
    lines = run.summary["devices"][0]["driver"]["lines_at_end"]
    found = {line["location"]["file"]: "location" for line in lines}
    found.update((frame["file"], "inside") for line in lines for frame in line["inside"])
    assert not any(frame["version"] for line in lines for frame in line["inside"])
    return {name: found.get(path) for name, path in zip(FILES, paths)}


def test_the_scripts_project_is_the_users_code(folder):
    assert places(folder, "by_script", folder / "project/scripts/train.py") == FILES


def test_a_command_that_only_calls_a_package_is_not_the_location(folder):
    (folder / "bin").mkdir()
    found = places(folder, "by_command", write_job(folder, SCRIPT, "bin/train"))
    assert found["project/third_party/editable/src/acme/layers.py"] == "location"
