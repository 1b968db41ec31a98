// Kernels whose bytes and operations follow from arithmetic. Prints a sum that a wrongly replayed kernel would change.
#include <cuda_runtime.h>
#include <cstdio>
constexpr int COPIED = 1 << 26, SIDE = 4096, TILE = 128, DEPTH = 8;
__global__ void copy(const float4* from, float4* to) { size_t i = blockIdx.x * 256ul + threadIdx.x; to[i] = from[i]; }
__global__ void bump(float* x) { x[threadIdx.x] += 1; }
// Each thread has 8 x 8 elements of the product, and so does 64 * SIDE multiply-adds.
__global__ void __launch_bounds__(256) gemm(const float* a, const float* b, float* c) {
  __shared__ float4 left[DEPTH][TILE / 4], right[DEPTH][TILE / 4];
  float sums[8][8] = {};
  int t = threadIdx.x, x = t % 16, y = t / 16;
  for (int k = 0; k < SIDE; k += DEPTH) {
    left[t / 32][t % 32] = ((const float4*)(a + (k + t / 32) * SIDE + blockIdx.y * TILE))[t % 32];
    right[t / 32][t % 32] = ((const float4*)(b + (k + t / 32) * SIDE + blockIdx.x * TILE))[t % 32];
    __syncthreads();
#pragma unroll
    for (int d = 0; d < DEPTH; d++) {
      float4 l[2] = {left[d][y], left[d][y + 16]}, r[2] = {right[d][x], right[d][x + 16]};
#pragma unroll
      for (int i = 0; i < 64; i++) sums[i / 8][i % 8] += ((float*)l)[i / 8] * ((float*)r)[i % 8];
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 64; i++)
    c[(blockIdx.y * TILE + i / 32 * 64 + y * 4 + i / 8 % 4) * SIDE + blockIdx.x * TILE + i % 8 / 4 * 64 + x * 4 + i % 4] = sums[i / 8][i % 8];
}
int main() {
  float *a, *b, sum = 0;
  cudaMalloc(&a, COPIED * 16ul), cudaMalloc(&b, COPIED * 16ul), cudaMemset(a, 0, COPIED * 16ul);
  cudaStream_t stream; cudaGraph_t graph; cudaGraphExec_t exec;
  cudaStreamCreate(&stream);
  for (int round = 0; round < 3; round++) {
    bump<<<1, 32, 0, stream>>>(a);
    copy<<<COPIED / 256, 256, 0, stream>>>((float4*)a, (float4*)b);
    gemm<<<dim3(SIDE / TILE, SIDE / TILE), 256, 0, stream>>>(a, a + SIDE * SIDE, b);
  }
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  bump<<<1, 32, 0, stream>>>(a);
  cudaStreamEndCapture(stream, &graph), cudaGraphInstantiate(&exec, graph, 0), cudaGraphLaunch(exec, stream);
  bump<<<1, 32, 0, stream>>>(a);
  cudaMemcpy(&sum, a, 4, cudaMemcpyDeviceToHost);
  printf("%.0f\n", sum);
  return cudaGetLastError();
}
