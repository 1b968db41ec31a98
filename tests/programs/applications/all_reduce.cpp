// all_reduce [LATE_MS]: two processes, with a GPU each, add up their vectors three times with RCCL.
// Rank 1 joins each round that many milliseconds late.
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <rccl/rccl.h>
#include <sys/wait.h>

#include <vector>

#include "../expect.h"

int main(int argc, char** argv) {
  constexpr int kCount = 1 << 16;
  int ids[2];
  OK(pipe(ids));
  const int rank = fork() == 0;
  ncclUniqueId id;
  OK(hipSetDevice(rank));
  if (rank == 0) {
    OK(ncclGetUniqueId(&id));
    EXPECT(write(ids[1], &id, sizeof id) == sizeof id);
  } else {
    close(ids[1]);
    EXPECT(read(ids[0], &id, sizeof id) == sizeof id);
  }
  ncclComm_t world;
  hipStream_t stream;
  float *mine, *sums;
  OK(ncclCommInitRank(&world, 2, id, rank));
  OK(hipStreamCreate(&stream));
  OK(hipMalloc(&mine, kCount * sizeof(float)));
  OK(hipMalloc(&sums, kCount * sizeof(float)));
  std::vector<float> host(kCount);
  for (int round = 0; round < 3; round++) {
    for (int i = 0; i < kCount; i++) host[i] = rank ? 2 * i : i + round;
    OK(hipMemcpy(mine, host.data(), kCount * sizeof(float), hipMemcpyHostToDevice));
    if (rank == 1 && argc > 1) usleep(1000 * atoi(argv[1]));
    OK(ncclAllReduce(mine, sums, kCount, ncclFloat, ncclSum, world, stream));
    OK(hipStreamSynchronize(stream));
    OK(hipMemcpy(host.data(), sums, kCount * sizeof(float), hipMemcpyDeviceToHost));
    for (int i = 0; i < kCount; i++) EXPECT(host[i] == 3 * i + round);
  }
  OK(ncclCommDestroy(world));
  int status;
  if (rank == 0) EXPECT(wait(&status) > 0 && status == 0 && puts("ok") >= 0);
}
