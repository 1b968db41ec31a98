// A small HIP program to profile. It checks its results on the CPU, and fails if one is wrong.
// Its dispatches: 0 and 1 fill, 2 to 5 saxpy, 6 blas::sum<float, 256>.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call)                                                        \
  do {                                                                     \
    if (hipError_t error = (call); error != hipSuccess) {                  \
      std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(error));   \
      std::exit(1);                                                        \
    }                                                                      \
  } while (0)

constexpr int kElements = 1 << 18, kThreads = 256, kBlocks = kElements / kThreads, kSteps = 4;

__global__ void fill(float* values, int mask) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = i & mask;
}

__global__ void saxpy(float a, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] += a * x[i];
}

namespace blas {
template <class T, int Threads>
__global__ void sum(const T* values, T* block_sums) {
  __shared__ T partial[Threads];
  partial[threadIdx.x] = values[blockIdx.x * Threads + threadIdx.x];
  for (int half = Threads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) block_sums[blockIdx.x] = partial[0];
}
}  // namespace blas

int main() {
  float *x, *y, *sums;
  CHECK(hipMalloc(&x, kElements * sizeof(float)));
  CHECK(hipMalloc(&y, kElements * sizeof(float)));
  // The GPU writes these straight to the host, so the runtime needs no copy kernel of its own.
  CHECK(hipHostMalloc(&sums, kBlocks * sizeof(float)));

  fill<<<kBlocks, kThreads>>>(x, 1023);
  fill<<<kBlocks, kThreads>>>(y, 7);
  for (int step = 0; step < kSteps; step++) saxpy<<<kBlocks, kThreads>>>(2.0f, x, y);
  blas::sum<float, kThreads><<<kBlocks, kThreads>>>(y, sums);
  CHECK(hipGetLastError());
  CHECK(hipDeviceSynchronize());

  // All values are whole and below 2^24, so the sums are exact in any order.
  std::vector<float> expected(kBlocks);
  for (int i = 0; i < kElements; i++) expected[i / kThreads] += (i & 7) + kSteps * 2.0f * (i & 1023);
  int wrong = 0;
  for (int block = 0; block < kBlocks; block++) wrong += sums[block] != expected[block];
  std::printf("vectors: %d of %d sums are right\n", kBlocks - wrong, kBlocks);

  CHECK(hipFree(x));
  CHECK(hipFree(y));
  CHECK(hipHostFree(sums));
  return wrong != 0;
}
