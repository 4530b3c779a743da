"""Programs without Python get functions and lines, and never wrong ones."""

import os
import sqlite3
import sysconfig
from contextlib import closing
from pathlib import Path

import pytest
from json_schema import checked
from support import (
    JOBS,
    MIB,
    PREFIX,
    TOOL,
    execute,
    line_of,
    record,
    record_source,
    summarise,
    tool,
    write_job,
)

PACKAGES = Path(sysconfig.get_path("platlib"))
RUNTIME = [
    f"-I{PACKAGES}/nvidia/cu13/include",
    PREFIX / "lib/gpumemtrace/simulator/preload/libcudart.so.13",
    "-Wl,--allow-shlib-undefined",
]
LEAKY = (JOBS / "native_leak.cpp").read_text()
# In C, which compiles in a tenth of the time.
SMALL = """
    int cudaMalloc(void**, unsigned long);
    static __attribute__((noinline)) void keep(void) {
      void* block;
      cudaMalloc(&block, 2 << 20);  // keep
    }
    int main(void) {
      for (int step = 0; step < 20; ++step) keep();  // call
    }
"""
MOVED = "int before(int x) { return x * x; }\n\n\n" + SMALL


def line_in(source, marker):
    lines = Path(source).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if line.endswith(f"// {marker}")]
    return number


def build(folder, text, *flags, name="job.c", output="program"):
    source = write_job(folder, text, name)
    compiler = "cc" if name.endswith(".c") else "c++"
    execute(compiler, "-O2", "-Wl,--build-id", name, *flags, *RUNTIME, "-o", output, cwd=folder)
    return source, folder / output


def record_bare(folder, *command, **options):
    """Without `run`, nothing stores the names."""
    preload = {"LD_PRELOAD": tool("lib").stdout.strip(), "GPUMEMTRACE_OUTPUT": f"{folder}/"}
    execute(TOOL, "simulate", "1x16GiB", *command, env=preload, **options)
    return folder


def leak_in(trace):
    (finding,) = summarise(trace)["findings"]
    return finding


def notes_in(trace):
    return "\n".join(summarise(trace)["processes"][0]["notes"])


def assert_nameless(trace, program):
    finding = leak_in(trace)
    (frame,) = finding["inside"]
    assert finding["locations"] == []
    assert (frame["file"], frame["function"], frame["source_line"]) == (str(program), None, None)
    assert f"program+{frame['offset']:#x}\n" in tool("summary", trace).stdout


def compare(old, new):
    return checked("Diff", tool("diff", "--json", old, new, status=None).stdout)


@pytest.mark.parametrize("flags", ["-g", "-gdwarf-4 -gz -O0 -no-pie", "-g -gsplit-dwarf"])
def test_leaks_have_the_users_lines(tmp_path, flags):
    source, program = build(tmp_path, LEAKY, *flags.split(), name="job.cpp")
    run = record(tmp_path / "trace", program)
    (finding,) = run.summary["findings"]
    assert finding["bytes_per_iteration"] == 3 * MIB
    assert [tuple(place.values())[:5] for place in finding["locations"]] == [
        (
            str(source),
            line_in(source, "keep"),
            "store::Pool::keep",
            "cudaMalloc(&block, bytes);  // keep",
            40 * MIB,
        ),
        (str(source), line_in(source, "typed"), "main", "cudaMalloc(&typed, 1 << 20);  // typed", 20 * MIB),
    ]
    (template,) = finding["inside"]
    assert (template["file"], Path(template["source_file"]).name) == (str(program), "cuda_runtime.h")
    held = run.summary["devices"][0]["driver"]["lines_at_peak"]
    assert line_in(source, "scratch") in [line["location"]["line"] for line in held]
    assert f"job.cpp:{line_in(source, 'keep')} in store::Pool::keep\n" in run.stderr
    tool("report", run.trace, cwd=tmp_path)
    assert "store::Pool::keep" in (tmp_path / "gpumemtrace.html").read_text()


