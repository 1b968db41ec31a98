// driver_calls: gives the GPU work through the runtime and straight through the driver.
// The comments at the ends of lines are what the check looks for.
#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

#define OK(call) do { if (int status = (call)) fprintf(stderr, #call ": %d\n", status), exit(99); } while (0)

__global__ void by_runtime() {}
__global__ void by_driver() {}
__global__ void by_config() {}

__attribute__((noinline)) static void step() {
  by_runtime<<<1, 32>>>();  // by_runtime
  OK(cudaDeviceSynchronize());
}

int main() {
  static char host[1000];
  CUfunction plain, configured;
  CUstream stream;
  CUevent event;
  CUdeviceptr memory;
  OK(cudaFree(nullptr));
  step();
  OK(cudaGetFuncBySymbol(&plain, (void*)by_driver));
  OK(cudaGetFuncBySymbol(&configured, (void*)by_config));
  OK(cuStreamCreate(&stream, 0));
  OK(cuEventCreate(&event, 0));
  OK(cuMemAlloc(&memory, 4096));
  OK(cuLaunchKernel(plain, 1, 1, 1, 32, 1, 1, 0, stream, nullptr, nullptr));  // by_driver
  CUlaunchConfig config = {1, 1, 1, 32, 1, 1, 0, stream};
  OK(cuLaunchKernelEx(&config, configured, nullptr, nullptr));  // by_config
  OK(cuMemsetD32Async(memory, 0, 25, stream));  // FillBuffer
  OK(cuMemcpyHtoDAsync(memory, host, 500, stream));  // CopyHostToDevice
  OK(cuEventRecord(event, stream));
  OK(cuStreamSynchronize(stream));
  OK(cuMemcpyDtoH(host, memory, 1000));  // CopyDeviceToHost
}
