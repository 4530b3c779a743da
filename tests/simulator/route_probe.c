// Preloaded, it prints the route by which each allocation reaches the driver. It can also be injected.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef int (*GetProcAddress)(const char*, void**, int, uint64_t, void*);
static GetProcAddress real_get_proc_address;
static int (*real_allocate)(uint64_t*, size_t);
static int (*real_free)(uint64_t);
static int (*real_create)(uint64_t*, size_t, const void*, uint64_t);

static int watch_allocate(uint64_t* address, size_t size) {
  printf("cuMemAlloc %zu\n", size);
  return real_allocate(address, size);
}

static int watch_free(uint64_t address) {
  printf("cuMemFree %s\n", address ? "block" : "null");
  return real_free(address);
}

static int watch_create(uint64_t* handle, size_t size, const void* properties, uint64_t flags) {
  const int status = real_create(handle, size, properties, flags);
  printf("cuMemCreate %zu returned %d\n", size, status);
  return status;
}

#define WRAP(wanted, real, wrapper) \
  if (strcmp(name, wanted) == 0) (real) = *out, *out = (wrapper)

static int get_proc_address(const char* name, void** out, int version, uint64_t flags, void* result) {
  const int status = real_get_proc_address(name, out, version, flags, result);
  WRAP("cuGetProcAddress", real_get_proc_address, get_proc_address);
  WRAP("cuMemAlloc", real_allocate, watch_allocate);
  WRAP("cuMemFree", real_free, watch_free);
  WRAP("cuMemCreate", real_create, watch_create);
  return status;
}

void* dlsym(void* library, const char* name) {
  void* (*real_dlsym)(void*, const char*) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
  void* address = real_dlsym(library, name);
  void** out = &address;
  WRAP("cuGetProcAddress_v2", real_get_proc_address, get_proc_address);
  return address;
}

int cuMemAlloc_v2(void) { return puts("the exported symbol was called"); }

int InitializeInjection(void) { return puts("injected"); }
