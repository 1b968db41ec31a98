// stacks: asks for GPU work from several places. The comments at the ends of lines are what the tests look for.
#include <hip/hip_runtime.h>

#include <cstdlib>
#include <thread>
#include <vector>

#define OK(call) do { if ((call) != hipSuccess) abort(); } while (0)

__global__ void scale(float* values) { values[threadIdx.x] *= 2; }
__global__ void shift(float* values) { values[threadIdx.x] += 1; }

static inline __attribute__((always_inline)) void smooth(float* values) {
  scale<<<1, 64>>>(values);  // smooths
}

struct Solver {
  float* values;

  __attribute__((noinline)) void step() const {
    smooth(values);  // steps
    OK(hipDeviceSynchronize());  // waits
  }
};

__attribute__((noinline)) void from_a_graph(float* values) {
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t exec;
  OK(hipStreamCreate(&stream));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  shift<<<1, 64, 0, stream>>>(values);
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  OK(hipGraphLaunch(exec, stream));  // replays
  OK(hipStreamSynchronize(stream));
}

int main(int argc, char**) {
  Solver solver;
  std::vector<float> host(1 << 16);
  OK(hipMalloc(&solver.values, 4 * host.size()));  // allocates
  OK(hipMemset(solver.values, 0, 4 * host.size()));  // fills
#pragma nounroll
  for (int i = 0; i < 4 + argc; i++) solver.step();  // loops
  std::thread([&] { shift<<<1, 64>>>(solver.values); OK(hipDeviceSynchronize()); }).join();  // threads
  from_a_graph(solver.values);
  OK(hipMemcpy(host.data(), solver.values, 4 * host.size(), hipMemcpyDeviceToHost));  // copies
}
