// simulated_device MODE: uses the parts of a GPU that plain launches do not reach, and checks the results.
#include <hip/hip_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "expect.h"

__global__ void add(int* x, int n) { x[blockIdx.x * blockDim.x + threadIdx.x] += n; }
__global__ void greet() { printf("lane %d says hello\n", (int)threadIdx.x); }
__global__ void trap() { __builtin_trap(); }
template <int N> __global__ void scale(int* x) { *x *= N; }
template <int N> __global__ void square(int* x) {
  volatile int table[N];
  for (int i = 0; i < N; i++) table[i] = i * i;
  *x = table[*x];
}

template <class T> static T* on_device(size_t count) {
  T* memory;
  OK(hipMalloc(&memory, count * sizeof(T)));
  return memory;
}

static int fetch(const int* device) {
  int value;
  OK(hipMemcpy(&value, device, sizeof value, hipMemcpyDeviceToHost));
  return value;
}

static void add_works() {
  int* x = on_device<int>(64);
  OK(hipMemset(x, 1, 64 * sizeof(int)));
  add<<<1, 64>>>(x, 2);
  EXPECT(fetch(x + 63) == 0x01010103);
}

static void scales() {
  int* x;
  OK(hipHostMalloc(&x, sizeof(int)));
  *x = 1;
  for (auto kernel : {scale<2>, scale<3>, scale<5>, scale<7>}) kernel<<<1, 1>>>(x);
  OK(hipDeviceSynchronize());
  printf("%d\n", *x);
}

static void copies() {
  for (size_t bytes : {1, 4099, 300001, 9 << 20}) {
    std::vector<char> from(bytes + 1), back(bytes);
    for (size_t i = 0; i <= bytes; i++) from[i] = i % 251;
    char *first = on_device<char>(bytes), *second = on_device<char>(bytes);
    OK(hipMemcpy(first, &from[1], bytes, hipMemcpyHostToDevice));
    OK(hipMemcpy(second, first, bytes, hipMemcpyDeviceToDevice));
    OK(hipMemcpy(back.data(), second, bytes, hipMemcpyDeviceToHost));
    EXPECT(!memcmp(back.data(), &from[1], bytes));
    OK(hipFree(first));
    OK(hipFree(second));
  }
}

static void rectangles() {
  constexpr int kPitch = 512, kWidth = 300, kRows = 200, kCorner = 3 * kPitch + 8;
  int *host, *device = on_device<int>(kWidth * kRows);
  OK(hipHostMalloc(&host, kPitch * 256 * sizeof(int)));
  std::iota(host, host + kPitch * 256, 0);
  OK(hipMemcpy2D(device, kWidth * 4, host + kCorner, kPitch * 4, kWidth * 4, kRows, hipMemcpyHostToDevice));
  memset(host, 0, kPitch * 256 * sizeof(int));
  OK(hipMemcpy2D(host, kPitch * 4, device, kWidth * 4, kWidth * 4, kRows, hipMemcpyDeviceToHost));
  for (int i = 0; i < kPitch * 256; i++) EXPECT(host[i] == (i % kPitch < kWidth && i / kPitch < kRows ? i + kCorner : 0));
}

static void registered() {
  std::vector<int> host(4096, 5);
  int* seen_by_gpu;
  OK(hipHostRegister(host.data(), host.size() * sizeof(int), hipHostRegisterMapped));
  OK(hipHostGetDevicePointer((void**)&seen_by_gpu, host.data(), 0));
  add<<<16, 256>>>(seen_by_gpu, 2);
  OK(hipDeviceSynchronize());
  EXPECT(host == std::vector<int>(4096, 7));
  OK(hipHostUnregister(host.data()));
}

// The second table is so large that the runtime takes its scratch memory back after each kernel.
static void scratch() {
  int *x = on_device<int>(1), start = 3;
  OK(hipMemcpy(x, &start, sizeof start, hipMemcpyHostToDevice));
  square<16><<<1, 1>>>(x);
  square<8192><<<1, 1>>>(x);
  square<8192><<<1, 1>>>(x);
  EXPECT(fetch(x) == 6561);
}

static void two_gpus() {
  int* first = on_device<int>(1 << 18);
  OK(hipMemset(first, 0, 4));
  add<<<1, 1>>>(first, 4);
  OK(hipDeviceSynchronize());
  OK(hipSetDevice(1));
  int* second = on_device<int>(1 << 18);
  OK(hipMemcpyPeer(second, 1, first, 0, 1 << 20));
  add<<<1, 1>>>(second, 5);
  EXPECT(fetch(second) == 9 && fetch(first) == 4);
}

// One child uses the GPU as well, and the other is forked from a process that already does.
static void forks() {
  if (!fork()) add_works(), _exit(0);
  add_works();
  if (!fork()) _exit(system("true"));
  for (int status, left = 2; left--;) EXPECT(wait(&status) > 0 && status == 0);
  add_works();
}

