"""On a Python or a PyTorch that we do not know, we record what we can and say at once what is missing."""

import ast
import re
import sys

import pytest
from interpreters import PREFIXES, interpreter, names
from support import JOBS, MIB, PYTHON, ROOT, execute, lines_with, record, write_job
from torch_outline import EXTENSION, OUTLINE, write_outline

# It ends only when it has heard from us, or after 20 s.
JOB = """
    import os, select, sys
    import driver

    terminal, (heard, said) = os.dup(2), os.pipe()
    os.dup2(said, 2)
    exec(sys.argv[1])
    driver.start()
    driver.allocate(driver.MIB)
    exec(sys.argv[2])
    assert select.select([heard], [], [], 20)[0]
    os.dup2(terminal, 2)
    os.write(2, os.read(heard, 10_000))
"""
TRAIN = "import torch; model = torch.nn.Module(); model.to(); torch.optim.optimizer.Optimizer().step()"

REPORTS = """
    #include <cstddef>
    namespace c10 {
    struct Device { char type, index; };
    void reportMemoryUsageToProfiler(void*, long, USAGE, size_t, Device);
    void reportOutOfMemoryToProfiler(long, size_t, size_t, Device);
    }
    #ifdef DEFINE
    void c10::reportMemoryUsageToProfiler(void*, long, USAGE, size_t, Device) {}
    void c10::reportOutOfMemoryToProfiler(long, size_t, size_t, Device) {}
    #else
    void allocate() { c10::reportMemoryUsageToProfiler(0, 0, 0, 0, {}); }
    void fail() { FAIL; }
    #endif
"""
ENGINE = """
    namespace std { template <class> struct shared_ptr {}; }
    namespace torch::autograd {
    struct Node; struct GraphTask; struct InputBuffer; struct ReadyQueue;
    using Task = std::shared_ptr<GraphTask>;
    using Queue = std::shared_ptr<ReadyQueue>;
    struct Engine {
      void compute_dependencies(Node*, GraphTask&, unsigned long);
      void evaluate_function(Task&, Node*, InputBuffer&, const Queue&);
    };
    void Engine::compute_dependencies(Node*, GraphTask&, unsigned long) {}
    void Engine::evaluate_function(Task&, Node*, InputBuffer&, const Queue&) {}
    void run(Engine& engine, GraphTask& graph, Task& task, InputBuffer& inputs) {
      engine.compute_dependencies(nullptr, graph, 0);
      engine.evaluate_function(task, nullptr, inputs, {});
    }
    }
"""


def run_job(folder, before="", after="", python=PYTHON):
    """Gives the run and its one notice, which came while the job was running."""
    job = write_job(folder, JOB)
    run = record(folder / "trace", python, job, before, after, env={"PYTHONPATH": f"{folder}:{JOBS}"})
    (notice,) = [text for (text,) in run.query("SELECT text FROM notices") if "CUPTI" not in text]
    assert run.stderr.count(f"gpumemtrace: {notice}\n") == 1
    assert run.query("SELECT live_bytes FROM sites WHERE layer = 'driver'") == [(MIB,)]
    return run, notice


def torch_of(version, cuda="def _lazy_call(function): function()", **changes):
    """Changes to the outline, which has too little of torch._C for an inventory."""
    start = OUTLINE["__init__.py"] + "    from . import version, cuda"
    return {"__init__.py": start, "version.py": f"__version__ = {version!r}", "cuda.py": cuda, **changes}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (torch_of("2.0.1+cu117"), ("2.0.1+cu117", "older", "2.1")),
        (torch_of("2.10.0"), ("2.10.0", "lacks")),
        (torch_of("3.0", cuda=""), ("3.0", "CUDA starts")),
    ],
)
def test_phases_outlast_an_agent_that_cannot_inspect(tmp_path, changes, cause):
    write_outline(tmp_path, changes)
    run, notice = run_job(tmp_path, "import torch", TRAIN)
    assert lines_with(notice, *cause, "kinds", "holders")
    assert {("Module.to",), ("Optimizer.step",)} <= set(run.query("SELECT name FROM phases"))


def test_a_missing_entry_point(tmp_path):
    write_outline(tmp_path, {**torch_of("3.0"), "optim/optimizer.py": "class Optimizer: pass"})
    job = write_job(tmp_path, "import driver, torch; driver.start()")
    run = record(tmp_path / "trace", PYTHON, job, env={"PYTHONPATH": str(JOBS)})
    notices = "\n".join(text for (text,) in run.query("SELECT text FROM notices"))
    assert lines_with(notices, "PyTorch 3.0", "Optimizer._patch_step_function", "optimizer steps")


