"""A package with torch's names and none of its work, on which the agent starts in any Python."""

from support import execute, write_job

EXTENSION = """
    namespace c10 { struct GradMode { static bool is_enabled(); }; }
    bool c10::GradMode::is_enabled() { return true; }
    extern "C" void PyInit__C() {}
"""
# Most entry points are missing, as some are from any version.
OUTLINE = {
    "__init__.py": """
        import ctypes
        ctypes.PyDLL(f"{__path__[0]}/_C.so").PyInit__C
        from . import autograd, nn
        from .optim import optimizer
        from .serialization import save
    """,
    "autograd.py": """
        def backward(work):
            return work()

        def grad(work):
            return work()
    """,
    "serialization.py": """
        import pickle

        def save(obj, f, protocol=2):
            "Saves."
            pickle.dump(obj, f, protocol)

        load = pickle.load
    """,
    "nn/__init__.py": "from .modules.module import Module",
    "nn/modules/module.py": """
        class Module:
            def __init__(self):
                self._modules, self.training = {}, True

            def __call__(self, *args, **kwargs):
                return self.forward(*args, **kwargs)

            def state_dict(self):
                return {}

            def to(self):
                return self

            def cuda(self):
                return self
    """,
    "optim/optimizer.py": """
        import functools

        class Optimizer:
            def __init__(self):
                self._patch_step_function()

            def _patch_step_function(self):
                step = type(self).step
                type(self).step = functools.wraps(step)(lambda *args, **kwargs: step(*args, **kwargs))

            def step(self):
                pass
    """,
}


def write_outline(folder, changes=None, extension=EXTENSION):
    """`changes` adds or replaces files. Returns the folder, for PYTHONPATH."""
    package = folder / "torch"
    for name, source in {**OUTLINE, **(changes or {})}.items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        write_job(package, source, name)
    execute("c++", "-shared", "-fPIC", write_job(package, extension, "_C.cpp"), "-o", package / "_C.so")
    return folder
