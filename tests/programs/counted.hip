// Kernels whose counter values follow from their source.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "expect.h"

// Each wave issues exactly Count vector instructions, since the compiler has nothing to add.
template <int Count>
__global__ void valu() {
  asm volatile(".rept %0\n v_mov_b32 v1, 0\n .endr" ::"n"(Count) : "v1");
}

__global__ void stream_copy(const float4* from, float4* to) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  to[i] = from[i];
}

// Ends only once its partner has started.
__global__ void handshake(int* flags, int own) {
  __hip_atomic_store(&flags[own], 1, __ATOMIC_SEQ_CST, __HIP_MEMORY_SCOPE_SYSTEM);
  while (!__hip_atomic_load(&flags[1 - own], __ATOMIC_SEQ_CST, __HIP_MEMORY_SCOPE_SYSTEM)) __builtin_amdgcn_s_sleep(64);
}

// Waves: 32, 6, 5 and 16.
static void launch(int kind, hipStream_t stream) {
  if (kind == 0) valu<100><<<8, 256, 0, stream>>>();
  if (kind == 1) valu<7><<<3, 100, 0, stream>>>();
  if (kind == 2) valu<31><<<5, 1, 0, stream>>>();
  if (kind == 3) valu<250><<<16, 64, 0, stream>>>();
}

static hipStream_t new_stream() {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

// Each of four threads launches its own kind of kernel on its own stream.
static void four_streams(int rounds) {
  std::vector<std::thread> threads;
  for (int kind = 0; kind < 4; kind++) {
    threads.emplace_back([=, stream = new_stream()] {
      for (int round = 0; round < rounds; round++) launch(kind, stream);
      OK(hipStreamSynchronize(stream));
    });
  }
  for (auto& thread : threads) thread.join();
}

// Two streams that take turns by waiting for each other's events.
static void ping_pong(int rounds) {
  hipStream_t streams[] = {new_stream(), new_stream()};
  hipEvent_t event;
  OK(hipEventCreate(&event));
  for (int round = 0; round < rounds; round++) {
    launch(round % 2, streams[round % 2]);
    OK(hipEventRecord(event, streams[round % 2]));
    OK(hipStreamWaitEvent(streams[1 - round % 2], event, 0));
  }
}

static void copy(int bytes) {
  float4 *from, *to;
  OK(hipMalloc(&from, bytes));
  OK(hipMalloc(&to, bytes));
  stream_copy<<<bytes / sizeof(float4) / 256, 256>>>(from, to);
}

static void shake_hands() {
  int* flags;
  OK(hipHostMalloc(&flags, 2 * sizeof(int)));
  flags[0] = flags[1] = 0;
  hipStream_t streams[] = {new_stream(), new_stream()};
  for (int own = 0; own < 2; own++) handshake<<<1, 1, 0, streams[own]>>>(flags, own);
  OK(hipDeviceSynchronize());
  launch(0, streams[0]);
}

// counted each|streams|events|copy|handshake|leave|stdin|gpus [N]
int main(int argc, char** argv) {
  std::string mode = argc > 1 ? argv[1] : "each";
  int n = argc > 2 ? std::atoi(argv[2]) : 4;
  if (mode == "stdin" && std::scanf("%d", &n) != 1) n = 1;
  if (mode == "each" || mode == "stdin" || mode == "leave") {
    for (int i = 0; i < n; i++) launch(i % 4, nullptr);
  }
  for (int gpu = 0; mode == "gpus" && gpu < n; gpu++) {
    OK(hipSetDevice(gpu));
    launch(gpu, nullptr);
    OK(hipDeviceSynchronize());
  }
  if (mode == "streams") four_streams(n);
  if (mode == "events") ping_pong(n);
  if (mode == "copy") copy(n);
  if (mode == "handshake") shake_hands();
  OK(hipGetLastError());
  if (mode != "leave") OK(hipDeviceSynchronize());
}