@pytest.mark.skipif(
    sys.version_info[:2] != (3, 11), reason="only there does a watched function change its type"
)
@pytest.mark.parametrize(("version", "is_plain"), [("2.1.2", True), ("2.11.0", False)])
def test_a_compiler_that_compares_types_exactly_sees_plain_functions(tmp_path, version, is_plain):
    compiler = {"_dynamo/__init__.py": "", "_dynamo/convert_frame.py": "def _compile(work): return work()"}
    write_outline(tmp_path, {**torch_of(version), **compiler})
    source = """
        import contextlib, json, types
        from torch import save
        import torch._dynamo.convert_frame as compiler

        def look():
            return type(save) is types.FunctionType

        during = compiler._compile(*[look])  # through C, as under Dynamo's evaluator
        with contextlib.suppress(TypeError):
            compiler._compile(*[None])
        print(json.dumps([during, look()]))
    """
    assert record(tmp_path / "trace", PYTHON, write_job(tmp_path, source)).printed == [is_plain, False]


def test_a_process_that_only_imports_such_a_pytorch_hears_nothing(tmp_path):
    write_outline(tmp_path, torch_of("2.0.1"))
    run = record(tmp_path / "trace", PYTHON, write_job(tmp_path, "import torch"))
    assert "2.0.1" not in run.stderr


def test_the_agent_starts_without_the_symbol_for_gradients(tmp_path):
    write_outline(tmp_path, extension=EXTENSION.replace("GradMode", "Renamed"))
    run, notice = run_job(tmp_path, "import torch", TRAIN)
    assert "gradients" in notice
    assert ("Optimizer.step",) in run.query("SELECT name FROM phases")


def test_the_agent_looks_up_private_names_only_as_it_loads():
    """Else a PyTorch that lacks one would be found out at the failure that we were there to explain."""
    late = [
        f"{path.name}:{node.lineno}"
        for path in (ROOT / "python" / "agent").rglob("*.py")
        for function in ast.walk(ast.parse(path.read_text()))
        if isinstance(function, (ast.FunctionDef, ast.Lambda))
        for node in ast.walk(function)
        if isinstance(node, ast.Attribute) and node.attr == "_C"
    ]
    assert late == []


@pytest.mark.parametrize(
    ("flags", "is_late", "lost"),
    [
        (["-DUSAGE=int"], False, "segments"),
        (["-DFAIL="], True, "out-of-memory"),
        (["-Wl,-Bsymbolic"], False, "backward"),
    ],
)
def test_libraries_that_do_not_call_our_hooks(tmp_path, flags, is_late, lost):
    usual = ["-w", "-DUSAGE=size_t", "-DFAIL=c10::reportOutOfMemoryToProfiler(0, 0, 0, {})"]

    def build(name, source, *more):
        source = write_job(tmp_path, source, f"{name}.cpp")
        execute("c++", "-shared", "-fPIC", "-nostdlib", *usual, *flags, source, *more, "-o", tmp_path / name)
        return f"ctypes.CDLL({str(tmp_path / name)!r})"

    build("libc10.so", REPORTS, "-DDEFINE")
    loads = build("libc10_cuda.so", REPORTS, tmp_path / "libc10.so"), build("libtorch_cpu.so", ENGINE)
    write_outline(tmp_path)
    imports = "; ".join(["import ctypes", *loads, "import torch"])
    _, notice = run_job(tmp_path, *(("", imports) if is_late else (imports, "")))
    assert re.findall("segments|out-of-memory|backward", notice) == [lost]


@pytest.mark.skipif(not PREFIXES, reason="needs `make pythons`")
def test_an_unknown_python(tmp_path):
    future = 'const char* Py_GetVersion(void) { return "3.99.0 (main) [GCC]"; }'
    python = interpreter(names("dynamic")[0], tmp_path, future)
    write_outline(tmp_path)
    run, notice = run_job(tmp_path, "import torch", TRAIN, python)
    assert lines_with(notice, "3.99.0", "stacks", "lines", "phases")
    assert run.query("SELECT stack, native_stack > 0 FROM sites WHERE layer = 'driver'") == [(0, 1)]
    assert not run.query("SELECT * FROM phases WHERE name LIKE 'Module.%'")


@pytest.mark.skipif(not PREFIXES, reason="needs `make pythons`")
def test_a_python_that_is_loaded_after_cuda(tmp_path):
    first = """
        __attribute__((constructor)) static void use_cuda(void) {
          void *cuda = dlopen("libcuda.so.1", RTLD_NOW), *context;
          ((int (*)(int))dlsym(cuda, "cuInit"))(0);
          ((int (*)(void**, int))dlsym(cuda, "cuDevicePrimaryCtxRetain"))(&context, 0);
        }
    """
    python = interpreter(names("local")[0], tmp_path, first)
    write_outline(tmp_path)
    _, notice = run_job(tmp_path, after="import torch", python=python)
    assert lines_with(notice, "Python", "after CUDA")
