// planted CASE fault|fixed: a loop with one fault, or its twin without it. Prints the loop's nanoseconds.
//
// It builds with hipcc, and with `nvcc -x cu`. The line that a finding must name ends in the case's name. Kernels spin
// on the GPU's clock, so the cases that are named after a rule take the same time on any GPU. Those that end in
// `_bare` lose only what the real hardware and runtime cost.
#include <chrono>
#include <cstdint>
#include <future>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "expect.h"
#include "portable.h"

using namespace std::chrono;

__global__ void spin(uint64_t microseconds) {
  uint64_t start = gpu_microseconds();
  while (gpu_microseconds() - start < microseconds) {}
}

__global__ void tiny(int) {}

// Stands for work that is divided among the workgroups. The first one's share says how long they all take.
__global__ void spin_shared(uint64_t microseconds) {
  uint64_t start = gpu_microseconds();
  while (blockIdx.x == 0 && threadIdx.x == 0 && gpu_microseconds() - start < microseconds / gridDim.x) {}
}

__global__ void iterate(float* values, int count) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    float value = values[i];
    for (int round = 0; round < 200; round++) value = value * value + 0.25f;
    values[i] = value;
  }
}

static bool fault;
static hipStream_t streams[2];
static steady_clock::time_point began;

// Everything that happens once is over by the time that the clock starts.
static void begin() {
  for (auto stream : streams) tiny<<<1, 1, 0, stream>>>(0);
  for (auto stream : streams) spin<<<1, 1, 0, stream>>>(0);
  OK(hipDeviceSynchronize());
  began = steady_clock::now();
}

static void load_batch() {
  push_range("load_batch");  // host_bound
  std::this_thread::sleep_for(120ms);
  pop_range();
}

