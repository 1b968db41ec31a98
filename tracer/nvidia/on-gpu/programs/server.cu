// server EVENT: takes steps until there is a file `enough`, meets the event, and waits for a file `end`.
// Each kernel changes a number in a way that depends on their order. It prints that, and how many steps it took.
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#define OK(x) do { auto e = (x); if (e != cudaSuccess) { fprintf(stderr, "%s: %s\n", #x, cudaGetErrorString(e)); exit(99); } } while (0)

extern "C" __global__ void triple(unsigned* x) { if (!blockIdx.x) *x = 3 * *x + 1; }
extern "C" __global__ void flip(unsigned* x) { *x ^= *x >> 7; }
extern "C" __global__ void rare() {}
extern "C" __global__ void fail() { __trap(); }
// It gives up after so many cycles, so that a failed check leaves the GPU free.
extern "C" __global__ void hold(volatile unsigned* flag, long long cycles) {
  for (long long end = clock64() + cycles; !*flag && clock64() < end;) {}
}

static cudaStream_t stream, side;
static cudaGraphExec_t pair, stuck;
static unsigned *number, *flag, *memory, copied;
static long steps;

static bool exists(const char* name) { return !access(name, F_OK); }

// The grid tells neighbouring steps apart.
static void step(int microseconds) {
  nvtxRangePushA(("step " + std::to_string(steps)).c_str());
  triple<<<1 + steps++ % 5, 1, 0, stream>>>(number);
  OK(cudaGraphLaunch(pair, stream));
  flip<<<1, 1, 0, stream>>>(number);
  usleep(microseconds);
  OK(cudaStreamSynchronize(stream));
  nvtxRangePop();
}

// The kernels before `hold` finish, but share its buffer of records.
static void get_stuck(int behind) {
  for (int i = 0; i < 30; i++) flip<<<1, 1, 0, side>>>(flag + 1);
  hold<<<1, 1, 0, side>>>(flag, 30'000'000'000);
  while (behind--) flip<<<1, 1, 0, side>>>(flag + 1);
}

template <class Launches> static cudaGraphExec_t capture(cudaStream_t in, Launches launches) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  OK(cudaStreamBeginCapture(in, cudaStreamCaptureModeGlobal));
  launches();
  OK(cudaStreamEndCapture(in, &graph)); OK(cudaGraphInstantiate(&executable, graph, 0));
  return executable;
}

int main(int argc, char** argv) {
  std::string event = argv[argc - 1];
  OK(cudaMallocHost(&number, 4)); OK(cudaMallocHost(&flag, 8)); OK(cudaMalloc(&memory, 4));
  *number = *flag = 0;
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)); OK(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
  pair = capture(stream, [] { flip<<<1, 1, 0, stream>>>(number), triple<<<1, 1, 0, stream>>>(number); });
  stuck = capture(side, [] { get_stuck(2); });

  step(0);
  printf("pid %d\n", getpid()), fflush(stdout);
  while (!exists("enough")) step(300);
  if (event == "slow") nvtxRangePushA("checkpoint"), step(50000), nvtxRangePop();
  printf("%ld steps give %u\n", steps, *number), fflush(stdout);
  if (event == "fault") fail<<<1, 1, 0, stream>>>(), cudaStreamSynchronize(stream), exit(1);
  std::thread beside([&] {
    while (!exists("end")) event == "hang-beside" ? step(300) : (void)usleep(2000);
    *flag = 1;
  });
  if (event == "hang-graph") OK(cudaGraphLaunch(stuck, side));
  // With `hang-full` the queue fills, so that this thread waits inside a launch.
  else if (!event.find("hang")) get_stuck(event == "hang-full" ? 5000 : 2);
  if (event == "hang-copy") OK(cudaMemcpyAsync(&copied, memory, 4, cudaMemcpyDeviceToHost, side));
  if (event == "hang-free") OK(cudaFree(memory));
  if (event == "hang-load") rare<<<1, 1, 0, side>>>();
  for (int i = 0; event == "long-queue" && i < 800; i++) hold<<<1, 1, 0, side>>>(flag, 8'000'000);
  OK(cudaStreamSynchronize(side));
  beside.join();
  flip<<<1, 1, 0, side>>>(flag + 1);
  OK(cudaDeviceSynchronize());
}
