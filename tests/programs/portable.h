// Lets a program that is written for HIP build with nvcc too.
#pragma once
#include <cstdint>

#ifdef __NVCC__
#include <nvtx3/nvToolsExt.h>

#define hipDeviceAttributeMultiprocessorCount cudaDevAttrMultiProcessorCount
#define hipDeviceGetAttribute cudaDeviceGetAttribute
#define hipDeviceSynchronize cudaDeviceSynchronize
#define hipFree cudaFree
#define hipGraphExec_t cudaGraphExec_t
#define hipGraphInstantiateWithFlags cudaGraphInstantiateWithFlags
#define hipGraphLaunch cudaGraphLaunch
#define hipGraph_t cudaGraph_t
#define hipHostMalloc cudaHostAlloc
#define hipMalloc cudaMalloc
#define hipMemcpy cudaMemcpy
#define hipMemcpyAsync cudaMemcpyAsync
#define hipMemcpyDeviceToHost cudaMemcpyDeviceToHost
#define hipMemcpyHostToDevice cudaMemcpyHostToDevice
#define hipStreamBeginCapture cudaStreamBeginCapture
#define hipStreamCaptureModeGlobal cudaStreamCaptureModeGlobal
#define hipStreamCreate cudaStreamCreate
#define hipStreamEndCapture cudaStreamEndCapture
#define hipStreamSynchronize cudaStreamSynchronize
#define hipStream_t cudaStream_t
#define push_range nvtxRangePushA
#define pop_range nvtxRangePop

__device__ inline uint64_t gpu_microseconds() {
  uint64_t nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds / 1000;
}
#else
#include <hip/hip_runtime.h>

// Weak, so that this builds where ROCTx is not installed.
extern "C" __attribute__((weak)) int roctxRangePushA(const char*);
extern "C" __attribute__((weak)) int roctxRangePop();
#define push_range(name) (roctxRangePushA ? roctxRangePushA(name) : 0)
#define pop_range() (roctxRangePop ? roctxRangePop() : 0)

// The clock runs at 100 MHz.
__device__ inline uint64_t gpu_microseconds() { return __builtin_amdgcn_s_memrealtime() / 100; }
#endif
