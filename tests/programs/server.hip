// server EVENT: takes steps until there is a file `enough`, meets the event, and waits for a file `end`.
// Each kernel changes a number in a way that depends on their order. It prints that, and how many steps it took.
// server KERNELS flood: launches so many in graphs of 100, as fast as it can.
#include <hip/hip_runtime.h>

#include <csignal>
#include <string>

#include "expect.h"

extern "C" __attribute__((weak)) int roctxRangePushA(const char*);
extern "C" __attribute__((weak)) int roctxRangePop();

extern "C" __global__ void triple(unsigned* x) { if (!blockIdx.x) *x = 3 * *x + 1; }
extern "C" __global__ void flip(unsigned* x) { *x ^= *x >> 7; }
extern "C" __global__ void trap() { __builtin_trap(); }
extern "C" __global__ void hold(unsigned* flag) {
  while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) __builtin_amdgcn_s_sleep(127);
}

static hipStream_t stream, side;
static hipGraphExec_t executable;
static unsigned *number, *flag;
static long steps;

static bool exists(const char* name) {
  char folder[4096];
  EXPECT(getcwd(folder, sizeof folder));
  return !access(name, F_OK);
}

// The grid tells neighbouring steps apart.
static void step(int microseconds) {
  roctxRangePushA(("step " + std::to_string(steps)).c_str());
  triple<<<1 + steps++ % 5, 1, 0, stream>>>(number);
  OK(hipGraphLaunch(executable, stream));
  flip<<<1, 1, 0, stream>>>(number);
  usleep(microseconds);
  OK(hipStreamSynchronize(stream));
  roctxRangePop();
}

__attribute__((noinline)) static void get_stuck() {
  roctxRangePushA("exchange");
  hold<<<1, 1, 0, side>>>(flag);
  flip<<<1, 1, 0, side>>>(flag + 1);
}

int main(int argc, char** argv) {
  std::string event = argv[argc - 1];
  OK(hipHostMalloc(&number, 4)); OK(hipHostMalloc(&flag, 8));
  *number = *flag = 0;
  OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking)); OK(hipStreamCreateWithFlags(&side, hipStreamNonBlocking));
  hipGraph_t graph;
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (int i = event == "flood" ? 50 : 1; i--;) flip<<<1, 1, 0, stream>>>(number), triple<<<1, 1, 0, stream>>>(number);
  OK(hipStreamEndCapture(stream, &graph)); OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));

  roctxRangePushA("serving");
  if (event == "flood") {
    // HIP keeps what it has launched until the program waits for it.
    for (long left = (atol(argv[1]) + 99) / 100; left--;) {
      OK(hipGraphLaunch(executable, stream));
      if (left % 1000 == 0) OK(hipStreamSynchronize(stream));
    }
    return 0;
  }
  if (event == "early-hang") get_stuck();
  step(0);
  printf("pid %d\n", getpid()), fflush(stdout);
  while (!exists("enough")) step(300);
  if (event == "slow") roctxRangePushA("checkpoint 7"), step(20000), roctxRangePop();
  if (event == "hang") get_stuck();
  if (event == "fault") trap<<<1, 1, 0, stream>>>(), (void)hipStreamSynchronize(stream), exit(1);
  printf("%ld steps give %u\n", steps, *number), fflush(stdout);
  while (!exists("end")) usleep(2000);
  if (event == "crash") raise(SIGSEGV);
  *flag = 1;
  OK(hipDeviceSynchronize());
}
