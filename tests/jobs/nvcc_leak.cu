// Leaks 3 MiB twenty times, beside a static variable and a kernel.
#include <cuda_runtime.h>

__device__ float table[1 << 20];

__global__ void fill(float* values) { values[threadIdx.x] = table[threadIdx.x]++; }

int main() {
  for (int step = 0; step < 20; ++step) {
    float *scratch = nullptr, *kept = nullptr;
    if (cudaMalloc(&scratch, 8 << 20)) return 1;
    if (cudaMalloc(&kept, 3 << 20)) return 1;  // leaks
    fill<<<1, 32>>>(kept);
    if (cudaFree(scratch)) return 1;
  }
  return cudaDeviceSynchronize();
}
