// strictness MODE: writes packets into its own HSA queue, in the ways that real GPUs are strict about.
// Exits with 0 and prints "ok" only if it saw what the mode expects. Needs -lhsa-runtime64.
#include <hip/hip_runtime.h>
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_loader.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

#include "expect.h"

// Every kernel takes these arguments, and runs as one work-item.
struct Arguments { uint64_t* a; uint64_t* b; uint64_t n; };

extern "C" __global__ void add_one(Arguments x) { __hip_atomic_fetch_add(x.a, 1, __ATOMIC_SEQ_CST, __HIP_MEMORY_SCOPE_SYSTEM); }

extern "C" __global__ void wait_for_flag(Arguments x) {
  while (!__hip_atomic_load(x.a, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) __builtin_amdgcn_s_sleep(1);
}

// As device code does with its hidden queue argument.
extern "C" __global__ void read_queue(Arguments x) {
  auto* queue = (amd_queue_t*)x.b;
  *x.a = (uint64_t)queue->group_segment_aperture_base_hi << 32 | queue->private_segment_aperture_base_hi;
}

extern "C" __global__ void use_scratch(Arguments x) {
  volatile uint32_t table[256];
  for (int i = 0; i < 256; i++) table[i] = i * i;
  *x.a = table[x.n];
}

// Appends the packet at `a` to the queue at `b` and rings, as OpenCL's device-side enqueue does.
// Without `b`, it uses the queue that the hardware says it came from.
extern "C" __global__ void enqueue(Arguments x) {
  auto* queue = x.b ? (amd_queue_t*)x.b : (amd_queue_t*)(uint64_t)__builtin_amdgcn_queue_ptr();
  uint64_t index = __hip_atomic_fetch_add((uint64_t*)&queue->write_dispatch_id, 1, __ATOMIC_SEQ_CST, __HIP_MEMORY_SCOPE_SYSTEM);
  uint64_t* slot = (uint64_t*)queue->hsa_queue.base_address + 8 * (index & (queue->hsa_queue.size - 1));
  for (int i = 7; i >= 0; i--) __hip_atomic_store(slot + i, x.a[i], __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
  auto* bell = (amd_signal_t*)queue->hsa_queue.doorbell_signal.handle;
  bool is_ordinary = bell->kind == AMD_SIGNAL_KIND_USER;
  auto* value = (uint64_t*)(is_ordinary ? (void*)&bell->value : (void*)bell->hardware_doorbell_ptr);
  __hip_atomic_store(value, index, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
  if (is_ordinary && bell->event_mailbox_ptr) {
    __hip_atomic_store((uint64_t*)bell->event_mailbox_ptr, (uint64_t)bell->event_id, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
    __builtin_amdgcn_s_sendmsg(1, __builtin_amdgcn_readfirstlane(bell->event_id) & 0xff);
  }
}

static hsa_agent_t gpu;
static hsa_queue_t* queue;
constexpr uint32_t kSlots = 64;

template <class T> static T* shared(T value) {
  T* memory;
  OK(hipHostMalloc(&memory, sizeof(T)));
  *memory = value;
  return memory;
}

static hsa_signal_t new_signal() {
  hsa_signal_t signal;
  OK(hsa_signal_create(1, 0, nullptr, &signal));
  return signal;
}

static void wait(hsa_signal_t signal) {
  while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED)) {}
}

static hsa_amd_profiling_dispatch_time_t times(hsa_signal_t signal) {
  hsa_amd_profiling_dispatch_time_t time;
  OK(hsa_amd_profiling_get_dispatch_time(gpu, signal, &time));
  return time;
}

static uint16_t header(hsa_packet_type_t type, bool barrier_bit) {
  return type | barrier_bit << HSA_PACKET_HEADER_BARRIER | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
         HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
}

// Borrows the kernel from the executable that HIP loaded.
static hsa_kernel_dispatch_packet_t dispatch(const char* name, Arguments arguments, bool barrier_bit, hsa_signal_t done = {}) {
  struct Search { std::string name; hsa_executable_symbol_t symbol; } search{std::string(name) + ".kd", {}};
  hsa_ven_amd_loader_1_03_pfn_t loader;
  OK(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof loader, &loader));
  loader.hsa_ven_amd_loader_iterate_executables([](hsa_executable_t executable, void* data) {
    auto* search = (Search*)data;
    bool missing = hsa_executable_get_symbol_by_name(executable, search->name.c_str(), &gpu, &search->symbol);
    return missing ? HSA_STATUS_SUCCESS : HSA_STATUS_INFO_BREAK;
  }, &search);
  hsa_kernel_dispatch_packet_t packet{header(HSA_PACKET_TYPE_KERNEL_DISPATCH, barrier_bit), 1, 1, 1, 1, 0, 1, 1, 1};
  OK(hsa_executable_symbol_get_info(search.symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &packet.kernel_object));
  OK(hsa_executable_symbol_get_info(search.symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE, &packet.private_segment_size));
  packet.kernarg_address = shared(arguments);
  packet.completion_signal = done;
  return packet;
}

static hsa_barrier_and_packet_t barrier(hsa_signal_t dependency, bool barrier_bit, hsa_signal_t done) {
  return {header(HSA_PACKET_TYPE_BARRIER_AND, barrier_bit), 0, 0, {dependency}, 0, done};
}

template <class Packet> static void submit(const Packet& packet, bool ring = true) {
  uint64_t index = hsa_queue_add_write_index_screlease(queue, 1), words[8];
  while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) usleep(50);
  memcpy(words, &packet, sizeof words);
  auto* slot = (uint64_t*)queue->base_address + 8 * (index % queue->size);
  for (int i = 7; i >= 0; i--) __atomic_store_n(slot + i, words[i], __ATOMIC_RELEASE);
  if (ring) hsa_signal_store_screlease(queue->doorbell_signal, index);
}

