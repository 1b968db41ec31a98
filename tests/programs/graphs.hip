// graphs MODE [SIZE] [LAUNCHES]: builds a graph and launches it. Every kernel's first argument is the id that its
// node should get, so that the device's log says which node each dispatch really was.
#include <dlfcn.h>
#include <hip/hip_runtime.h>

#include <cstdint>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "expect.h"

// The narrow argument leaves padding, which holds whatever was there before.
__global__ void step(int id, char variant, float* x, int rounds) {
  for (int i = 0; i < rounds; i++) x[id] = x[id] * 0.5f + __sinf(i + variant);
}
__global__ void other(int id, char variant, float* x, int rounds) { x[id] = rounds + variant; }

using Nodes = std::vector<hipGraphNode_t>;
static float* x;
static int launches;

struct Kernel {
  int id;
  char variant = 0;
  int rounds = 1;
  decltype(&step) function = step;
  unsigned workgroups = 1;
  void* arguments[4];

  const hipKernelNodeParams* parameters() {
    arguments[0] = &id, arguments[1] = &variant, arguments[2] = &x, arguments[3] = &rounds;
    made = {dim3(64), nullptr, reinterpret_cast<void*>(function), dim3(workgroups), arguments, 0};
    return &made;
  }
  hipKernelNodeParams made;
};

static hipGraph_t new_graph() {
  hipGraph_t graph;
  OK(hipGraphCreate(&graph, 0));
  return graph;
}

static hipStream_t new_stream() {
  hipStream_t stream;
  OK(hipStreamCreate(&stream));
  return stream;
}

static hipGraphNode_t add(hipGraph_t graph, Kernel kernel, const Nodes& after = {}) {
  hipGraphNode_t node;
  OK(hipGraphAddKernelNode(&node, graph, after.data(), after.size(), kernel.parameters()));
  return node;
}

static hipGraphExec_t instantiate(hipGraph_t graph) {
  hipGraphExec_t exec;
  OK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  return exec;
}

static void launch(hipGraphExec_t exec, int times = launches) {
  static thread_local hipStream_t stream = new_stream();
  for (int i = 0; i < times; i++) OK(hipGraphLaunch(exec, stream));
  OK(hipStreamSynchronize(stream));
}

// Functions that not every release has, and the profiler's markers.
template <class... Arguments>
static bool call_if_present(const char* name, Arguments... arguments) {
  auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name));
  return function && (function(arguments...), true);
}

// Node 0 feeds `width` branches of `depth` nodes, which one last node joins. Only arguments differ.
static hipGraph_t fan(int width, int depth, char variant = 0, Nodes* all = nullptr, decltype(&step) function = step) {
  hipGraph_t graph = new_graph();
  Nodes nodes{add(graph, {0, variant, 1, function})}, ends;
  for (int branch = 0; branch < width; branch++) {
    for (int level = 0; level < depth; level++) {
      nodes.push_back(add(graph, {int(nodes.size()), variant, 1, function}, {level ? nodes.back() : nodes[0]}));
    }
    ends.push_back(nodes.back());
  }
  nodes.push_back(add(graph, {int(nodes.size()), variant, 1, function}, ends));
  if (all) *all = nodes;
  return graph;
}

// A diamond whose second side takes far longer, or whose four nodes are all the same.
static void diamond(bool identical) {
  hipGraph_t graph = new_graph();
  auto kernel = [&](int id, int rounds) { return identical ? Kernel{0} : Kernel{id, 0, rounds}; };
  auto top = add(graph, kernel(0, 100));
  auto left = add(graph, kernel(1, 100), {top}), right = add(graph, kernel(2, 20000), {top});
  add(graph, kernel(3, 100), {left, right});
  launch(instantiate(graph));
}

