// A shared library that uses the GPU, for programs that are not compiled as HIP.
#include <hip/hip_runtime.h>

#include <cstdlib>

__global__ void work(int) {}

extern "C" void launch(int threads) {
  work<<<1, threads>>>(0);
  if (hipDeviceSynchronize() != hipSuccess) abort();
}

// Freed only as the library is unloaded, which is after the program's own exit handlers.
static struct Cache {
  void* memory = nullptr;
  ~Cache() {
    if (memory) (void)hipFree(memory);
  }
} cache;

extern "C" void fill_cache() {
  launch(1);  // HIP 5.2 hangs if it has to make its first queue during the exit.
  if (hipMalloc(&cache.memory, 4096) != hipSuccess) abort();
}