static void drain() {
  hsa_signal_t done = new_signal();
  submit(barrier({}, true, done));
  wait(done);
}

static const std::map<std::string, void (*)(uint64_t*)> kModes = {
    {"queue-pointer", [](uint64_t* result) {
       submit(dispatch("read_queue", {result, (uint64_t*)queue}, true));
       drain();
       EXPECT(*result == (0x10000ull << 32 | 0x20000));
     }},
    // Prints the kernel's times as the program sees them.
    {"barrier-times", [](uint64_t* flag) {
       hsa_signal_t kernel = new_signal(), after = new_signal();
       submit(dispatch("wait_for_flag", {flag}, true, kernel));
       submit(barrier({}, true, after));
       usleep(50000);
       *flag = 1;
       wait(after);
       EXPECT(times(after).start > times(kernel).start && times(after).end > times(kernel).end);
       printf("%lu %lu\n", times(kernel).start, times(kernel).end);
     }},
    // The first kernel ends only if the second runs beside it.
    {"overlap", [](uint64_t* flag) {
       submit(dispatch("wait_for_flag", {flag}, false));
       submit(dispatch("add_one", {flag}, false));
       drain();
     }},
    // As OpenMP launches: a signal on every kernel, and no barrier bit.
    {"overlap-signalled", [](uint64_t* flag) {
       hsa_signal_t first = new_signal(), second = new_signal();
       submit(dispatch("wait_for_flag", {flag}, false, first));
       submit(dispatch("add_one", {flag}, false, second));
       wait(first), wait(second);
       EXPECT(times(second).start < times(first).end);
     }},
    {"early-barrier", [](uint64_t* flag) {
       hsa_signal_t early = new_signal();
       submit(dispatch("wait_for_flag", {flag}, true));
       submit(barrier({}, false, early));
       wait(early);
       *flag = 1;
       drain();
     }},
    {"read-index-lags-20-ms", [](uint64_t* count) {
       auto packet = dispatch("add_one", {count}, true);
       auto before = std::chrono::steady_clock::now();
       submit(packet);
       while (hsa_queue_load_read_index_scacquire(queue) == 0) usleep(100);
       EXPECT(*count == 1 && std::chrono::steady_clock::now() - before >= std::chrono::milliseconds(20));
     }},
    {"laps", [](uint64_t* count) {
       auto packet = dispatch("add_one", {count}, true);
       for (uint32_t i = 0; i < 10 * kSlots; i++) submit(packet);
       drain();
       EXPECT(*count == 10 * kSlots);
     }},
    {"spread-out", [](uint64_t* count) {
       auto packet = dispatch("add_one", {count}, true);
       for (int i = 0; i < 40; i++) submit(packet), drain(), usleep(50000);
       EXPECT(*count == 40);
     }},
    {"no-doorbell", [](uint64_t* count) {
       submit(dispatch("add_one", {count}, true), false);
       usleep(100000);
       EXPECT(*count == 0);
       drain();
       EXPECT(*count == 1);
     }},
    {"kernel-rings", [](uint64_t* count) {
       hsa_signal_t child_done = new_signal();
       auto* child = shared(dispatch("add_one", {count}, true, child_done));
       submit(dispatch("enqueue", {(uint64_t*)child, (uint64_t*)queue}, true));
       wait(child_done);
       EXPECT(*count == 1);
     }},
    {"kernel-finds-queue", [](uint64_t* count) {
       hsa_signal_t child_done = new_signal();
       auto* child = shared(dispatch("add_one", {count}, true, child_done));
       submit(dispatch("enqueue", {(uint64_t*)child}, true));
       wait(child_done);
       submit(dispatch("add_one", {count}, true));
       drain();
       EXPECT(*count == 2);
     }},
    {"scratch", [](uint64_t* result) {
       auto packet = dispatch("use_scratch", {result, nullptr, 200}, true, new_signal());
       EXPECT(packet.private_segment_size >= 1024);
       submit(dispatch("add_one", {result}, true, new_signal()));
       submit(packet);
       wait(packet.completion_signal);
       EXPECT(*result == 200 * 200);
     }},
    // These two end in a GPU memory fault.
    {"heap-pointer", [](uint64_t*) {
       submit(dispatch("add_one", {new uint64_t}, true));
       drain();
     }},
    {"heap-signal", [](uint64_t*) {
       submit(barrier({(uint64_t) new amd_signal_t{AMD_SIGNAL_KIND_USER}}, true, {}));
       drain();
     }},
};

int main(int argc, char** argv) {
  EXPECT(argc == 2 && kModes.count(argv[1]));
  hipFuncAttributes loaded;
  OK(hipFuncGetAttributes(&loaded, (void*)add_one));
  hsa_iterate_agents([](hsa_agent_t agent, void*) { return gpu = agent, HSA_STATUS_SUCCESS; }, nullptr);
  OK(hsa_queue_create(gpu, kSlots, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, UINT32_MAX, UINT32_MAX, &queue));
  OK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
  kModes.at(argv[1])(shared<uint64_t>(0));
  OK(hsa_queue_destroy(queue));
  puts("ok");
}
