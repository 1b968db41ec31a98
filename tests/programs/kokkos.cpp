// Debian's Kokkos runs on the CPU, so each body launches a HIP kernel itself. Tests tell them apart by size.
#include <Kokkos_Core.hpp>
#include <cstdio>

extern "C" void launch(int threads);

static int fences = 0;

int main(int argc, char** argv) {
  Kokkos::initialize(argc, argv);
#if KOKKOS_VERSION >= 30500
  if (argc > 1) Kokkos::Tools::Experimental::set_begin_fence_callback([](const char*, uint32_t, uint64_t*) { fences++; });
#endif
  Kokkos::Profiling::pushRegion("timestep");
  Kokkos::parallel_for("advect", 1, [](int) { launch(1); });
  int sum = 0;
  Kokkos::parallel_reduce("norm, \"L2\"", 1, [](int, int& part) { launch(2), part += 5; }, sum);
  launch(3);
  Kokkos::Profiling::popRegion();
  launch(4);
  printf("sum %d, fences %d\n", sum, fences);
  Kokkos::finalize();
}
