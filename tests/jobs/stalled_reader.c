// Preloaded, it stops a thread between finding its Python state and reading it, as a busy machine might.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static __thread void* state_to_stall_on;
static atomic_int is_stalled, is_done;

void* pthread_getspecific(pthread_key_t key) {
  static void* (*original)(pthread_key_t);
  if (!original) original = dlsym(RTLD_NEXT, "pthread_getspecific");
  void* value = original(key);
  if (value && value == state_to_stall_on) {
    state_to_stall_on = NULL;
    is_stalled = 1;
    usleep(200000);
  }
  return value;
}

static void wait_until_done(void) {
  while (!is_done) usleep(1000);
}

void allocate_slowly(int (*allocate)(void*, size_t), size_t size, void* state) {
  void* address;
  atexit(wait_until_done);
  state_to_stall_on = state;
  allocate(&address, size);
  is_done = 1;
  for (;;) pause();
}

// False if the allocation ended without a stall.
int wait_for_stall(void) {
  while (!is_stalled && !is_done) usleep(1000);
  return is_stalled;
}
