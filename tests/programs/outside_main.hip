// A library that opens a range before `main`, and launches kernels from an exit handler and from its destructor.
#include <hip/hip_runtime.h>

#include <thread>

#include "expect.h"

extern "C" int roctxRangePushA(const char*) __attribute__((weak));
extern "C" __global__ void work() {}

static hipStream_t stream;

// By the time of the exit, HIP 7 has destroyed the main thread's state.
static void launch(int waves) {
  std::thread([=] {
    work<<<waves, 64, 0, stream>>>();
    OK(hipGetLastError());
    OK(hipStreamSynchronize(stream));
  }).join();
}

__attribute__((constructor)) static void before_main() {
  if (roctxRangePushA) roctxRangePushA("start-up");
}

__attribute__((destructor)) static void after_main() { launch(3); }

extern "C" int main(int, char**) {
  atexit([] { launch(2); });
  OK(hipStreamCreate(&stream));
  launch(1);
}
