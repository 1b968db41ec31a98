// OpenMP offload: a stencil on data that stays on the GPU, and a reduction, checked on the CPU.
#include <omp.h>

#include <cstdio>

enum { N = 4096, STEPS = 4 };
static long on_gpu[2][N], on_cpu[2][N];

int main() {
  long sum = 0, expected = 0;
  int on_host = 1;
  for (int i = 0; i < N; i++) on_gpu[0][i] = on_cpu[0][i] = i * i % 101;
#pragma omp target data map(to : on_gpu)
  {
    for (int step = 0; step < STEPS; step++) {
#pragma omp target teams distribute parallel for num_teams(4)
      for (int i = 0; i < N; i++) on_gpu[~step & 1][i] = on_gpu[step & 1][i] + 2 * on_gpu[step & 1][(i + 1) % N];
      for (int i = 0; i < N; i++) on_cpu[~step & 1][i] = on_cpu[step & 1][i] + 2 * on_cpu[step & 1][(i + 1) % N];
    }
#pragma omp target teams distribute parallel for num_teams(4) reduction(+ : sum)
    for (int i = 0; i < N; i++) sum += on_gpu[0][i] * i;
  }
#pragma omp target map(from : on_host)
  on_host = omp_is_initial_device();
  for (int i = 0; i < N; i++) expected += on_cpu[0][i] * i;
  puts(on_host ? "it ran on the host" : sum == expected ? "ok" : "the sum is wrong");
  return on_host || sum != expected;
}
