// leaks MODE: programs that do or do not give back what they got.
// Tests find lines by their comments, and docs/memory.md quotes their numbers.
#include <hip/hip_runtime.h>

#include <csignal>
#include <string>
#include <thread>
#include <vector>

#include "expect.h"

#define FUNCTION __attribute__((noinline)) void

extern "C" __attribute__((weak)) void fill_cache();

__global__ void step(float*) {}

FUNCTION forgets_to_free() {
  float *kept, *forgotten;
  OK(hipMalloc(&kept, 3000000));
  OK(hipMalloc(&forgotten, 1000003));  // forgotten
  OK(hipFree(kept));
}

FUNCTION captures(bool creates_first) {
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t executable;
  OK(hipStreamCreate(&stream));
  if (creates_first) OK(hipGraphCreate(&graph, 0));  // overwritten
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  step<<<1, 1, 0, stream>>>(nullptr);
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  OK(hipGraphLaunch(executable, stream));
  OK(hipStreamSynchronize(stream));
  OK(hipGraphExecDestroy(executable));
  OK(hipGraphDestroy(graph));
  OK(hipStreamDestroy(stream));
}

FUNCTION one_of_each(bool frees) {
  void *device, *pitched, *pinned, *managed;
  size_t pitch;
  hipPitchedPtr cube;
  hipStream_t stream;
  hipEvent_t event;
  hipGraph_t graph;
  hipGraphNode_t node;
  hipGraphExec_t executable;
  OK(hipExtMallocWithFlags(&device, 11, 0));
  OK(hipMallocPitch(&pitched, &pitch, 100, 3));
  OK(hipMalloc3D(&cube, make_hipExtent(7, 5, 3)));
  OK(hipHostMalloc(&pinned, 13));
  OK(hipMallocManaged(&managed, 17));
  OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  OK(hipEventCreate(&event));
  OK(hipGraphCreate(&graph, 0));
  OK(hipGraphAddEmptyNode(&node, graph, nullptr, 0));
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  if (!frees) return;
  for (void* memory : {device, pitched, cube.ptr, managed}) OK(hipFree(memory));
  OK(hipHostFree(pinned));
  OK(hipStreamDestroy(stream));
  OK(hipEventDestroy(event));
  OK(hipGraphExecDestroy(executable));
  OK(hipGraphDestroy(graph));
}

FUNCTION arrays() {
  hipArray_t flat, cube, described, freed;
  hipChannelFormatDesc float_pairs = hipCreateChannelDesc<float2>();
  HIP_ARRAY_DESCRIPTOR half_pairs{5, 7, HIP_AD_FORMAT_HALF, 2};
  OK(hipMallocArray(&flat, &float_pairs, 10, 3));
  OK(hipMalloc3DArray(&cube, &float_pairs, make_hipExtent(4, 3, 2), 0));
  OK(hipArrayCreate(&described, &half_pairs));
  OK(hipMallocArray(&freed, &float_pairs, 1, 1));
  OK(hipFreeArray(freed));
}

FUNCTION from_a_pool() {
  void *forgotten, *freed;
  OK(hipMallocAsync(&forgotten, 77, nullptr));
  OK(hipMallocAsync(&freed, 78, nullptr));
  OK(hipFreeAsync(freed, nullptr));
  OK(hipDeviceSynchronize());
}

// Threads are given each other's addresses, into variables that hold them already.
FUNCTION churns() {
  std::vector<std::thread> threads;
  for (int t = 0; t < 4; t++)
    threads.emplace_back([] {
      void* memory;
      for (int i = 0; i < 50; i++) {
        OK(hipMalloc(&memory, 1024));
        OK(hipFree(memory));
      }
    });
  for (auto& thread : threads) thread.join();
}

// A failed call leaves its variable alone, whatever that holds.
FUNCTION fails() {
  hipStream_t stream = (hipStream_t)8;
  EXPECT(hipStreamCreateWithFlags(&stream, 0xffff) != hipSuccess && stream == (hipStream_t)8);
}

int main(int, char** argv) {
  std::string mode = argv[1];
  if (mode == "typical") forgets_to_free(), captures(true);
  if (mode == "clean") one_of_each(true), captures(false), churns(), fails();
  if (mode == "each") one_of_each(false);
  if (mode == "arrays") arrays();
  if (mode == "pool") from_a_pool();
  if (mode == "reset") {
    forgets_to_free();
    OK(hipDeviceReset());
  }
  if (mode == "killed") forgets_to_free(), raise(SIGKILL);
  if (mode == "failing") return forgets_to_free(), 7;
  if (mode == "library") fill_cache();
}