def test_without_debug_information_there_are_functions_and_then_only_offsets(tmp_path):
    _, program = build(tmp_path, SMALL, "-rdynamic", "-fno-toplevel-reorder")
    trace = record_bare(tmp_path / "trace", program)
    assert leak_in(trace)["inside"][0]["function"] == "keep"
    assert "build it with -g" in notes_in(trace)
    # Exported symbols remain on both sides of `keep`.
    execute("strip", program)
    (frame,) = leak_in(trace)["inside"]
    assert frame["function"] is None
    assert f"program+{frame['offset']:#x}\n" in tool("summary", trace).stdout


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_binary_that_changed_or_went_is_not_named(tmp_path, build_id):
    source, program = build(tmp_path, SMALL, "-g", f"-Wl,--build-id={build_id}")
    bare, kept = record_bare(tmp_path / "bare", program), record_bare(tmp_path / "kept", program)
    stored = record(tmp_path / "stored", program).folder
    tool("symbolize", kept)
    named = leak_in(bare)["locations"]
    assert (named[0]["line"], named[0]["function"]) == (line_in(source, "keep"), "keep")

    # The same code at the same offsets, under another name.
    build(tmp_path, SMALL.replace("keep", "hold"), "-g", f"-Wl,--build-id={build_id}")
    assert_nameless(bare, program)
    assert "has changed since the run" in notes_in(bare)
    program.unlink()
    assert_nameless(bare, program)
    assert "has gone since the run" in notes_in(bare)
    tool("symbolize", kept)
    assert leak_in(stored)["locations"] == leak_in(kept)["locations"] == named
    assert "since the run" not in notes_in(stored)


def test_a_secret_in_a_line_is_neither_stored_nor_shown(tmp_path):
    _, program = build(tmp_path, SMALL.replace("// keep", 'char* password = "hunter2";'), "-g")
    recording, masked = (
        record(tmp_path / "trace", program),
        'cudaMalloc(&block, 2 << 20);  char* password = "***";',
    )
    assert (masked,) in recording.query("SELECT source FROM native_names")
    assert b"hunter2" not in recording.trace.read_bytes()
    recording.query("UPDATE native_names SET source = replace(source, '***', 'hunter2')")
    assert leak_in(recording.trace)["locations"][0]["source"] == masked


def test_an_edited_source_gives_no_text(tmp_path):
    source, program = build(tmp_path, SMALL, "-g")
    trace, line = record_bare(tmp_path / "trace", program), line_in(source, "keep")
    write_job(tmp_path, SMALL.replace("2 << 20", "4 << 20"), source.name)
    (place,) = leak_in(trace)["locations"]
    assert (place["line"], place["source"]) == (line, None)
    # Now the binary is the newer of the two.
    write_job(tmp_path, "\n" + SMALL, source.name)
    program.touch()
    assert leak_in(trace)["locations"] == [place]


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debug_file_by_debuglink(tmp_path, build_id):
    _, other = build(tmp_path, MOVED, "-g", f"-Wl,--build-id={build_id}", output="other")
    source, program = build(tmp_path, SMALL, "-g", f"-Wl,--build-id={build_id}")
    execute("objcopy", "--only-keep-debug", program, "program.debug", cwd=tmp_path)
    execute("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", program, cwd=tmp_path)
    trace = record_bare(tmp_path / "trace", program)
    assert leak_in(trace)["locations"][0]["line"] == line_in(source, "keep")
    execute("objcopy", "--only-keep-debug", other, "program.debug", cwd=tmp_path)
    assert_nameless(trace, program)


def test_debug_file_by_build_id_outlives_the_binary(tmp_path, monkeypatch):
    source, program = build(tmp_path, SMALL, "-g", "-Wl,--build-id=0xabcdef0123456789")
    trace = record_bare(tmp_path / "trace", program)
    (tmp_path / ".build-id/ab").mkdir(parents=True)
    program.rename(tmp_path / ".build-id/ab/cdef0123456789.debug")
    monkeypatch.setenv("GPUMEMTRACE_DEBUG_DIR", str(tmp_path))
    assert leak_in(trace)["locations"][0]["line"] == line_in(source, "keep")