// The twin keeps four loaders ahead of the GPU.
static void host_bound() {
  static std::future<void> loaders[4];
  if (!fault) for (auto& loader : loaders) loader = std::async(std::launch::async, load_batch);
  if (!fault) loaders[0].wait();
  begin();
  for (int step = 0; step < 10; step++) {
    push_range("step");
    if (fault) load_batch();
    else loaders[step % 4].get();
    spin<<<1, 1, 0, streams[0]>>>(40'000);
    if (!fault && step + 4 < 10) loaders[step % 4] = std::async(std::launch::async, load_batch);
    OK(hipStreamSynchronize(streams[0]));
    pop_range();
  }
}

// `wrapper` is what a framework would spend on each launch.
static void launch_many(nanoseconds wrapper) {
  for (int kernel = 0; kernel < 500; kernel++) {
    if (wrapper > 0ns) for (auto end = steady_clock::now() + wrapper; steady_clock::now() < end;) {}
    tiny<<<1, 1, 0, streams[0]>>>(kernel);  // launch_bound launch_bound_bare
  }
}

static void launch_bound(nanoseconds wrapper) {
  hipGraph_t graph;
  hipGraphExec_t executable;
  if (!fault) {
    OK(hipStreamBeginCapture(streams[0], hipStreamCaptureModeGlobal));
    launch_many(wrapper);
    OK(hipStreamEndCapture(streams[0], &graph));
    OK(hipGraphInstantiateWithFlags(&executable, graph, 0));
    OK(hipGraphLaunch(executable, streams[0]));
  }
  begin();
  for (int step = 0; step < 30; step++) {
    if (fault) launch_many(wrapper);
    else OK(hipGraphLaunch(executable, streams[0]));
    OK(hipStreamSynchronize(streams[0]));
  }
}

// In this and the next two, the tiles are independent, and the fault keeps the two streams from overlapping.
static void frequent_sync() {
  begin();
  for (int tile = 0; tile < 16; tile++) {
    spin<<<1, 1, 0, streams[tile % 2]>>>(40'000);
    if (fault) OK(hipStreamSynchronize(streams[tile % 2]));  // frequent_sync
  }
}

struct Buffers {
  explicit Buffers(size_t bytes) : bytes(bytes), pageable(fault ? bytes : 0, 1), host(pageable.data()) {
    OK(hipMalloc((void**)&device, bytes));
    if (!fault) OK(hipHostMalloc((void**)&host, bytes, 0));
  }
  size_t bytes;
  std::vector<char> pageable;
  char *host, *device;
};

static void pageable_copy() {
  static Buffers buffers[] = {Buffers(1 << 20), Buffers(1 << 20)};
  begin();
  for (int tile = 0; tile < 16; tile++) {
    auto [it, stream] = std::pair(&buffers[tile % 2], streams[tile % 2]);
    spin<<<1, 1, 0, stream>>>(40'000);
    OK(hipMemcpyAsync(it->host, it->device, it->bytes, hipMemcpyDeviceToHost, stream));  // pageable_copy
  }
}

static void allocation_in_loop(int tiles, size_t bytes, int stream_count, uint64_t microseconds) {
  void* scratch;
  if (!fault) OK(hipMalloc(&scratch, stream_count * bytes));
  begin();
  for (int tile = 0; tile < tiles; tile++) {
    if (fault) OK(hipMalloc(&scratch, bytes));  // allocation_in_loop allocation_in_loop_bare
    spin<<<1, 1, 0, streams[tile % stream_count]>>>(microseconds);
    if (fault) OK(hipFree(scratch));
  }
}

static int workgroups() {
  int units;
  OK(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0));
  return fault ? 4 : units;
}

static void slow_kernel() {
  int grid = workgroups();
  begin();
  for (int step = 0; step < 8; step++) spin_shared<<<grid, 256, 0, streams[0]>>>(400'000);  // slow_kernel
}

static void slow_kernel_bare() {
  static Buffers it(64 << 20);
  int grid = workgroups(), count = it.bytes / sizeof(float);
  iterate<<<1, 1>>>(nullptr, 0);
  begin();
  for (int step = 0; step < 30; step++) iterate<<<grid, 256>>>((float*)it.device, count);  // slow_kernel_bare
}

static void frequent_sync_bare() {
  static Buffers residual(4);
  begin();
  for (int iteration = 0; iteration < 10'000; iteration++) {
    spin<<<1, 1>>>(20);
    if (fault) OK(hipMemcpy(residual.host, residual.device, 4, hipMemcpyDeviceToHost));  // frequent_sync_bare
  }
}

static void pageable_copy_bare() {
  static Buffers it(64 << 20);
  begin();
  for (int tile = 0; tile < 50; tile++) {
    OK(hipMemcpyAsync(it.device, it.host, it.bytes, hipMemcpyHostToDevice, streams[0]));  // pageable_copy_bare
    spin<<<1, 1, 0, streams[0]>>>(1000);
  }
}

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> cases = {
      {"host_bound", host_bound},
      {"launch_bound", [] { launch_bound(10us); }},
      {"launch_bound_bare", [] { launch_bound(0us); }},
      {"frequent_sync", frequent_sync},
      {"frequent_sync_bare", frequent_sync_bare},
      {"pageable_copy", pageable_copy},
      {"pageable_copy_bare", pageable_copy_bare},
      {"allocation_in_loop", [] { allocation_in_loop(16, 1 << 20, 2, 40'000); }},
      {"allocation_in_loop_bare", [] { allocation_in_loop(1000, 64 << 20, 1, 100); }},
      {"slow_kernel", slow_kernel},
      {"slow_kernel_bare", slow_kernel_bare},
  };
  EXPECT(argc == 3 && cases.count(argv[1]));
  fault = std::string(argv[2]) == "fault";
  for (auto& stream : streams) OK(hipStreamCreate(&stream));
  cases.at(argv[1])();
  OK(hipDeviceSynchronize());
  printf("%ld\n", long(nanoseconds(steady_clock::now() - began).count()));
}