static void capture() {
  call_if_present("kokkosp_init_library", 0, uint64_t(20211015), 0u, nullptr);
  hipStream_t main = new_stream(), side = new_stream();
  hipEvent_t fork, join;
  OK(hipEventCreate(&fork));
  OK(hipEventCreate(&join));
  OK(hipStreamBeginCapture(main, hipStreamCaptureModeGlobal));
  call_if_present("roctxRangePushA", "prepare");
  OK(hipMemsetAsync(x, 0, 256, main));
  step<<<1, 64, 0, main>>>(1, 0, x, 1);
  call_if_present("roctxRangePop");
  OK(hipEventRecord(fork, main));
  OK(hipStreamWaitEvent(side, fork, 0));
  uint64_t construct;
  call_if_present("kokkosp_begin_parallel_for", "side, \"loop\"", 0u, &construct);
  step<<<1, 64, 0, side>>>(2, 0, x, 1);
  call_if_present("kokkosp_end_parallel_for", construct);
  step<<<1, 64, 0, main>>>(3, 0, x, 1);
  OK(hipMemcpyAsync(x + 1024, x + 512, 128, hipMemcpyDeviceToDevice, side));
  OK(hipEventRecord(join, side));
  OK(hipStreamWaitEvent(main, join, 0));
  other<<<dim3(2, 3), dim3(8, 4, 2), 0, main>>>(5, 0, x, 1);
  hipGraph_t graph, clone;
  OK(hipStreamEndCapture(main, &graph));
  OK(hipGraphClone(&clone, graph));
  launch(instantiate(clone));
}

// Kernels launched as a module's, with their arguments in one buffer.
static void module() {
  hipFunction_t function;
  EXPECT(call_if_present("hipGetFuncBySymbol", &function, step));
  hipStream_t streams[] = {new_stream(), new_stream(), new_stream()};
  hipEvent_t event;
  OK(hipEventCreate(&event));
  OK(hipStreamBeginCapture(streams[0], hipStreamCaptureModeGlobal));
  int id = 0;
  auto enqueue = [&](hipStream_t stream) {
    struct { int id; char variant; float* x; int rounds; } arguments{id++, 0, x, 1};
    size_t size = sizeof arguments;
    void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &arguments, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
    OK(hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, stream, nullptr, extra));
  };
  enqueue(streams[0]);
  OK(hipEventRecord(event, streams[0]));
  for (int side : {1, 2}) OK(hipStreamWaitEvent(streams[side], event, 0));
  for (int side : {2, 1}) {
    enqueue(streams[side]);
    OK(hipEventRecord(event, streams[side]));
    OK(hipStreamWaitEvent(streams[0], event, 0));
  }
  enqueue(streams[0]);
  hipGraph_t graph;
  OK(hipStreamEndCapture(streams[0], &graph));
  launch(instantiate(graph));
}

static void kinds() {
  const size_t bytes = 4 << 20;
  float *host, *large, *second;
  OK(hipHostMalloc(&host, bytes));
  OK(hipMalloc(&large, bytes));
  OK(hipMalloc(&second, 4096));
  hipEvent_t event;
  OK(hipEventCreate(&event));
  hipGraph_t graph = new_graph(), child = new_graph();
  auto first = add(child, {10});
  add(child, {11}, {first});
  Nodes n(10);
  OK(hipGraphAddMemcpyNode1D(&n[0], graph, nullptr, 0, large, host, bytes, hipMemcpyHostToDevice));
  hipMemsetParams fill{x, 4, 1, 0, 0, 64};
  OK(hipGraphAddMemsetNode(&n[1], graph, &n[0], 1, &fill));
  fill = {second, 4, 1, 0, 0, 32};
  OK(hipGraphAddMemsetNode(&n[2], graph, &n[0], 1, &fill));
  n[3] = add(graph, {3}, {n[1], n[2]});
  OK(hipGraphAddEmptyNode(&n[4], graph, &n[3], 1));
  OK(hipGraphAddChildGraphNode(&n[5], graph, &n[4], 1, child));
  hipHostNodeParams function{[](void*) {}, nullptr};
  OK(hipGraphAddHostNode(&n[6], graph, &n[5], 1, &function));
  OK(hipGraphAddEventRecordNode(&n[7], graph, &n[6], 1, event));
  OK(hipGraphAddEventWaitNode(&n[8], graph, &n[7], 1, event));
  n[9] = add(graph, {9}, {n[8]});
  // HIP 5.2 enqueues a host node's first command again at each launch, and can then hang even unprofiled.
  launch(instantiate(graph), 1);
}

