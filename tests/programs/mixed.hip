// mixed SEED ENDING: random streams, threads, graphs and forks. Each process waits for its `work` kernels, perhaps
// launches `late` ones without waiting, and ends in the named way. A kernel's grid size is its serial number.
#include <hip/hip_runtime.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "expect.h"

extern "C" __global__ void work() {}
extern "C" __global__ void late() {}

static std::atomic<unsigned> serial;

static hipStream_t new_stream() {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

static hipGraphExec_t new_graph(std::mt19937& random) {
  hipGraph_t graph;
  hipGraphExec_t executable;
  OK(hipGraphCreate(&graph, 0));
  std::vector<hipGraphNode_t> nodes;
  for (int count = 1 + random() % 6; count--;) {
    void* no_arguments[1] = {};
    hipKernelNodeParams node{};
    node.func = (void*)work, node.gridDim = ++serial, node.blockDim = 1, node.kernelParams = no_arguments;
    hipGraphNode_t added, after = nodes.empty() ? nullptr : nodes[random() % nodes.size()];
    OK(hipGraphAddKernelNode(&added, graph, &after, after != nullptr, &node));
    nodes.push_back(added);
  }
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  return executable;
}

static void launch_and_wait(unsigned seed, std::vector<hipStream_t> streams, hipGraphExec_t graph) {
  std::mt19937 random(seed);
  for (int steps = 5 + random() % 30; steps--;) {
    hipStream_t stream = streams[random() % streams.size()];
    switch (random() % 8) {
      case 0: OK(hipStreamSynchronize(stream)); break;
      case 1: OK(hipGraphLaunch(graph, stream)); OK(hipStreamSynchronize(stream)); break;
      default: work<<<++serial, 1, 0, stream>>>();
    }
  }
  for (hipStream_t stream : streams) OK(hipStreamSynchronize(stream));
}

static char* const kTrue[] = {(char*)"true", nullptr};
static const std::map<std::string, void (*)()> kEndings = {
    {"return", [] {}},
    {"_exit", [] { _exit(0); }},
    {"_Exit", [] { _Exit(0); }},
    {"quick_exit", [] { quick_exit(0); }},
    {"execvp", [] { execvp("true", kTrue); }},
    {"execl", [] { execl("/bin/sh", "sh", "-c", "test $6 = 6", "0", "1", "2", "3", "4", "5", "6", nullptr), _exit(1); }},
    {"handler", [] { signal(SIGUSR1, [](int) { _exit(0); }), raise(SIGUSR1); }},
    {"kill", [] { raise(SIGKILL); }},
};

int main(int argc, char** argv) {
  EXPECT(argc == 3 && kEndings.count(argv[2]));
  std::mt19937 random(atoi(argv[1]));
  // A process cannot use a GPU that its parent had opened.
  pid_t twin = random() % 3 ? -1 : fork();
  if (twin == 0) random.seed(random());
  std::vector<std::thread> threads;
  for (int count = 1 + random() % 3; count--;) {
    std::vector<hipStream_t> streams(1 + random() % 2);
    for (hipStream_t& stream : streams) stream = new_stream();
    threads.emplace_back(launch_and_wait, random(), streams, new_graph(random));
  }
  // Neither a child that leaves nor an `exec` that fails may end our trace.
  if (pid_t child = random() % 2 ? vfork() : fork()) waitpid(child, nullptr, 0); else _exit(0);
  execv("/absent", kTrue);
  for (std::thread& thread : threads) thread.join();
  if (twin > 0) waitpid(twin, nullptr, 0);
  hipStream_t stream = new_stream();
  work<<<++serial, 1, 0, stream>>>();
  OK(hipStreamSynchronize(stream));
  for (int count = random() % 2 * 3; count--;) late<<<++serial, 1, 0, stream>>>();
  kEndings.at(argv[2])();
}
