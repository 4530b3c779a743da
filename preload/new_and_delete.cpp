// The library's own `new` and `delete`, which exports.map hides from the job. The runtime's other forms call
// these. So a block from `new` must never be handed to another library to free.
#include <cstdlib>
#include <new>

#include "preload/system/small_heap.h"

void* operator new(size_t bytes) {
  if (void* block = gpumemtrace::own_heap.allocate(bytes)) return block;
  if (void* block = malloc(bytes ? bytes : 1)) return block;
  throw std::bad_alloc();
}

void operator delete(void* block) noexcept {
  if (!gpumemtrace::own_heap.release(block)) free(block);
}

void operator delete(void* block, size_t) noexcept { operator delete(block); }
