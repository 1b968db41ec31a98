// hsa_copies [shared|synchronous]: copies straight through HSA, on one signal. Prints how long the runtime says each took.
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ext_image.h>

#include <cstdio>
#include <cstring>

#include "expect.h"

static hsa_agent_t agents[2];
static void* memory[2];
enum { HOST, DEVICE };

static void allocate(int side) {
  auto first_global = [](hsa_amd_memory_pool_t pool, void* out) {
    hsa_amd_segment_t segment;
    OK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &segment));
    if (segment != HSA_AMD_SEGMENT_GLOBAL) return HSA_STATUS_SUCCESS;
    OK(hsa_amd_memory_pool_allocate(pool, 1 << 20, 0, (void**)out));
    return HSA_STATUS_INFO_BREAK;
  };
  hsa_amd_agent_iterate_memory_pools(agents[side], first_global, &memory[side]);
  OK(hsa_amd_agents_allow_access(1, &agents[DEVICE], nullptr, memory[side]));
}

static void copy(int to, size_t bytes, hsa_signal_t done, hsa_signal_t* gate = nullptr) {
  OK(hsa_amd_memory_async_copy(memory[to], agents[to], memory[1 - to], agents[1 - to], bytes, !!gate, gate, done));
}

static void wait(hsa_signal_t done) {
  while (hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX, HSA_WAIT_STATE_BLOCKED) > 0) {}
}

int main(int argc, char** argv) {
  OK(hsa_init());
  auto note = [](hsa_agent_t agent, void*) {
    hsa_device_type_t type;
    OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    agents[type == HSA_DEVICE_TYPE_GPU] = agent;
    return HSA_STATUS_SUCCESS;
  };
  OK(hsa_iterate_agents(note, nullptr));
  allocate(HOST), allocate(DEVICE);
  if (argc > 1 && !strcmp(argv[1], "synchronous")) {
    static char pageable[300];
    OK(hsa_memory_copy(memory[DEVICE], memory[HOST], 100));
    OK(hsa_memory_copy(pageable, memory[DEVICE], 200));
    OK(hsa_memory_copy(pageable, memory[HOST], 300));
    OK(hsa_memory_copy(pageable, memory[HOST], 0));
    EXPECT(hsa_memory_copy(nullptr, memory[HOST], 400) != 0);
    return hsa_shut_down();
  }
  OK(hsa_amd_profiling_async_copy_enable(true));
  hsa_signal_t done;
  OK(hsa_signal_create(1, 0, nullptr, &done));
  for (int i = 1; i <= 100; i++) {
    hsa_signal_store_relaxed(done, 1);
    copy(i % 2, 1000 * i, done);
    wait(done);
    hsa_amd_profiling_async_copy_time_t time;
    OK(hsa_amd_profiling_get_async_copy_time(done, &time));
    printf("%lu\n", time.end - time.start);
  }
  if (argc > 1) {
    hsa_signal_store_relaxed(done, 2);
    hsa_signal_t gate;
    OK(hsa_signal_create(1, 0, nullptr, &gate));
    copy(DEVICE, 64, done, &gate), copy(DEVICE, 64, done, &gate);
    hsa_signal_store_screlease(gate, 0);
    wait(done);
  }
  EXPECT(hsa_ext_image_get_capability(agents[DEVICE], HSA_EXT_IMAGE_GEOMETRY_1D, nullptr, nullptr) != 0);
  copy(DEVICE, 0, done);
  EXPECT(hsa_signal_load_relaxed(done) == 0);
  OK(hsa_signal_destroy(done));
  OK(hsa_shut_down());
}
