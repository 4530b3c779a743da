"""What someone who builds from source is told when the build cannot start."""

from support import ROOT, execute, lines_with


def test_all_that_is_missing_is_named_at_once_and_a_wrong_cuda_root_is_refused(tmp_path):
    configure = ["cmake", "-S", ROOT, "-B", tmp_path, f"-DCUDA_ROOT={tmp_path}"]
    # Libraries and CMake's packages are then sought only in this folder, as on a machine that has none.
    hidden = [f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("LIBRARY", "PACKAGE")]
    told = execute(*configure, *hidden, f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", status=1).stderr
    packages = "libfmt-dev", "robin-map-dev", "libcli11-dev", "nlohmann-json3-dev", "libsqlite3-dev"
    assert lines_with(told, "apt install", *packages)
    assert "libunwind.so.8" in told and "make wheel" in told

    told = execute(*configure, "-DCMAKE_FIND_ROOT_PATH=", status=1).stderr
    assert lines_with(" ".join(told.split()), "CUDA_ROOT", tmp_path, "include/cuda.h")