// One launch after each change.
static void updates() {
  Nodes nodes;
  hipGraph_t graph = fan(3, 1, 0, &nodes);
  hipGraphExec_t exec = instantiate(graph);
  launch(exec, 1);
  OK(hipGraphExecKernelNodeSetParams(exec, nodes[2], Kernel{2, 'a'}.parameters()));
  launch(exec, 1);
  hipGraphNode_t failed;
  hipGraphExecUpdateResult result;
  OK(hipGraphExecUpdate(exec, fan(3, 1, 'b'), &failed, &result));
  launch(exec, 1);
  // Neither of these may change what is expected of the next launch.
  EXPECT(hipGraphExecUpdate(exec, fan(4, 1, 'c'), &failed, &result) != hipSuccess && hipGetLastError() != hipSuccess);
  OK(hipGraphKernelNodeSetParams(nodes[1], Kernel{1, 'd'}.parameters()));
  launch(exec, 1);
  OK(hipGraphExecKernelNodeSetParams(exec, nodes[3], Kernel{3, 'e', 1, step, 2}.parameters()));
  launch(exec, 1);
  for (unsigned enabled : {0, 1}) {
    if (call_if_present("hipGraphNodeSetEnabled", exec, nodes[1], enabled)) launch(exec, 1);
  }
}

template <int>
__global__ void own_step(int id, char variant, float* x, int rounds) { x[id] = rounds + variant; }

// Threads launch graphs of their own while another launches the same kernel plainly, on shared queues.
static void threads(int width) {
  // HIP 5 mixes up the arguments of one kernel that several threads launch from graphs, profiled or not.
  int version;
  OK(hipRuntimeGetVersion(&version));
  bool can_share = version >= 60000000;
  decltype(&step) own[] = {own_step<0>, own_step<1>, own_step<2>, own_step<3>};
  std::vector<hipGraphExec_t> execs;
  for (int i = 0; i < 4; i++) execs.push_back(instantiate(fan(width, 2, i, nullptr, can_share ? step : own[i])));
  std::vector<std::thread> running;
  for (hipGraphExec_t exec : execs) running.emplace_back([=] { launch(exec); });
  hipStream_t stream = new_stream();
  for (int i = 0; i < 10 * launches; i++) step<<<1, 64, 0, stream>>>(1, 'p', x, 1);
  OK(hipStreamSynchronize(stream));
  for (auto& thread : running) thread.join();
}

// Destroys each executable graph as early as HIP allows.
static void churn() {
  hipStream_t stream = new_stream();
  hipGraph_t graph = fan(1, 3);
  for (int i = 0; i < launches; i++) {
    hipGraphExec_t exec = instantiate(graph);
    OK(hipGraphLaunch(exec, stream));
    if (i % 2) OK(hipStreamSynchronize(stream));
    OK(hipGraphExecDestroy(exec));
  }
  OK(hipStreamSynchronize(stream));
}

int main(int argc, char** argv) {
  std::string mode = argv[1];
  int size = argc > 2 ? atoi(argv[2]) : 0;
  launches = argc > 3 ? atoi(argv[3]) : 5;
  OK(hipMalloc(&x, 1 << 20));
  if (mode == "fan" || mode == "chain") {
    hipGraph_t graph = mode == "fan" ? fan(size, 2) : fan(1, size);
    hipGraphExec_t exec = instantiate(graph);
    OK(hipGraphDestroy(graph));
    launch(exec);
    OK(hipGraphExecDestroy(exec));
  }
  if (mode == "diamond" || mode == "twins") diamond(mode == "twins");
  if (mode == "churn") churn();
  if (mode == "capture") capture();
  if (mode == "module") module();
  if (mode == "kinds") kinds();
  if (mode == "updates") updates();
  if (mode == "threads") threads(size);
}
