// The CPU and a kernel share a __managed__ variable and managed memory.
// It is a program of its own because, before ROCm 7, such a variable starts HIP ahead of `main` and so rules out `fork`.
#include <hip/hip_runtime.h>

#include "expect.h"

__managed__ int total = 40;
__global__ void add_to_total(int* x) { total += *x; }

int main() {
  int* x;
  OK(hipMallocManaged(&x, 3 << 12));
  x[1024] = 1;
  total++;
  OK(hipMemPrefetchAsync(x + 1024, 4096, 0));
  add_to_total<<<1, 1>>>(x + 1024);
  OK(hipDeviceSynchronize());
  EXPECT(total == 42);
  OK(hipMemAdvise(x + 1024, 4096, hipMemAdviseSetReadMostly, 0));
  for (int page = 0; page < 3; page++) {
    int read_mostly;
    OK(hipMemRangeGetAttribute(&read_mostly, 4, hipMemRangeAttributeReadMostly, x + 1024 * page, 4096));
    EXPECT(read_mostly == (page == 1));
  }
  OK(hipFree(x));
  puts("ok");
}
