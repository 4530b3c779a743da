// Gives PyTorch's large host tensors addresses for which no memory is reserved. Linux refuses malloc a block
// that is larger than the machine's memory, and refuses to fork a process that has one, even if it is never
// written. simulator/python/weights/ sees to it that weights are not.
#include <dlfcn.h>
#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

#include "simulator/common/sizes.h"

namespace {

constexpr size_t kSmallestMapped = simulator::kMiB;

// At the start of the tensor's first page, where it can be looked for whoever made the block.
struct alignas(64) Header {
  uintptr_t seal;
  size_t mapped_size;

  uintptr_t expected_seal() const { return reinterpret_cast<uintptr_t>(this) ^ 0x9e3779b97f4a7c15; }
};

// Python loads PyTorch privately, so RTLD_NEXT would not find it.
template <class Signature>
Signature* original(const char* name) {
  return reinterpret_cast<Signature*>(dlsym(dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD), name));
}

}  // namespace

namespace c10 {

void* alloc_cpu(size_t size) {
  if (size >= kSmallestMapped && size <= PTRDIFF_MAX) {
    const size_t mapped_size = sizeof(Header) + size;
    void* start = mmap(nullptr, mapped_size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start != MAP_FAILED) {
      // With transparent huge pages, one written byte would cost 2 MiB.
      madvise(start, mapped_size, MADV_NOHUGEPAGE);
      auto* header = static_cast<Header*>(start);
      *header = {header->expected_seal(), mapped_size};
      return header + 1;
    }
  }
  static const auto allocate = original<void*(size_t)>("_ZN3c109alloc_cpuEm");
  return allocate(size);
}

void free_cpu(void* data) {
  if (reinterpret_cast<uintptr_t>(data) % simulator::kHostPage == sizeof(Header)) {
    Header* header = static_cast<Header*>(data) - 1;
    if (header->seal == header->expected_seal()) {
      munmap(header, header->mapped_size);
      return;
    }
  }
  static const auto release = original<void(void*)>("_ZN3c108free_cpuEPv");
  release(data);
}

}  // namespace c10
