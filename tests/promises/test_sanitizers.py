"""The library stays out of the way of the sanitizers that replace the job's malloc."""

import pytest
from support import LIBRARY, execute, on_gpus, summarise, write_job

ALLOCATE = """
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <stddef.h>
    static void* cuda;
    #define CALL(name, ...) ((int (*)())dlsym(cuda, name))(__VA_ARGS__)
    static void start(void) {
      void* context;
      cuda = dlopen("libcuda.so.1", RTLD_NOW);
      CALL("cuInit", 0), CALL("cuDevicePrimaryCtxRetain", &context, 0), CALL("cuCtxSetCurrent", context);
    }
    // Each depth is a new stack, and a new site.
    static void allocate(int depth) {
      void* address;
      CALL("cuMemAlloc_v2", &address, (size_t)4096);
      if (depth) allocate(depth - 1);
    }
"""
# As docs/reference/limits.md asks.
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "verify_asan_link_order=0",
    "TSAN_OPTIONS": "ignore_noninstrumented_modules=1",
}


def output_of(folder, source, *flags):
    execute("cc", *flags, write_job(folder, ALLOCATE + source, "job.c"), "-ldl", "-o", folder / "job")
    environment = {"GPUMEMTRACE_QUIET": "1", "LD_PRELOAD": str(LIBRARY), **SANITIZER_OPTIONS}
    result = execute(*on_gpus(), folder / "job", cwd=folder, env=environment)
    assert summarise(folder)["devices"][0]["driver"]["allocations"] == 100
    return result.stdout + result.stderr


@pytest.mark.parametrize(
    "flags", ["leak", "address", "address -static-libasan", "thread", "thread -static-libtsan"]
)
def test_a_job_under_a_sanitizer_runs_and_hears_of_no_fault(tmp_path, flags):
    source = """
    int main(void) { start(), allocate(99); }
    """
    assert output_of(tmp_path, source, *f"-fsanitize={flags}".split()) == ""