static void pool() {
  hipStream_t stream;
  OK(hipStreamCreate(&stream));
  for (size_t bytes : {256, 40 << 20, 4096}) {
    int* x;
    OK(hipMallocAsync((void**)&x, bytes, stream));
    OK(hipMemsetAsync(x, 0, 256, stream));
    add<<<1, 64, 0, stream>>>(x, bytes);
    OK(hipStreamSynchronize(stream));
    EXPECT(fetch(x + 63) == (int)bytes);
    OK(hipFreeAsync(x, stream));
  }
}

// The contents of a buffer outlast its mapping, and follow it to another address.
static void remapped() {
  constexpr size_t kBytes = 2 << 20;
  hipMemAllocationProp properties{};
  properties.type = hipMemAllocationTypePinned;
  properties.location = {hipMemLocationTypeDevice, 0};
  hipMemAccessDesc access{properties.location, hipMemAccessFlagsProtReadWrite};
  hipMemGenericAllocationHandle_t buffer;
  char* range;
  OK(hipMemCreate(&buffer, kBytes, &properties, 0));
  OK(hipMemAddressReserve((void**)&range, 2 * kBytes, 0, nullptr, 0));
  for (int half = 0; half < 2; half++) {
    int* x = (int*)(range + half * kBytes);
    OK(hipMemMap(x, kBytes, 0, buffer, 0));
    OK(hipMemSetAccess(x, kBytes, &access, 1));
    if (half == 0) OK(hipMemset(x, 0, 4));
    add<<<1, 1>>>(x, 21);
    EXPECT(fetch(x) == 21 * (half + 1));
    OK(hipMemUnmap(x, kBytes));
  }
  OK(hipMemRelease(buffer));
}

// The first GPU may write to a buffer, though the second, which was named last, may only read it.
static void read_only_peer() {
  constexpr size_t kBytes = 2 << 20;
  hipMemAllocationProp properties{};
  properties.type = hipMemAllocationTypePinned;
  properties.location = {hipMemLocationTypeDevice, 0};
  hipMemAccessDesc access[] = {{properties.location, hipMemAccessFlagsProtReadWrite},
                               {{hipMemLocationTypeDevice, 1}, hipMemAccessFlagsProtRead}};
  hipMemGenericAllocationHandle_t buffer;
  void* x;
  OK(hipMemCreate(&buffer, kBytes, &properties, 0));
  OK(hipMemAddressReserve(&x, kBytes, 0, nullptr, 0));
  OK(hipMemMap(x, kBytes, 0, buffer, 0));
  OK(hipMemSetAccess(x, kBytes, access, 2));
  for (int gpu = 0; gpu < 2; gpu++) {
    OK(hipSetDevice(gpu));
    add<<<1, 1>>>((int*)x, 1);
    OK(hipDeviceSynchronize());
  }
}

// Each process sees what the other's kernel wrote, before and after the memory was shared.
static void shared() {
  int handles[2], status;
  OK(pipe(handles));
  hipIpcMemHandle_t handle;
  if (!fork()) {
    int* x;
    close(handles[1]);
    EXPECT(read(handles[0], &handle, sizeof handle) == sizeof handle);
    // The value of hipIpcMemLazyEnablePeerAccess has changed, and ROCm 6.3 runs what 5.2 compiled.
    int version;
    OK(hipRuntimeGetVersion(&version));
    OK(hipIpcOpenMemHandle((void**)&x, handle, version >= 60'000'000));
    add<<<1, 1>>>(x + 5000, 20);
    EXPECT(fetch(x + 5000) == 23);
    OK(hipIpcCloseMemHandle(x));
    _exit(0);
  }
  int* x = on_device<int>(1 << 20);
  OK(hipMemset(x + 5000, 0, 4));
  add<<<1, 1>>>(x + 5000, 3);
  OK(hipDeviceSynchronize());
  OK(hipIpcGetMemHandle(&handle, x));
  EXPECT(write(handles[1], &handle, sizeof handle) == sizeof handle);
  EXPECT(wait(&status) > 0 && status == 0);
  EXPECT(fetch(x + 5000) == 23);
  OK(hipFree(x));
}

static void out_of_memory() {
  void* memory;
  EXPECT(hipMalloc(&memory, 200ull << 30) == hipErrorOutOfMemory);
  (void)hipGetLastError();
  add_works();
}

static const std::map<std::string, void (*)()> kModes = {
    {"scales", scales},
    {"shared", shared},
    {"copies", copies},
    {"rectangles", rectangles},
    {"registered", registered},
    {"scratch", scratch},
    {"two-gpus", two_gpus},
    {"pool", pool},
    {"remapped", remapped},
    {"read-only-peer", read_only_peer},
    {"forks", forks},
    {"out-of-memory", out_of_memory},
    {"plain", add_works},
    {"printf", [] { greet<<<1, 2>>>(); }},
    {"trap", [] { trap<<<1, 1>>>(); }},
    // No peer access has been enabled.
    {"other-gpus-memory", [] {
       int* x = on_device<int>(4 << 20);
       OK(hipSetDevice(1));
       add<<<1, 1>>>(x, 1);
     }},
};

int main(int argc, char** argv) {
  EXPECT(argc == 2 && kModes.count(argv[1]));
  kModes.at(argv[1])();
  OK(hipDeviceSynchronize());
  puts("ok");
}
