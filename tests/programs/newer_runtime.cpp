// A mock of ROCm 10, as a tool on ROCm 7.2: it shows the profiler a longer table with `hsa_amd_queue_create`,
// and turns vendor packets into ones that the simulated GPU knows.
#define AMD_INTERNAL_BUILD
#include "newer_runtime.h"

#include <dlfcn.h>
#include <hsa/hsa_api_trace.h>

constexpr int kQueueCreate = 86, kFunctions = 92;
static CoreApiTable core;
static QueueRequest created;
static uint64_t translated;
NewerRuntime newer_runtime;

static hsa_status_t create_queues(hsa_agent_t agent, QueueRequest* request, uint32_t) {
  auto status = core.hsa_queue_create_fn(agent, request->bytes / 64, HSA_QUEUE_TYPE_MULTI, request->callback, request->data,
                                         UINT32_MAX, UINT32_MAX, &request->queue);
  created = *request;
  return status;
}

static void store(hsa_signal_t signal, hsa_signal_value_t value) {
  for (; created.queue && signal.handle == created.queue->doorbell_signal.handle && translated <= (uint64_t)value; translated++) {
    auto& packet = ((hsa_kernel_dispatch_packet_t*)created.queue->base_address)[translated % created.queue->size];
    if ((packet.header & 0xff) != HSA_PACKET_TYPE_VENDOR_SPECIFIC) continue;
    if (packet.setup == kVendorUnknown) {
      packet = {HSA_PACKET_TYPE_BARRIER_AND};
      continue;
    }
    packet.header |= HSA_PACKET_TYPE_KERNEL_DISPATCH;
    packet.grid_size_x *= packet.grid_size_z & 0xff;
    packet.setup = packet.grid_size_y = packet.grid_size_z = 1;
  }
  core.hsa_signal_store_screlease_fn(signal, value);
}

extern "C" bool OnLoad(HsaApiTable* table, uint64_t version, uint64_t, const char* const*) {
  union { AmdExtTable known; struct { ApiTableVersion version; void* functions[kFunctions]; } all; } longer{};
  core = *table->core_;
  table->core_->hsa_signal_store_screlease_fn = store;
  longer.known = *table->amd_ext_;
  longer.known.hsa_amd_queue_get_info_fn = [](hsa_queue_t*, hsa_queue_info_attribute_t, void* value) {
    return *(uint64_t*)value = 0x1000, HSA_STATUS_SUCCESS;
  };
  longer.all.version.minor_id = sizeof longer.all;
  for (size_t i = (sizeof(AmdExtTable) - sizeof(ApiTableVersion)) / 8; i < kFunctions; i++) longer.all.functions[i] = nullptr;
  longer.all.functions[kQueueCreate] = (void*)create_queues;

  HsaApiTable root = *table;
  root.amd_ext_ = &longer.known;
  ((decltype(&OnLoad))dlsym(RTLD_NEXT, "OnLoad"))(&root, version, 0, nullptr);
  longer.all.version = table->amd_ext_->version;
  *table->amd_ext_ = longer.known;
  newer_runtime = {(decltype(&create_queues))longer.all.functions[kQueueCreate],
                   (decltype(NewerRuntime::queue_info))longer.known.hsa_amd_queue_get_info_fn,
                   [] { created.callback(HSA_STATUS_ERROR, created.queue, created.data); }};
  return true;
}
