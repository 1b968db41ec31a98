// Makes calls that succeed and fail, and prints what it can see of HIP's state after each.
#include <hip/hip_runtime.h>

#include "expect.h"

__global__ void work(int) {}

int main() {
  void* memory;
  char host[100] = {};
  OK(hipMalloc(&memory, 12345));
  printf("%p\n", memory);
  OK(hipMemcpy(memory, host, sizeof host, hipMemcpyHostToDevice));
  work<<<dim3(2, 3, 4), 64, 32>>>(0);
  OK(hipDeviceSynchronize());
  int failed = hipSetDevice(-7), peeked = hipPeekAtLastError(), next = hipMemset(memory, -1, 8);
  int last = hipGetLastError();
  printf("%d %d %d %d %d\n", failed, peeked, next, last, hipGetLastError());
  OK(hipFree(memory));
}
