// raw_hsa MODE GUEST: uses HSA alone, with the kernels of the program GUEST. Exits with 0 if all is as expected.
#include <dlfcn.h>
#include <elf.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <sys/wait.h>

#include <cstring>
#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "expect.h"
#include "newer_runtime.h"

constexpr uint32_t kSlots = 64;
static std::string guest;
static hsa_agent_t gpu;
static hsa_region_t host_memory;

struct Kernels {
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;

  // The code object is the gfx90a ELF file inside the HIP program.
  Kernels() {
    size_t at = 0;
    for (Elf64_Ehdr elf{}; elf.e_machine != EM_AMDGPU || (elf.e_flags & 0xff) != 0x3f; memcpy(&elf, &guest.at(at), sizeof elf))
      at = guest.find(ELFMAG, at + 1);
    OK(hsa_code_object_reader_create_from_memory(&guest[at], guest.size() - at, &reader));
    OK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &executable));
    OK(hsa_executable_load_agent_code_object(executable, gpu, reader, nullptr, nullptr));
    OK(hsa_executable_freeze(executable, nullptr));
  }
  ~Kernels() { OK(hsa_executable_destroy(executable)); OK(hsa_code_object_reader_destroy(reader)); }

  hsa_kernel_dispatch_packet_t packet(const std::string& name, unsigned* argument, bool barrier_bit, hsa_signal_t done = {}) {
    hsa_kernel_dispatch_packet_t packet{HSA_PACKET_TYPE_KERNEL_DISPATCH, 1, 1, 1, 1, 0, 1, 1, 1};
    packet.header |= barrier_bit << HSA_PACKET_HEADER_BARRIER;
    hsa_executable_symbol_t symbol;
    OK(hsa_executable_get_symbol_by_name(executable, (name + ".kd").c_str(), &gpu, &symbol));
    OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &packet.kernel_object));
    OK(hsa_memory_allocate(host_memory, 4096, &packet.kernarg_address));
    *(unsigned**)packet.kernarg_address = argument;
    packet.completion_signal = done;
    return packet;
  }
};

static void start() {
  OK(hsa_init());
  OK(hsa_iterate_agents([](hsa_agent_t agent, void*) { return gpu = agent, HSA_STATUS_SUCCESS; }, nullptr));
  OK(hsa_agent_iterate_regions(gpu, [](hsa_region_t region, void*) {
    uint32_t flags = 0;
    hsa_region_get_info(region, HSA_REGION_INFO_GLOBAL_FLAGS, &flags);
    if (flags & HSA_REGION_GLOBAL_FLAG_KERNARG) host_memory = region;
    return HSA_STATUS_SUCCESS;
  }, nullptr));
}

static unsigned* counter() {
  unsigned* memory;
  OK(hsa_memory_allocate(host_memory, sizeof *memory, (void**)&memory));
  *memory = 0;
  return memory;
}

static hsa_queue_t* new_queue(hsa_queue_type_t type = HSA_QUEUE_TYPE_MULTI, uint32_t slots = kSlots) {
  hsa_queue_t* queue;
  OK(hsa_queue_create(gpu, slots, type, nullptr, nullptr, UINT32_MAX, UINT32_MAX, &queue));
  return queue;
}

static hsa_signal_t new_signal(hsa_signal_value_t value) {
  hsa_signal_t signal;
  OK(hsa_signal_create(value, 0, nullptr, &signal));
  return signal;
}

static void wait(hsa_signal_t signal) {
  while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX, HSA_WAIT_STATE_BLOCKED) > 0) {}
  EXPECT(hsa_signal_load_relaxed(signal) == 0);
}

static void write(hsa_queue_t* queue, uint64_t index, const hsa_kernel_dispatch_packet_t& packet) {
  while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) usleep(50);
  auto* slot = (uint32_t*)queue->base_address + 16 * (index % queue->size);
  memcpy(slot + 1, (const char*)&packet + 4, sizeof packet - 4);
  __atomic_store_n(slot, packet.header | packet.setup << 16, __ATOMIC_RELEASE);
}

static void submit(hsa_queue_t* queue, const hsa_kernel_dispatch_packet_t& packet) {
  uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  write(queue, index, packet);
  hsa_signal_store_screlease(queue->doorbell_signal, index);
}

static void run_once(hsa_queue_t* queue, const char* name) {
  Kernels kernels;
  unsigned* count = counter();
  hsa_signal_t done = new_signal(1);
  submit(queue, kernels.packet(name, count, true, done));
  wait(done);
  EXPECT(*count == (strcmp(name, "tick") ? 100 : 1));
  OK(hsa_signal_destroy(done));
}

