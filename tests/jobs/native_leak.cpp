// Leaks 2 MiB a step through a function that is inlined in two places, and 1 MiB through a header's template.
#include <cuda_runtime.h>

#include <vector>

namespace store {

template <class T>
struct Pool {
  [[gnu::always_inline]] void keep(size_t bytes) {
    void* block = nullptr;
    cudaMalloc(&block, bytes);  // keep
    blocks.push_back(static_cast<T*>(block));
  }
  std::vector<T*> blocks;
};

}  // namespace store

int main() {
  store::Pool<char> pool;
  const auto work = [](int) __attribute__((noinline)) {
    float* scratch = nullptr;
    cudaMalloc(&scratch, 8 << 20);  // scratch
    cudaFree(scratch);
  };
  for (int step = 0; step < 20; ++step) {
    work(step);
    pool.keep(1 << 20);
    pool.keep(1 << 20);
    float* typed = nullptr;
    cudaMalloc(&typed, 1 << 20);  // typed
  }
}
