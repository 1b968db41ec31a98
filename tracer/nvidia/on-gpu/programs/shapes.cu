// shapes MODE: CUDA work whose times, edges and labels are known in advance.
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define OK(x) do { auto e = (x); if (e != cudaSuccess) { fprintf(stderr, "%s: %s\n", #x, cudaGetErrorString(e)); exit(99); } } while (0)

__device__ uint64_t gpu_time() {
  uint64_t time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

__device__ void spin_for(uint64_t microseconds) {
  for (uint64_t end = gpu_time() + 1000 * microseconds; gpu_time() < end;) {}
}

#define SPINNER(name) extern "C" __global__ void name(uint64_t microseconds) { spin_for(microseconds); }
SPINNER(spin) SPINNER(top) SPINNER(slow_side) SPINNER(fast_side) SPINNER(bottom) SPINNER(inner_a) SPINNER(inner_b)

static cudaStream_t stream;
static char *device, *host;
constexpr size_t BYTES = 1 << 20;

static uint64_t host_time() {
  timespec time;
  clock_gettime(CLOCK_BOOTTIME, &time);
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static cudaGraphNode_t add(cudaGraph_t graph, void (*kernel)(uint64_t), uint64_t microseconds, std::vector<cudaGraphNode_t> after) {
  void* arguments[] = {&microseconds};
  cudaKernelNodeParams params{(void*)kernel, 1, 1, 0, arguments, nullptr};
  cudaGraphNode_t node;
  OK(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &params));
  return node;
}

static cudaGraph_t new_graph() {
  cudaGraph_t graph;
  OK(cudaGraphCreate(&graph, 0));
  return graph;
}

static void launch(cudaGraphExec_t exec, int times) {
  for (int i = 0; i < times; i++) {
    OK(cudaGraphLaunch(exec, stream));
    OK(cudaStreamSynchronize(stream));
  }
}

// Prints each kernel's microseconds, and the host's time before and after it.
static void spins() {
  for (uint64_t microseconds : {10, 10, 100, 1000, 10000, 100000}) {
    uint64_t before = host_time();
    spin<<<1, 1, 0, stream>>>(microseconds);
    OK(cudaStreamSynchronize(stream));
    printf("%lu %lu %lu\n", microseconds, before, host_time());
  }
}

// The critical path is top, slow_side, bottom: 800 us.
static void diamond() {
  cudaGraph_t graph = new_graph();
  auto first = add(graph, top, 100, {});
  auto fast = add(graph, fast_side, 200, {first}), slow = add(graph, slow_side, 600, {first});
  add(graph, bottom, 100, {fast, slow});
  cudaGraphExec_t exec;
  OK(cudaGraphInstantiate(&exec, graph, 0));
  OK(cudaGraphDestroy(graph));
  launch(exec, 20);
}

// A chain of fill, top, two child graphs (one with a child of its own), a host function, bottom and a copy.
// It runs twice, once without bottom, and once as a second executable.
static void nested() {
  cudaGraph_t graph = new_graph(), child = new_graph();
  cudaGraph_t grandchild = new_graph(), sibling = new_graph();
  cudaGraphNode_t fill, holder, call, copy;
  add(grandchild, inner_a, 40, {});
  OK(cudaGraphAddChildGraphNode(&holder, child, nullptr, 0, grandchild));
  add(child, inner_b, 80, {holder});
  add(sibling, slow_side, 30, {add(sibling, fast_side, 10, {})});
  cudaMemsetParams fill_params{device, 0, 7, 1, BYTES, 1};
  OK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &fill_params));
  auto first = add(graph, top, 20, {fill});
  OK(cudaGraphAddChildGraphNode(&holder, graph, &first, 1, child));
  cudaGraphNode_t before = holder;
  OK(cudaGraphAddChildGraphNode(&holder, graph, &before, 1, sibling));
  cudaHostNodeParams call_params{[](void*) {}, nullptr};
  OK(cudaGraphAddHostNode(&call, graph, &holder, 1, &call_params));
  auto last = add(graph, bottom, 20, {call});
  OK(cudaGraphAddMemcpyNode1D(&copy, graph, &last, 1, host, device, BYTES, cudaMemcpyDeviceToHost));
  cudaGraphExec_t exec, second;
  OK(cudaGraphInstantiate(&exec, graph, 0));
  launch(exec, 2);
  OK(cudaGraphNodeSetEnabled(exec, last, 0));
  launch(exec, 1);
  OK(cudaGraphExecDestroy(exec));
  OK(cudaGraphInstantiate(&second, graph, 0));
  launch(second, 1);
}

// An executable graph of top and fast_side is updated to run top and slow_side.
static void update() {
  cudaGraph_t before = new_graph(), after = new_graph();
  add(before, fast_side, 20, {add(before, top, 20, {})});
  add(after, slow_side, 60, {add(after, top, 20, {})});
  cudaGraphExec_t exec;
  cudaGraphExecUpdateResultInfo result;
  OK(cudaGraphInstantiate(&exec, before, 0));
  launch(exec, 1);
  OK(cudaGraphExecUpdate(exec, after, &result));
  launch(exec, 1);
}

// Copies, a fill, NVTX ranges, and a kernel named through the hooks that Kokkos calls.
static void timeline() {
  nvtxMarkA("begin");
  nvtxRangeId_t whole = nvtxRangeStartA("whole");
  nvtxRangePushA("transfer");
  OK(cudaMemcpy(device, host, BYTES, cudaMemcpyHostToDevice));
  OK(cudaMemset(device, 0, BYTES / 2));
  OK(cudaMemcpy(host, device, BYTES / 4, cudaMemcpyDeviceToHost));
  nvtxRangePop();
  nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
  nvtxEventAttributes_t event{NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(domain, "step");
  nvtxDomainRangePushEx(domain, &event);
  top<<<2, 32, 1024, stream>>>(10);
  nvtxDomainRangePop(domain);
  auto begin = (void (*)(const char*, uint32_t, uint64_t*))dlsym(RTLD_DEFAULT, "kokkosp_begin_parallel_for");
  auto end = (void (*)(uint64_t))dlsym(RTLD_DEFAULT, "kokkosp_end_parallel_for");
  auto initialize = (void (*)(int, uint64_t, uint32_t, void*))dlsym(RTLD_DEFAULT, "kokkosp_init_library");
  uint64_t id;
  if (initialize) initialize(0, 20211015, 0, nullptr);
  if (begin) begin("axpy", 0, &id);
  spin<<<1, 1, 0, stream>>>(10);
  if (end) end(id);
  bottom<<<1, 1, 0, stream>>>(10);
  OK(cudaStreamSynchronize(stream));
  nvtxRangeEnd(whole);
}

// Two threads take turns, as PyTorch's forward and backward passes do.
static void turns() {
  for (int i = 0; i < 3; i++) {
    top<<<1, 1, 0, stream>>>(10);
    std::thread([] { bottom<<<1, 1, 0, stream>>>(10); }).join();
  }
  OK(cudaStreamSynchronize(stream));
}

// Two streams and the null stream, joined by an event.
static void waits() {
  cudaStream_t other;
  cudaEvent_t event;
  OK(cudaStreamCreate(&other));
  OK(cudaEventCreate(&event));
  top<<<dim3(2, 3, 4), dim3(8, 4, 2), 0, stream>>>(100);
  OK(cudaEventRecord(event, stream));
  OK(cudaStreamWaitEvent(other, event));
  cudaLaunchConfig_t config{1, 1, 0, other};
  OK(cudaLaunchKernelEx(&config, bottom, uint64_t{10}));
  OK(cudaMemcpy2DAsync(device, 512, host, 512, 300, 20, cudaMemcpyHostToDevice, other));
  OK(cudaMemsetAsync(device, 0, 4096, cudaStreamPerThread));
  OK(cudaMemcpy(host, device, 1000, cudaMemcpyDeviceToHost));
  spin<<<1, 1>>>(10);
  OK(cudaEventSynchronize(event));
  OK(cudaStreamSynchronize(other));
  OK(cudaDeviceSynchronize());
}

// A slow graph keeps its place ahead of another thread's quick kernel. A graph without kernels holds nothing up.
static void overtaken() {
  cudaGraph_t slow = new_graph(), idle = new_graph();
  cudaGraphNode_t node;
  cudaGraphExec_t execs[2];
  add(slow, slow_side, 250000, {});
  OK(cudaGraphAddEmptyNode(&node, idle, nullptr, 0));
  OK(cudaGraphInstantiate(&execs[0], slow, 0));
  OK(cudaGraphInstantiate(&execs[1], idle, 0));
  fast_side<<<1, 1>>>(10);
  OK(cudaGraphLaunch(execs[0], stream));
  std::thread([] { fast_side<<<1, 1>>>(10); }).join();
  launch(execs[1], 1);
  bottom<<<1, 1, 0, stream>>>(10);
  usleep(400000);
  raise(SIGKILL);
}

// After a burst, keeps two 20 ms kernels in flight for three seconds. Prints the time, and dies.
static void killed() {
  for (int i = 0; i < 20000; i++) top<<<1, 1, 0, stream>>>(0);
  cudaEvent_t done[2];
  for (auto& event : done) OK(cudaEventCreate(&event));
  for (int i = 0; i < 150; i++) {
    spin<<<1, 1, 0, stream>>>(20000);
    OK(cudaEventRecord(done[i % 2], stream));
    OK(cudaEventSynchronize(done[(i + 1) % 2]));
  }
  printf("%lu\n", host_time());
  fflush(stdout);
  raise(SIGKILL);
}

// The same, while another thread's kernel runs throughout.
static void killed_beside() {
  top<<<1, 1>>>(0);
  std::thread([] { spin<<<1, 1>>>(8000000); }).join();
  killed();
}

// One kernel runs throughout, while its thread launches a million more.
static void persistent() {
  top<<<1, 1>>>(0);
  spin<<<1, 1>>>(60000000);
  for (int i = 0; i < 1000000; i++) top<<<1, 1, 0, stream>>>(0);
  OK(cudaStreamSynchronize(stream));
}

// Exits while the second of two kernels runs.
static void unfinished() {
  top<<<1, 1, 0, stream>>>(10);
  OK(cudaStreamSynchronize(stream));
  spin<<<1, 1, 0, stream>>>(3000000);
}

static void reset() {
  top<<<1, 1>>>(10);
  OK(cudaDeviceReset());
  bottom<<<1, 1>>>(10);
  OK(cudaDeviceSynchronize());
}

// Their header is a separate package.
extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();

static void paused() {
  top<<<1, 1>>>(10);
  OK(cudaProfilerStart());
  spin<<<1, 1>>>(10);
  OK(cudaProfilerStop());
  bottom<<<1, 1>>>(10);
  OK(cudaDeviceSynchronize());
}

// Becomes CUPTI's client before CUDA starts, under a name if this CUPTI takes one.
static void claim_cupti() {
  void* cupti = dlopen(("libcupti.so." + std::to_string(CUDART_VERSION / 1000)).c_str(), RTLD_NOW);
  struct { size_t size; const char* name; char* other; size_t other_size; } params{sizeof params, "Rival"};
  void *subscriber, *named = dlsym(cupti, "cuptiSubscribe_v2");
  auto subscribe = (int (*)(void**, void (*)(), void*, void*))(named ? named : dlsym(cupti, "cuptiSubscribe"));
  subscribe(&subscriber, [] {}, nullptr, &params);
}

int main(int argc, char** argv) {
  std::map<std::string, void (*)()> modes{{"spins", spins}, {"diamond", diamond}, {"nested", nested}, {"update", update},
    {"timeline", timeline}, {"turns", turns}, {"killed", killed}, {"unfinished", unfinished}, {"reset", reset},
    {"killed-beside", killed_beside}, {"persistent", persistent}, {"paused", paused}, {"rival", turns},
    {"waits", waits}, {"overtaken", overtaken}};
  std::string mode = argc > 1 ? argv[1] : "spins";
  if (mode == "rival") claim_cupti();
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  OK(cudaMalloc(&device, BYTES));
  OK(cudaMallocHost(&host, BYTES));
  modes.at(mode)();
}