static const std::map<std::string, void (*)()> kModes = {
    // A whole ring of signalled kernels behind one that waits for us. Nothing rings once it is released.
    {"backlog", [] {
       Kernels kernels;
       hsa_queue_t* queue = new_queue();
       unsigned *flag = counter(), *count = counter();
       hsa_signal_t all = new_signal(kSlots - 1);
       auto tick = kernels.packet("tick", count, true, all);
       uint64_t first = hsa_queue_add_write_index_relaxed(queue, kSlots);
       for (uint32_t i = 0; i < kSlots; i++) write(queue, first + i, i ? tick : kernels.packet("hold", flag, true));
       hsa_signal_store_relaxed(queue->doorbell_signal, first + kSlots - 1);
       EXPECT(hsa_queue_load_read_index_relaxed(queue) < first + kSlots);
       *flag = 1;
       wait(all);
       EXPECT(*count == kSlots - 1);
     }},
    // Three kernels, of which the model of rocprofiler-sdk traces the second in the way that SDK_SWITCH names.
    {"sdk", [] {
       auto set = (void (*)(bool))dlsym(RTLD_DEFAULT, getenv("SDK_SWITCH"));
       hsa_queue_t* queue = new_queue();
       run_once(queue, "tick"), set(true), run_once(queue, "tock"), set(false), run_once(queue, "tick");
     }},
    // As after a header that was stored twice, the slot after the last reserved one looks valid.
    {"stale-header", [] {
       Kernels kernels;
       hsa_queue_t* queue = new_queue();
       unsigned* count = counter();
       write(queue, hsa_queue_load_write_index_relaxed(queue) + 1, kernels.packet("tock", count, true));
       run_once(queue, "tick"), usleep(20000);
       EXPECT(*count == 0);
     }},
    // HIP judges how busy a queue is, and which kernel has failed, by the read index and the packets from there on.
    {"read-index", [] {
       Kernels kernels;
       hsa_queue_t* queue = new_queue(HSA_QUEUE_TYPE_MULTI, 4096);
       unsigned* flag = counter();
       hsa_signal_t done = new_signal(1);
       submit(queue, kernels.packet("hold", flag, true));
       for (int i = 0; i < 10; i++) submit(queue, kernels.packet("tick", counter(), true, i == 9 ? done : hsa_signal_t{}));
       usleep(20000);
       uint64_t read = hsa_queue_load_read_index_relaxed(queue);
       EXPECT(read <= 2 && (((hsa_kernel_dispatch_packet_t*)queue->base_address)[2].header & 0xff) == HSA_PACKET_TYPE_KERNEL_DISPATCH);
       *flag = 1, wait(done);
       while (hsa_queue_load_read_index_relaxed(queue) != 11) usleep(50);
     }},
    {"leak", [] {
       void *kept, *freed;
       OK(hsa_memory_allocate(host_memory, 4321, &kept));
       OK(hsa_memory_allocate(host_memory, 1, &freed)); OK(hsa_memory_free(freed));
       auto allocate = (void* (*)(size_t, int))dlsym(RTLD_DEFAULT, "omp_target_alloc");
       allocate(77, 0), ((void (*)(void*, int))dlsym(RTLD_DEFAULT, "omp_target_free"))(allocate(78, 0), 0);
     }},
    {"roctracer", [] {
       auto call = [](const char* name) { ((void (*)())dlsym(RTLD_DEFAULT, name))(); };
       hsa_queue_t* queue = new_queue();
       run_once(queue, "tick"), call("roctracer_start"), run_once(queue, "tock"), call("roctracer_stop"), run_once(queue, "tick");
     }},
    // Prints how many packets fit behind a kernel that waits for us: without a signal on each, then with one.
    {"fill", [] {
       Kernels kernels;
       for (bool signalled : {false, true}) {
         hsa_queue_t* queue = new_queue(HSA_QUEUE_TYPE_MULTI, 2048);
         unsigned *flag = counter(), *count = counter(), fitted = 0;
         auto tick = kernels.packet("tick", count, true, signalled ? new_signal(1 << 20) : hsa_signal_t{});
         auto unread = [queue] { return hsa_queue_load_write_index_relaxed(queue) - hsa_queue_load_read_index_scacquire(queue); };
         submit(queue, kernels.packet("hold", flag, true));
         for (; unread() < queue->size; fitted++) submit(queue, tick);
         printf("%u\n", 1 + fitted);
         *flag = 1;
         while (unread()) usleep(50);
         run_once(queue, "tock");
         EXPECT(*count == fitted);
       }
     }},
    // As OpenMP does: no barrier bit, and a signal that is reused or destroyed as soon as it completes.
    {"reuse", [] {
       Kernels kernels;
       hsa_queue_t* queue = new_queue();
       auto tick = kernels.packet("tick", counter(), false, new_signal(1));
       for (int i = 0; i < 200; i++) {
         submit(queue, tick), wait(tick.completion_signal);
         if (i % 2) hsa_signal_store_relaxed(tick.completion_signal, 1);
         else hsa_signal_destroy(tick.completion_signal), tick.completion_signal = new_signal(1);
       }
     }},
    {"shared-signal", [] {
       Kernels kernels;
       hsa_queue_t* queue = new_queue();
       unsigned *flag = counter(), *count = counter();
       auto tick = kernels.packet("tick", count, false, new_signal(5));
       submit(queue, kernels.packet("hold", flag, false, tick.completion_signal));
       for (int i = 0; i < 4; i++) submit(queue, tick);
       *flag = 1;
       wait(tick.completion_signal);
       EXPECT(*count == 4);
     }},
    // The second thread rings before the first has written its earlier slot. Prints the second's id.
    {"interleaved", [] {
       Kernels kernels;
       hsa_queue_t* queue = new_queue();
       hsa_signal_t done = new_signal(1);
       uint64_t first = hsa_queue_add_write_index_relaxed(queue, 1);
       std::thread([&] {
         EXPECT(hsa_queue_cas_write_index_relaxed(queue, first + 1, first + 2) == first + 1);
         write(queue, first + 1, kernels.packet("tock", counter(), true, done));
         hsa_signal_store_screlease(queue->doorbell_signal, first + 1);
         printf("%d\n", gettid());
       }).join();
       write(queue, first, kernels.packet("tick", counter(), true));
       hsa_signal_store_screlease(queue->doorbell_signal, first + 1);
       wait(done);
     }},
    {"churn", [] {
       std::vector<std::thread> threads;
       for (const char* name : {"tick", "tock", "tick", "tock"}) threads.emplace_back([name] {
         for (int i = 0; i < 8; i++) {
           hsa_queue_t* queue = new_queue();
           run_once(queue, name), run_once(queue, name);
           OK(hsa_queue_destroy(queue));
         }
       });
       for (auto& thread : threads) thread.join();
     }},
    {"restart", [] {
       run_once(new_queue(), "tick");
       OK(hsa_shut_down());
       start();
       run_once(new_queue(), "tock");
     }},
    {"cooperative", [] {
       hsa_queue_t *first = new_queue(HSA_QUEUE_TYPE_COOPERATIVE), *second = new_queue(HSA_QUEUE_TYPE_COOPERATIVE);
       EXPECT(first == second);
       run_once(first, "tick");
       OK(hsa_queue_destroy(first));
       run_once(second, "tock");
       OK(hsa_queue_destroy(second));
     }},
    {"properties", [] {
       hsa_queue_t* queue = new_queue();
       uint32_t wanted[4] = {0x0f0f}, found[4] = {};
       OK(hsa_amd_queue_set_priority(queue, HSA_AMD_QUEUE_PRIORITY_HIGH));
       OK(hsa_amd_queue_cu_set_mask(queue, 128, wanted));
       OK(hsa_amd_queue_cu_get_mask(queue, 128, found));
       printf("%x %x %x %x\n", found[0], found[1], found[2], found[3]);
       OK(hsa_amd_profiling_set_profiler_enabled(queue, 0));
       run_once(queue, "tick");
     }},
    {"two-queues", [] { run_once(new_queue(), "tick"), run_once(new_queue(), "tock"); }},
    {"destroy-busy", [] {
       auto* kernels = new Kernels;
       hsa_queue_t* queue = new_queue();
       submit(queue, kernels->packet("hold", counter(), true));
       OK(hsa_queue_destroy(queue));
       run_once(new_queue(), "tick");
     }},
    {"fork", [] {
       hsa_queue_t* queue = new_queue();
       run_once(queue, "tick");
       if (!fork()) exit(0);
       int status;
       EXPECT(::wait(&status) > 0 && status == 0);
       run_once(queue, "tock");
     }},
    {"exit-busy", [] {
       submit(new_queue(), (new Kernels)->packet("hold", counter(), true, new_signal(1)));
       run_once(new_queue(), "tick");
       exit(0);
     }},
    // Needs `newer_runtime` as the first tool.
    {"newer", [] {
       static hsa_queue_t* reported;
       auto* runtime = (NewerRuntime*)dlsym(RTLD_DEFAULT, "newer_runtime");
       QueueRequest request{};
       request.version = 1, request.bytes = 64 * kSlots;
       request.callback = [](hsa_status_t, hsa_queue_t* queue, void* data) { *(hsa_queue_t**)data = queue; };
       request.data = &reported;
       OK(runtime->create_queues(gpu, &request, 1));
       run_once(request.queue, "tick");
       runtime->report_error();
       EXPECT(reported == request.queue && request.data == &reported);
       uint64_t answer;
       EXPECT(runtime->queue_info(request.queue, kDoorbellAddress, &answer) != HSA_STATUS_SUCCESS);
       EXPECT(runtime->queue_info(request.queue, kMetadataRing, &answer) == HSA_STATUS_SUCCESS && answer == 0);

       Kernels kernels;
       auto vendor = kernels.packet("tock", counter(), true, new_signal(1));
       vendor.header = 1 << HSA_PACKET_HEADER_BARRIER, vendor.setup = kVendorDispatch;
       vendor.grid_size_x = 3, vendor.grid_size_y = 1 | 1 << 16, vendor.grid_size_z = 2 | 1 << 8 | 1 << 16;
       auto unknown = vendor;
       unknown.setup = kVendorUnknown, unknown.completion_signal = {};
       submit(request.queue, unknown), submit(request.queue, vendor), wait(vendor.completion_signal);
     }},
};

int main(int argc, char** argv) {
  EXPECT(argc == 3 && kModes.count(argv[1]));
  std::ifstream file(argv[2]);
  guest.assign(std::istreambuf_iterator<char>(file), {});
  start();
  kModes.at(argv[1])();
  OK(hsa_shut_down());
}
