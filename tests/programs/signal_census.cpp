// An HSA tool that prints, at the exit, the most signals that were alive at once.
#define AMD_INTERNAL_BUILD
#include <hsa_api_trace.h>

#include <atomic>
#include <cstdio>

static CoreApiTable core;
static AmdExtTable ext;
static std::atomic<long> alive, most;

static hsa_status_t counted(hsa_status_t status) {
  long now = ++alive;
  for (long seen = most; seen < now && !most.compare_exchange_weak(seen, now);) {}
  return status;
}

extern "C" bool OnLoad(HsaApiTable* table, uint64_t, uint64_t, const char* const*) {
  core = *table->core_;
  ext = *table->amd_ext_;
  table->core_->hsa_signal_create_fn = [](auto... arguments) { return counted(core.hsa_signal_create_fn(arguments...)); };
  table->amd_ext_->hsa_amd_signal_create_fn = [](auto... arguments) { return counted(ext.hsa_amd_signal_create_fn(arguments...)); };
  table->core_->hsa_signal_destroy_fn = [](hsa_signal_t signal) { return alive--, core.hsa_signal_destroy_fn(signal); };
  return true;
}

__attribute__((destructor)) static void report() {
  if (most) printf("%ld\n", most.load()), fflush(stdout);
}
