"""The library stays out of the way of the job's malloc, and of the sanitizers that replace it."""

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


def output_of(folder, source, *flags, allocations=100):
    execute("cc", *flags, write_job(folder, ALLOCATE + source, "job.c"), "-ldl", "-o", folder / "job")
    environment = {"GPUMEMTRACE_QUIET": "1", "LD_PRELOAD": str(LIBRARY), **SANITIZER_OPTIONS}
    result = execute(*on_gpus(), folder / "job", cwd=folder, env=environment)
    assert summarise(folder)["devices"][0]["driver"]["allocations"] == allocations
    return result.stdout + result.stderr


def test_new_stacks_take_no_small_blocks_from_malloc(tmp_path):
    source = """
    #include <stdio.h>
    #include <string.h>
    void* __libc_malloc(size_t);
    static __thread int is_counting, count;
    void* malloc(size_t bytes) {
      Dl_info caller;
      if (is_counting && bytes <= 1024 && dladdr(__builtin_return_address(0), &caller))
        count += strstr(caller.dli_fname, "/libgpumemtrace.so") != NULL;
      return __libc_malloc(bytes);
    }
    int main(void) {
      start(), allocate(0);
      is_counting = 1, allocate(98), is_counting = 0;
      printf("%d", count);
    }
    """
    assert output_of(tmp_path, source) == "0"


def test_recording_goes_on_when_the_librarys_own_heap_is_full(tmp_path):
    # The ledger needs 80 bytes for each live block, and the heap has 16 MiB.
    source = """
    static void* blocks[250000];
    int main(void) {
      start();
      for (int i = 0; i < 250000; ++i) CALL("cuMemAlloc_v2", &blocks[i], (size_t)512);
      allocate(99);
      for (int i = 0; i < 250000; ++i) CALL("cuMemFree_v2", blocks[i]);
    }
    """
    assert output_of(tmp_path, source, allocations=250_100) == ""
    driver = summarise(tmp_path)["devices"][0]["driver"]
    assert (driver["peak_bytes"], driver["final_bytes"]) == (250_000 * 512 + 100 * 4096, 100 * 4096)


@pytest.mark.parametrize(
    "flags", ["leak", "address", "address -static-libasan", "thread", "thread -static-libtsan"]
)
def test_a_job_under_a_sanitizer_runs_and_hears_of_no_fault(tmp_path, flags):
    source = """
    int main(void) { start(), allocate(99); }
    """
    assert output_of(tmp_path, source, *f"-fsanitize={flags}".split()) == ""
