// Two threads launch long runs of one kernel, with a rare other one and a graph of both in between.
#include <thread>
__global__ void common() {}
__global__ void rare() {}
static void launch(int period) {
  cudaStream_t stream; cudaGraph_t graph; cudaGraphExec_t exec;
  cudaStreamCreate(&stream);
  for (int i = 1; i <= 60000; i++) i % period ? common<<<1, 1, 0, stream>>>() : rare<<<1, 1, 0, stream>>>();
  for (int i = 0; i < 3000; i++) common<<<1, 1, 0, stream>>>();
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
  common<<<1, 1, 0, stream>>>(), rare<<<1, 1, 0, stream>>>();
  cudaStreamEndCapture(stream, &graph), cudaGraphInstantiate(&exec, graph, 0), cudaGraphLaunch(exec, stream);
  cudaStreamSynchronize(stream);
}
int main() {
  std::thread other(launch, 3000);
  launch(2000), other.join();
}
