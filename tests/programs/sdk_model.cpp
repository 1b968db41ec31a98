// A model of rocprofiler-sdk, which no package has, written from its source. It takes the runtime's table before any
// other tool, and makes every queue an intercept queue. While its context is active it moves each kernel's signal to a
// barrier. Started late, it instead keeps the write index to itself, above every tool.
#include <hsa/hsa.h>

#include <cstdlib>
#include <cstring>
#include <vector>

struct Table {
  uint32_t major, bytes, step, reserved;
  void* functions[];
};

// By place, since the headers at hand may be those of another release.
enum { kInit = 0, kCreate = 7, kAddWriteIndex = 23 };
constexpr uint64_t kContext = 40000;

using Writer = void (*)(const void*, uint64_t);
using Handler = void (*)(const void*, uint64_t, uint64_t, void*, Writer);
static Table* core;
static decltype(&hsa_init) init;
static decltype(&hsa_queue_create) create_intercepted;
static hsa_status_t (*add_handler)(hsa_queue_t*, Handler, void*);
static bool is_active;

static void on_packets(const void* packets, uint64_t count, uint64_t, void*, Writer write) {
  std::vector<hsa_kernel_dispatch_packet_t> all;
  for (auto* next = (const hsa_kernel_dispatch_packet_t*)packets; count--; next++) {
    hsa_kernel_dispatch_packet_t packet = *next;
    hsa_kernel_dispatch_packet_t barrier{HSA_PACKET_TYPE_BARRIER_AND | 1 << HSA_PACKET_HEADER_BARRIER};
    bool is_traced = is_active && (packet.header & 0xff) == HSA_PACKET_TYPE_KERNEL_DISPATCH;
    if (is_traced) barrier.completion_signal = packet.completion_signal, packet.completion_signal = {};
    all.push_back(packet);
    if (is_traced) all.push_back(barrier);
  }
  write(all.data(), all.size());
}

static hsa_status_t create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                           void (*callback)(hsa_status_t, hsa_queue_t*, void*), void* data, uint32_t scratch,
                           uint32_t lds, hsa_queue_t** queue) {
  hsa_status_t status = create_intercepted(agent, size, type, callback, data, scratch, lds, queue);
  return status ? status : add_handler(*queue, on_packets, nullptr);
}

extern "C" bool OnLoad(Table* root, uint64_t, uint64_t, const char* const*) {
  // With a client of rocprofiler-register, the runtime loads no other tool unless this is set.
  const char* allowed = getenv("HSA_TOOLS_ROCPROFILER_V1_TOOLS");
  if (!allowed || strcmp(allowed, "1")) abort();
  core = (Table*)root->functions[0];
  auto* amd = (Table*)root->functions[1];
  void** intercept = &amd->functions[amd->major == 1 && amd->bytes < 440 ? 35 : 37];
  create_intercepted = (decltype(create_intercepted))intercept[0], add_handler = (decltype(add_handler))intercept[1];
  init = (decltype(init))core->functions[kInit];
  core->functions[kInit] = (void*)+[] { return init(); };
  core->functions[kCreate] = (void*)create;
  return true;
}

extern "C" int rocprofiler_context_is_active(uint64_t context, int* status) {
  *status = context == kContext && is_active;
  return context != kContext;
}

extern "C" void set_active(bool active) { is_active = active; }

extern "C" void set_interposed(bool interposed) {
  static void* below = core->functions[kAddWriteIndex];
  auto add = [](const hsa_queue_t* queue, uint64_t count) {
    static uint64_t index = hsa_queue_load_write_index_relaxed(queue);
    return (index += count) - count;
  };
  core->functions[kAddWriteIndex] = interposed ? (void*)+add : below;
}
