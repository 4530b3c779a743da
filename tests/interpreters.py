"""The Pythons under test: this one, and each that `make pythons` has installed, linked in each way."""

import re

from support import PYTHON, ROOT, execute, write_job

PREFIXES = {path.parts[-3]: path.parent.parent for path in sorted(ROOT.glob("build/pythons/*/bin/python"))}

LINKED = """
    int Py_BytesMain(int, char**);
    int main(int count, char** words) { return Py_BytesMain(count, words); }
"""
OPENED = """
    #include <dlfcn.h>
    int main(int count, char** words) {
      int (*run)(int, char**) = dlsym(dlopen(PLUGIN, RTLD_NOW | RTLD_LOCAL), "Py_BytesMain");
      return dlsym(RTLD_DEFAULT, "Py_BytesMain") ? 99 : run(count, words);
    }
"""
# Python's extensions look for the interpreter among the global symbols, unless they are loaded together.
NOT_NEEDED_BY_JOBS = re.compile(
    "_test|_ctypes_test|_tkinter|_curses|_sqlite|_codecs|_dbm|_gdbm|nis|readline|xx"
)


def names(*linkages):
    return [f"{version}-{linkage}" for version in PREFIXES for linkage in linkages]


def needs_libpython(program):
    return "[libpython3" in execute("readelf", "--dynamic", program).stdout


def interpreter(name, folder, source=""):
    """The program for a name such as 3.12-dynamic. `source` is more C, for one that has to be built."""
    if name == "own":
        return PYTHON
    version, linkage = name.split("-")
    libraries = PREFIXES[version] / "lib"
    program = PREFIXES[version] / "bin" / "python" if linkage == "static" else folder / "python"
    libpython = [libraries / f"libpython{version}.so", f"-Wl,-rpath,{libraries}"]
    if linkage == "dynamic":
        execute("cc", "-rdynamic", write_job(folder, LINKED + source, "python.c"), *libpython, "-o", program)
    if linkage == "local":
        extensions = (libraries / f"python{version}" / "lib-dynload").glob("*.so")
        needed = [path for path in extensions if not NOT_NEEDED_BY_JOBS.match(path.name)]
        plugin = folder / "plugin.so"
        execute("cc", "-shared", "-Wl,--no-as-needed", *libpython, *needed, "-o", plugin)
        host = write_job(folder, OPENED + source, "python.c")
        execute("cc", f'-DPLUGIN="{plugin}"', host, "-ldl", "-o", program)
    assert needs_libpython(program) == (linkage == "dynamic")
    return program
