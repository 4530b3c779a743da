// Preloaded, it shows a process the kernel's files that a test has written under OTHER_ROOT.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

FILE* fopen(const char* path, const char* mode) {
  char other[4096];
  snprintf(other, sizeof other, "%s%s", getenv("OTHER_ROOT"), path);
  FILE* (*original)(const char*, const char*) = dlsym(RTLD_NEXT, "fopen");
  return original(access(other, F_OK) == 0 ? other : path, mode);
}
