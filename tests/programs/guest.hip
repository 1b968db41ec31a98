// guest MODE [NUMBER]: HIP programs that live and die in the ways that trouble a profiler.
#include <fcntl.h>
#include <hip/hip_ext.h>
#include <hip/hip_runtime.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <thread>

#include "expect.h"

// `raw_hsa` dispatches these too.
extern "C" __global__ void tick(unsigned* count) { __hip_atomic_fetch_add(count, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM); }
extern "C" __global__ void tock(unsigned* count) { __hip_atomic_fetch_add(count, 100, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM); }
extern "C" __global__ void hold(unsigned* flag) {
  while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) __builtin_amdgcn_s_sleep(127);
}

extern "C" __global__ void nothing() {}
extern "C" __global__ void trap() { __builtin_trap(); }

static char** arguments;

static unsigned* counter() {
  unsigned* memory;
  OK(hipHostMalloc(&memory, sizeof *memory));
  *memory = 0;
  return memory;
}

static hipStream_t new_stream() {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

static void ticks(long count) {
  static unsigned* total = counter();
  static hipStream_t stream = new_stream();
  for (long i = 0; i < count; i++) tick<<<1, 1, 0, stream>>>(total);
  OK(hipStreamSynchronize(stream));
}

static void say(const char* line) { puts(line), fflush(stdout); }

// Lets a test decide when the program goes on. It gives up once the test has removed its folder.
static void wait_for_file(const char* name) {
  for (int tries = 0; access(name, F_OK); tries++) {
    char folder[4096];
    EXPECT(tries < 100000 && getcwd(folder, sizeof folder));
    usleep(2000);
  }
}

// Ten kernels finish; one before them never does, and two wait behind it.
static void leave_kernels_in_flight() {
  hipStream_t stuck = new_stream();
  unsigned* never = counter();
  hold<<<1, 1, 0, stuck>>>(never);
  tock<<<1, 1, 0, stuck>>>(never), tock<<<1, 1, 0, stuck>>>(never);
  ticks(10);
  say("in flight");
  wait_for_file("go");
}

static void reap(pid_t child) {
  int status;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

static const std::map<std::string, void (*)(long)> kModes = {
    {"ticks", ticks},
    {"no-queue", [](long) { int gpus; OK(hipGetDeviceCount(&gpus)); }},
    {"two-gpus", [](long count) {
       auto on = [count](int gpu) {
         OK(hipSetDevice(gpu));
         hipStream_t stream = new_stream();
         unsigned* total = counter();
         for (long i = 0; i < count; i++) (gpu ? tock : tick)<<<1 + gpu, 1, 0, stream>>>(total);
         OK(hipStreamSynchronize(stream));
       };
       std::thread second(on, 1);
       on(0);
       second.join();
     }},
    // Prints, in nanoseconds, what HIP's events say of each kernel: bound to it, then recorded around it.
    {"events", [](long rounds) {
       hipStream_t stream = new_stream();
       hipEvent_t start, stop;
       OK(hipEventCreate(&start)); OK(hipEventCreate(&stop));
       unsigned* flag = counter();
       for (long i = 0; i < 2 * rounds; i++) {
         *flag = 0;
         if (i < rounds) {
           hipExtLaunchKernelGGL(hold, dim3(1), dim3(1), 0, stream, start, stop, 0, flag);
         } else {
           OK(hipEventRecord(start, stream));
           hold<<<1, 1, 0, stream>>>(flag);
           OK(hipEventRecord(stop, stream));
         }
         usleep(5000);
         *flag = 1;
         float ms;
         OK(hipEventSynchronize(stop)); OK(hipEventElapsedTime(&ms, start, stop));
         printf("%.0f\n", ms * 1e6);
       }
     }},
    {"in-flight-quick", [](long) { leave_kernels_in_flight(), _exit(7); }},
    {"in-flight-signal", [](long number) { leave_kernels_in_flight(), raise(number); }},
    // One kernel holds up the order of the rows. A tenth as many follow while those are written.
    {"long-kernel", [](long count) {
       hipStream_t slow = new_stream();
       unsigned* flag = counter();
       hold<<<1, 1, 0, slow>>>(flag);
       ticks(count);
       *flag = 1;
       OK(hipStreamSynchronize(slow));
       ticks(count / 10);
     }},
    {"two-halves", [](long count) { ticks(3), say("half"), wait_for_file("go"), ticks(count), say("done"), wait_for_file("end"); }},
    // A child of a process that uses the GPU, as data loaders are, which stays until told to go.
    {"fork-late", [](long) {
       ticks(2);
       pid_t brief = fork();
       if (!brief) _exit(0);
       reap(brief);
       if (!fork()) wait_for_file("end"), _exit(0);
       ticks(3);
     }},
    {"fork-early", [](long) {
       pid_t child = fork();
       if (!child) ticks(4), exit(0);
       ticks(2), reap(child);
     }},
    {"exec", [](long) { ticks(2), wait_for_file("go"), execl(arguments[0], arguments[0], "ticks", "5", nullptr); }},
    {"outlive", [](long) {
       if (!fork()) ticks(3), say("half"), wait_for_file("go"), ticks(4), exit(0);
       wait_for_file("leave");
     }},
    {"static-destructor", [](long) {
       ticks(1);
       atexit([] { ticks(2); });
     }},
    // Two threads launch until the process is killed, or exits after so many microseconds.
    {"storm", [](long microseconds) {
       ticks(1);
       std::thread([] {
         hipStream_t stream = new_stream();
         for (unsigned* total = counter();; ) tock<<<1, 1, 0, stream>>>(total);
       }).detach();
       auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(microseconds / 2);
       std::thread([=] { std::this_thread::sleep_until(end), microseconds % 2 ? raise(SIGKILL) : (_exit(0), 0); }).detach();
       for (;;) ticks(7);
     }},
    // Prints what it learns of children that it never made.
    {"no-children", [](long adopts_orphans) {
       static volatile sig_atomic_t signals;
       signal(SIGCHLD, [](int) { signals++; });
       EXPECT(!prctl(PR_SET_CHILD_SUBREAPER, adopts_orphans));
       ticks(3), usleep(50000);
       printf("%d signals, wait gives %d\n", signals, waitpid(-1, nullptr, WNOHANG));
     }},
    // As daemons do. The file gets a number that was ours.
    {"close-descriptors", [](long) {
       ticks(2), wait_for_file("go");
       for (int number = 3; number < 64; number++) {
         char link[256] = "";
         readlink(("/proc/self/fd/" + std::to_string(number)).c_str(), link, sizeof link - 1);
         if (strstr(link, "socket:") || strstr(link, "rocprof-rs") || strstr(link, "/out/")) dup2(open("own", O_CREAT | O_WRONLY, 0600), number);
       }
       ticks(3);
     }},
    {"cu-masks", [](long count) {
       for (uint32_t mask = 15; count--;) {
         hipStream_t stream;
         OK(hipExtStreamCreateWithCUMask(&stream, 1, &mask));
         nothing<<<1, 1, 0, stream>>>();
         OK(hipStreamSynchronize(stream)); OK(hipStreamDestroy(stream));
       }
     }},
    {"trap", [](long) { ticks(5), trap<<<1, 1>>>(), nothing<<<1, 1>>>(), (void)hipDeviceSynchronize(); }},
    {"host-node", [](long) {
       hipStream_t stream = new_stream();
       hipGraph_t graph;
       hipGraphExec_t executable;
       OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
       nothing<<<1, 1, 0, stream>>>();
       OK(hipStreamEndCapture(stream, &graph));
       hipGraphNode_t kernel, host;
       size_t count = 1;
       hipHostNodeParams function{[](void*) {}};
       OK(hipGraphGetNodes(graph, &kernel, &count)); OK(hipGraphAddHostNode(&host, graph, &kernel, 1, &function));
       OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
       for (int i = 0; i < 3; i++) { OK(hipGraphLaunch(executable, stream)); OK(hipStreamSynchronize(stream)); }
     }},
    {"idle", [](long seconds) { ticks(3), say("idle"), sleep(seconds); }},
};

int main(int argc, char** argv) {
  EXPECT(argc >= 2 && kModes.count(argv[1]));
  arguments = argv;
  kModes.at(argv[1])(argc > 2 ? atol(argv[2]) : 0);
}