def test_code_that_the_linker_discarded_lends_no_names(tmp_path):
    unused = "volatile int sink;\nvoid unused(void) {\n" + "sink = 1;\n" * 1000 + "}\n"
    source, program = build(tmp_path, SMALL + unused, "-g", "-ffunction-sections", "-Wl,--gc-sections")
    finding = leak_in(record_bare(tmp_path / "trace", program))
    assert [frame["function"] for frame in finding["locations"] + finding["inside"]] == ["keep"]
    assert all(place["line"] == line_in(source, "keep") for place in finding["locations"])


def test_paths_that_lead_to_no_binary(tmp_path):
    source, program = build(tmp_path, SMALL, "-g")
    trace, whole = record_bare(tmp_path / "trace", program), program.read_bytes()
    source.unlink()
    os.mkfifo(source)
    assert leak_in(trace)["locations"][0]["source"] is None
    for content in (b"", b"#!/bin/sh\n", whole[:100], whole[: len(whole) // 2]):
        program.write_bytes(content)
        assert_nameless(trace, program)
    for make in (os.mkfifo, lambda path: path.symlink_to("/dev/zero"), os.mkdir):
        program.unlink()
        make(program)
        assert_nameless(trace, program)


def test_a_fifo_in_place_of_split_debug_information(tmp_path):
    source, program = build(tmp_path, SMALL, "-g", "-gsplit-dwarf")
    trace = record_bare(tmp_path / "trace", program)
    (split,) = tmp_path.glob("*.dwo")
    split.unlink()
    os.mkfifo(split)
    assert (
        f"job.c:{line_in(source, 'keep')} in keep" in execute("timeout", "60", TOOL, "summary", trace).stdout
    )


@pytest.mark.parametrize(("name", "is_shown"), [("other.c", True), ("id_rsa", False), ("link.c", False)])
def test_a_binary_cannot_bring_any_file_into_a_report(tmp_path, name, is_shown):
    for file in ("other.c", "id_rsa"):
        (tmp_path / file).write_text(f"{'private' * 10}\n" * 20)
    (tmp_path / "link.c").symlink_to("id_rsa")
    _, program = build(tmp_path, f'#line 1 "{tmp_path / name}"\n{SMALL}', "-g")
    (place,) = leak_in(record_bare(tmp_path / "trace", program))["locations"]
    assert (place["file"], place["source"]) == (str(tmp_path / name), "private" * 10 if is_shown else None)


def test_damaged_stored_names_are_passed_over(tmp_path):
    _, program = build(tmp_path, SMALL, "-g")
    run = record(tmp_path / "trace", program)
    named = leak_in(run.trace)["locations"]
    for damage in ("frame = frame + 1000000", "frame = frame - 1000000, line = 'x'"):
        with closing(sqlite3.connect(run.trace)) as database:
            database.executescript(f"UPDATE native_names SET {damage}")
        assert leak_in(run.trace)["locations"] == named


def test_a_static_runtime_is_not_the_users_code(tmp_path):
    # NVIDIA's own does not run on the simulator. Like it, this has no lines, and no names below its API.
    runtime = """
        int cuInit(int), cuDevicePrimaryCtxRetain(void**, int), cuCtxSetCurrent(void*);
        int cuMemAlloc_v2(void**, unsigned long);
        static int hidden(void** block, unsigned long bytes) { return cuMemAlloc_v2(block, bytes); }
        int cudaMalloc(void** block, unsigned long bytes) {
          void* context;
          if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;
          return hidden(block, bytes);
        }
    """
    execute("cc", "-c", write_job(tmp_path, runtime, "runtime.c"), cwd=tmp_path)
    execute("strip", "--strip-unneeded", "runtime.o", cwd=tmp_path)
    link = ["runtime.o", PREFIX / "lib/gpumemtrace/simulator/driver/libcuda.so.1"]
    source, program = build(tmp_path, SMALL, "-g", *link)
    finding = leak_in(record_bare(tmp_path / "lines", program))
    assert finding["locations"][0]["line"] == line_in(source, "keep")
    assert finding["inside"][0]["function"] == "cudaMalloc"
    build(tmp_path, SMALL, *link)
    assert leak_in(record_bare(tmp_path / "functions", program))["inside"][0]["function"] == "keep"


def test_diff_across_a_rebuild(tmp_path):
    def with_setup(text, mib):
        return text.replace(
            "main(void) {", f"main(void) {{\nvoid* weights;\ncudaMalloc(&weights, {mib} << 20);"
        )

    _, program = build(tmp_path, with_setup(SMALL, 4), "-g")
    old, unnamed = record(tmp_path / "old", program).folder, record_bare(tmp_path / "unnamed", program)
    build(tmp_path, with_setup(MOVED, 4), "-g")
    moved = record(tmp_path / "moved", program).folder
    for before in (old, unnamed):
        changes = compare(before, moved)
        assert ([finding["change"] for finding in changes["findings"]], changes["sites"]) == (["same"], [])

    source, _ = build(tmp_path, with_setup(MOVED, 4).replace("< 20; ++", "< 30; ++"), "-g")
    longer = record(tmp_path / "longer", program).folder
    (site,) = compare(old, longer)["sites"]
    assert site["location"]["line"] == line_in(source, "keep")
    assert (site["old_bytes_at_peak"], site["new_bytes_at_peak"]) == (40 * MIB, 60 * MIB)
    # Which of its lines held what is not known of the old run, so no line is blamed.
    (site,) = compare(unnamed, longer)["sites"]
    assert (site["location"], site["inside"][0]["file"]) == (None, str(program))
    assert (site["old_bytes_at_peak"], site["new_bytes_at_peak"]) == (44 * MIB, 64 * MIB)
    assert "has changed since the run" in tool("diff", unnamed, longer).stdout

    build(tmp_path, with_setup(SMALL, 4))
    (site,) = compare(record(tmp_path / "plain", program).folder, longer)["sites"]
    assert (site["location"], site["inside"][0]["function"]) == (None, "keep")

    build(tmp_path, with_setup(SMALL, 4).replace("keep", "hold"), "-g")
    changes = compare(old, record(tmp_path / "elsewhere", program).folder)
    assert [finding["change"] for finding in changes["findings"]] == ["new", "gone"]


def test_an_extension_under_python(tmp_path):
    text = SMALL.replace("static ", "")
    source, library = build(tmp_path, text, "-g", "-shared", "-fPIC", output="libextension.so")
    job = """
        import ctypes, os
        extension = ctypes.CDLL("./libextension.so")
        os.chdir("/")
        for step in range(20):
            extension.keep()  # call
    """
    run = record_source(tmp_path, job, cwd=tmp_path)
    (finding,) = run.summary["findings"]
    assert finding["locations"][0]["line"] == line_of(tmp_path / "job.py", "call")
    (frame,) = finding["inside"]
    assert (frame["file"], frame["source_file"]) == (str(library), str(source))
    assert (frame["function"], frame["source_line"]) == ("keep", line_in(source, "keep"))
    assert f"inside job.c:{line_in(source, 'keep')} in keep\n" in run.stderr


def test_libtorch_program(tmp_path):
    text = """
        #include <ATen/core/TensorBase.h>
        #include <ATen/cuda/EmptyTensor.h>
        #include <vector>

        int main() {
          const auto options = c10::TensorOptions(c10::kCUDA).dtype(c10::kByte);
          std::vector<at::TensorBase> kept;
          for (int step = 0; step < 20; ++step) {
            const at::TensorBase scratch = at::detail::empty_cuda({8 << 20}, options);
            kept.push_back(at::detail::empty_cuda({2 << 20}, options));  // keep
          }
        }
    """
    torch = PACKAGES / "torch"
    libraries = [f"-L{torch}/lib", f"-Wl,-rpath,{torch}/lib", "-ltorch_cuda", "-ltorch_cpu", "-lc10"]
    flags = ["-std=c++20", "-g1", "-O0", f"-I{torch}/include", *libraries]
    source, program = build(tmp_path, text, *flags, name="job.cpp")
    (finding,) = record(tmp_path / "trace", program).summary["findings"]
    assert (finding["layer"], finding["bytes_per_iteration"]) == ("tensor", 2 * MIB)
    assert [place["line"] for place in finding["locations"]] == [line_in(source, "keep")]
    (frame,) = finding["inside"]
    assert (frame["package"], frame["function"]) == ("libtorch_cuda.so", "at::detail::empty_cuda")
