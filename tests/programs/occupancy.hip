// Launches kernels of many shapes, and prints the runtime's occupancy for each: name, threads, LDS and workgroups.
// nvcc builds it too, for the checks on an NVIDIA GPU.
#include <cstdio>
#include <cstdlib>
#include <initializer_list>

#ifdef __NVCC__
#define RUNTIME(name) cuda##name
#else
#include <hip/hip_runtime.h>
#define RUNTIME(name) hip##name
#endif

#define CHECK(call) ((call) == RUNTIME(Success) ? void() : (std::printf("failed: %s\n", #call), std::exit(1)))

// Keeps N values alive through a loop, each in a register while there are enough.
template <int N>
__device__ __forceinline__ void churn(float* data, int rounds) {
  float values[N];
#pragma unroll
  for (int i = 0; i < N; i++) values[i] = data[threadIdx.x + i];
#pragma unroll 1
  for (int round = 0; round < rounds; round++) {
#pragma unroll
    for (int i = 0; i < N; i++) values[i] = values[i] * values[(i + 1) % N] + 1;
  }
  float sum = 0;
#pragma unroll
  for (int i = 0; i < N; i++) sum += values[i];
  data[threadIdx.x] = sum;
}

template <int N>
__global__ void __launch_bounds__(256) registers(float* data, int rounds) {
  churn<N>(data, rounds);
}

__global__ void __launch_bounds__(1024) spilling(float* data, int rounds) { churn<160>(data, rounds); }

template <int N>
__global__ void tiled(float* data, int rounds) {
  __shared__ float tile[N];
  tile[threadIdx.x % N] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = tile[(threadIdx.x + rounds) % N];
}

__global__ void plain(float* data, int rounds) { data[threadIdx.x] += rounds; }

// Each step needs the one before, so the compiler cannot pack two into one instruction.
__global__ void chain(float* data, int rounds) {
  float value = data[threadIdx.x];
  for (int round = 0; round < rounds; round++) value = fmaf(value, value, 1);
  data[threadIdx.x] = value;
}

float* data;

void launch(const char* name, void (*kernel)(float*, int), int threads, int dynamic_lds = 0) {
  int workgroups;
  RUNTIME(FuncAttributes) attributes;
  CHECK(RUNTIME(FuncGetAttributes)(&attributes, (const void*)kernel));
  CHECK(RUNTIME(OccupancyMaxActiveBlocksPerMultiprocessor)(&workgroups, kernel, threads, dynamic_lds));
  kernel<<<1, threads, dynamic_lds>>>(data, 1);
  CHECK(RUNTIME(GetLastError)());
  CHECK(RUNTIME(DeviceSynchronize)());
  std::printf("%s %d %zu %d\n", name, threads, attributes.sharedSizeBytes + dynamic_lds, workgroups);
}

#define LAUNCH(kernel, ...) launch(#kernel, kernel, __VA_ARGS__)

int main() {
  CHECK(RUNTIME(Malloc)(&data, 2048 * sizeof(float)));
  for (int threads : {1, 32, 64, 65, 96, 192, 256, 320, 640, 1024}) LAUNCH(plain, threads);
  for (int lds : {2048, 7168, 10240, 13000, 21600, 49152}) LAUNCH(plain, 64, lds);
  for (int threads : {64, 96, 192, 256}) {
    LAUNCH(registers<24>, threads);
    LAUNCH(registers<48>, threads);
    LAUNCH(registers<70>, threads);
    LAUNCH(registers<100>, threads);
    LAUNCH(registers<150>, threads);
    LAUNCH(registers<220>, threads);
    LAUNCH(tiled<1024>, threads);
    LAUNCH(tiled<3072>, threads, 4096);
    LAUNCH(tiled<10240>, threads);
  }
  LAUNCH(spilling, 1024);
  chain<<<1, 256>>>(data, 50);
  CHECK(RUNTIME(DeviceSynchronize)());
}
