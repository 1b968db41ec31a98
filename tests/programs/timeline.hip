// timeline MODE: calls, copies and markers. ROCTx is declared weakly, so that this builds where it is not installed.
#include <dlfcn.h>
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#include "expect.h"

extern "C" {
__attribute__((weak)) void roctxMarkA(const char*);
__attribute__((weak)) int roctxRangePushA(const char*);
__attribute__((weak)) int roctxRangePop();
__attribute__((weak)) uint64_t roctxRangeStartA(const char*);
__attribute__((weak)) void roctxRangeStop(uint64_t);
__attribute__((weak)) int roctxProfilerPause(uint64_t);
__attribute__((weak)) int roctxProfilerResume(uint64_t);
}

__global__ void step(int) {}

// Tests tell launches apart by their size.
static void launch(int threads) { step<<<1, threads>>>(0); }

static void copies() {
  const size_t mib = 1 << 20;
  char *a, *b, *pinned;
  std::vector<char> pageable(8 * mib, 7), back(8 * mib);
  OK(hipMalloc(&a, 8 * mib));
  OK(hipMalloc(&b, 8 * mib));
  OK(hipHostMalloc(&pinned, 8 * mib));
  OK(hipMemcpy(a, pageable.data(), 1 * mib, hipMemcpyHostToDevice));
  OK(hipMemcpy(back.data(), a, 2 * mib, hipMemcpyDeviceToHost));
  OK(hipMemcpy(b, pinned, 3 * mib, hipMemcpyDefault));
  OK(hipMemcpyAsync(pinned, a, 4 * mib, hipMemcpyDefault, nullptr));
  OK(hipMemcpy(b, a, 5000, hipMemcpyDeviceToDevice));
  OK(hipMemset(b, 0, 6000));
  OK(hipDeviceSynchronize());
  printf("%d %d\n", back[mib - 1], pinned[mib - 1]);
}

struct Roctx {
  decltype(&roctxMarkA) mark = roctxMarkA;
  decltype(&roctxRangePushA) push = roctxRangePushA;
  decltype(&roctxRangePop) pop = roctxRangePop;
  decltype(&roctxRangeStartA) start = roctxRangeStartA;
  decltype(&roctxRangeStop) stop = roctxRangeStop;
};

// As Python's ctypes does it, after the GPU is up.
static Roctx roctx_by_dlsym() {
  OK(hipInit(0));
  void* library = dlopen("libroctx64.so", RTLD_NOW);
  Roctx roctx;
  auto find = [&](auto& function, const char* name) { *(void**)&function = dlsym(library, name); };
  find(roctx.mark, "roctxMarkA");
  find(roctx.push, "roctxRangePushA");
  find(roctx.pop, "roctxRangePop");
  find(roctx.start, "roctxRangeStartA");
  find(roctx.stop, "roctxRangeStop");
  return roctx;
}

static void markers(Roctx roctx) {
  roctx.mark("say \"hi\",\nthere");
  int outer = roctx.push("solve");
  launch(1);
  int inner = roctx.push("smooth");
  launch(2);
  uint64_t range = roctx.start("x");
  std::thread([&] { launch(3), roctx.stop(range); }).join();
  int first = roctx.pop();
  launch(4);
  int second = roctx.pop();
  launch(5);
  printf("%d %d %d %d %d %d\n", outer, inner, int(range), first, second, roctx.pop());
}

static void pauses() {
  launch(1);
  roctxRangePushA("before");
  roctxProfilerPause(0);
  roctxRangePop();
  roctxRangePushA("during");
  launch(2);
  roctxProfilerResume(0);
  launch(3);
  roctxRangePop();
}

// Launches once for each line of input, and says so.
static void on_request() {
  OK(hipDeviceSynchronize());
  for (int threads = 1, key; (key = getchar()) != EOF; threads++) {
    launch(threads);
    OK(hipDeviceSynchronize());
    printf("%d\n", threads), fflush(stdout);
  }
}

static void for_a_second() {
  for (int i = 0; i < 200; i++) launch(1), usleep(5000);
}

// Takes HIP's callback as roctracer does, in either interface.
static void another_tracer() {
  int (*decline)() = [] { return -1; };
  if (auto take = (void (*)(void*))dlsym(RTLD_DEFAULT, "hipRegisterTracerCallback")) return take((void*)decline);
  auto take = (int (*)(uint32_t, void*, void*))dlsym(RTLD_DEFAULT, "hipRegisterApiCallback");
  for (uint32_t id = 1; take(id, (void*)decline, nullptr) == 0;) id++;
}

// An error must wait for hipGetLastError, whatever a tracer does meanwhile.
static void errors() {
  void* pointer = &pointer;
  int failed = hipMalloc(&pointer, size_t(1) << 60);
  int last = hipGetLastError();
  hipEvent_t event = (hipEvent_t)0x1234;
  int refused = hipEventCreateWithFlags(&event, 0x5555);
  int peeked = hipPeekAtLastError();
  printf("%d %d %d %d %d %p\n", failed, last, pointer == &pointer, refused, peeked, (void*)event);
}

int main(int, char** argv) {
  std::string mode = argv[1];
  if (mode == "copies") copies();
  if (mode == "markers") markers({});
  if (mode == "markers-by-dlsym") markers(roctx_by_dlsym());
  if (mode == "pauses") pauses();
  if (mode == "on-request") on_request();
  if (mode == "for-a-second") for_a_second();
  if (mode == "tracer-before") another_tracer(), launch(1);
  if (mode == "tracer-after") launch(1), another_tracer(), launch(2);
  if (mode == "errors") errors();
  OK(hipDeviceSynchronize());
}
