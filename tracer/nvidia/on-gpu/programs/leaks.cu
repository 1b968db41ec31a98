// Uses each kind of memory and object. With an argument, it keeps those on the lines that say so.
#include <cuda.h>
#include <cuda_runtime.h>
__global__ void touch(char* x) { *x = 1; }
int main(int argc, char**) {
  char *first, *plain, *pooled, *own, *managed, *host, *pitched; size_t pitch; CUdeviceptr raw;
  cudaStream_t stream; cudaEvent_t event; cudaMemPool_t pool; cudaGraph_t graph; cudaGraphExec_t exec;
  cudaMalloc(&first, 10), cudaDeviceReset();
  cudaStreamCreate(&stream), cudaEventCreate(&event);
  cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice, 0}};
  cudaMemPoolCreate(&pool, &properties);
  cudaMalloc(&plain, 1000003);  // cudaMalloc 1000003
  cudaMallocAsync(&pooled, 2000, stream);  // cudaMallocAsync 2000
  cudaMallocFromPoolAsync(&own, 300, pool, stream);  // cudaMallocFromPoolAsync 300
  cuMemAlloc(&raw, 40);  // cuMemAlloc 40
  cudaMallocManaged(&managed, 50000), cudaMallocHost(&host, 7), cudaMallocPitch(&pitched, &pitch, 30, 20);
  cudaArray_t array; cudaChannelFormatDesc texel = cudaCreateChannelDesc<float4>();
  CUarray halves; CUDA_ARRAY_DESCRIPTOR shape = {10, 5, CU_AD_FORMAT_HALF, 2};
  cudaMallocArray(&array, &texel, 16, 8), cuArrayCreate(&halves, &shape), cudaFreeArray(array), cuArrayDestroy(halves);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  touch<<<1, 1, 0, stream>>>(plain);
  cudaStreamEndCapture(stream, &graph), cudaGraphInstantiate(&exec, graph, 0), cudaGraphLaunch(exec, stream);
  cudaStreamSynchronize(stream), cudaGraphExecDestroy(exec), cudaGraphDestroy(graph);
  if (argc == 1) cudaFree(plain), cudaFreeAsync(pooled, stream), cudaFreeAsync(own, stream), cuMemFree(raw);
  cudaFree(managed), cudaFreeHost(host), cudaFree(pitched), cudaEventDestroy(event), cudaStreamDestroy(stream);
  return cudaGetLastError();
}
