"""What `make wheel-check` runs: the wheel that `make wheel` left in dist/, installed as a user would."""

import json
import os
import re
import shutil
import zipfile
from importlib.util import find_spec

import pytest
from support import MIB, PYTHON, ROOT, execute

TOOLS = ROOT / "build/wheel-tools/bin"


@pytest.fixture(scope="module")
def wheel():
    (path,) = (ROOT / "dist").glob("gpumemtrace-*.whl")
    return path


@pytest.fixture(scope="module")
def prefix(wheel, tmp_path_factory):
    """A new environment. With no index, the installation fails if the wheel asks for any other package."""
    folder = tmp_path_factory.mktemp("environment")
    execute(PYTHON, "-m", "venv", "--without-pip", folder)
    execute(TOOLS / "pip", "--python", folder / "bin/python", "install", "--no-index", wheel)
    # PyTorch is borrowed. The folder's own .pth files are not read, so the checkout's package stays out.
    import_path = os.path.dirname(os.path.dirname(find_spec("torch").origin))
    (site_packages,) = folder.glob("lib/*/site-packages")
    (site_packages / "pytorch.pth").write_text(import_path)
    return folder


@pytest.fixture
def shell(prefix, tmp_path):
    def run(line, **options):
        env = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "PYTHONPATH": ""}
        return execute("sh", "-c", line, cwd=tmp_path, env=env, **options)

    return run


def binaries(prefix):
    return [
        prefix / "bin/gpumemtrace",
        prefix / "lib/libgpumemtrace.so",
        *prefix.glob("lib/gpumemtrace/**/*.so*"),
    ]


def test_auditwheel_passes_it_and_changed_no_file(wheel):
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    (minor,) = re.findall(
        r'platform\s+tag:\s+"manylinux_2_(\d+)_', execute(TOOLS / "auditwheel", "show", wheel).stdout
    )[:1]
    assert int(minor) <= 28

    def contents(path):
        with zipfile.ZipFile(path) as archive:
            files = [file for file in archive.infolist() if not file.is_dir()]
            return {
                file.filename: file.CRC for file in files if not file.filename.endswith(("/WHEEL", "/RECORD"))
            }

    (untagged,) = (ROOT / "build/portable/wheel").glob("*.whl")
    assert contents(wheel) == contents(untagged)


def test_binaries_look_for_libraries_only_beside_themselves(prefix):
    paths = {execute(TOOLS / "patchelf", "--print-rpath", file).stdout.strip() for file in binaries(prefix)}
    assert paths == {"", "$ORIGIN", "$ORIGIN/../driver"}


def test_no_stand_in_is_where_a_job_looks_for_libraries(prefix):
    assert [file.name for file in prefix.glob("lib/*.so*")] == ["libgpumemtrace.so"]
    assert not list(prefix.glob("lib/*/site-packages/**/*.so*"))


def test_the_main_job(shell, prefix, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    job = "LD_PRELOAD=$(gpumemtrace lib) gpumemtrace simulate 1x24GiB -- python examples/eval_leak.py"
    assert "OutOfMemoryError" in shell(job, status=1).stderr
    leak = json.loads(shell("gpumemtrace summary --json gpumemtrace.*.db").stdout)["findings"][0]
    assert (leak["verdict"], leak["bytes_per_iteration"]) == ("leak", 32 * MIB)
    assert leak["locations"][0]["source"] == "logits = model(tokens).logits"
    assert leak["holders"][0]["path"] == "main(): scores[*]"

    shell("gpumemtrace report -o report.html gpumemtrace.*.db")
    bundled = set(re.findall(r"Includes ([\w-]+)\.", (tmp_path / "report.html").read_text()))
    assert "uplot" in bundled
    assert bundled <= {file.stem for file in prefix.glob("share/doc/gpumemtrace/licenses/*")}


def test_the_command_is_the_program_itself(shell, prefix):
    assert (prefix / "bin/gpumemtrace").read_bytes().startswith(b"\x7fELF")
    shell("gpumemtrace simulate 1x2GiB -- sh -c 'exit 7'", status=7)


def test_the_driver_has_both_its_names_though_a_wheel_has_no_links(shell):
    check = 'from ctypes import CDLL; assert CDLL("libcuda.so.1")._handle == CDLL("libcuda.so")._handle'
    shell(f"gpumemtrace simulate 1x2GiB -- python -c '{check}'")


def test_the_package_finds_its_own_library_under_any_prefix(shell, prefix, wheel, tmp_path):
    ask = "python -c 'from gpumemtrace import installation; print(installation.library())'"
    assert shell(ask).stdout == shell("gpumemtrace lib").stdout == f"{prefix}/lib/libgpumemtrace.so\n"

    other = tmp_path / "other"  # laid out as by --user
    execute(TOOLS / "pip", "install", "--no-index", "--prefix", other, wheel)
    (site_packages,) = other.glob("lib/*/site-packages")
    assert shell(f"PYTHONPATH={site_packages} {ask}").stdout == f"{other}/lib/libgpumemtrace.so\n"


def test_the_header_is_installed(prefix):
    assert (prefix / "include/gpumemtrace.h").read_text() == (ROOT / "include/gpumemtrace.h").read_text()


def test_the_notice_names_each_static_library_and_its_licence_is_there(prefix):
    (folder,) = prefix.glob("lib/*/site-packages/gpumemtrace-*.dist-info/licenses")
    notice = (folder / "NOTICE").read_text(encoding="utf-8")
    linked = set(
        re.findall(r"/toolchain/lib/(lib\w+\.a)\b", (ROOT / "build/portable/build.ninja").read_text())
    )
    assert linked == set(re.findall(r"lib\w+\.a\b", notice))
    assert set(re.findall(r"[\w.-]+\.txt", notice)) == {file.name for file in folder.glob("licenses/*")}
    assert "Apache License" in (folder / "LICENSE").read_text()
