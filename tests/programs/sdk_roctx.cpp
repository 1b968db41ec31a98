// Calls through tables that it first offers to rocprofiler-register, as librocprofiler-sdk-roctx does. Built with
// -DWITHOUT_TABLES it offers nothing, as libroctx64 does not.
#include <cstdint>

extern "C" int rocprofiler_register_library_api_table(const char*, void*, uint32_t, void**, uint64_t, uint64_t*);

static struct Tables {
  struct {
    uint64_t size = 56;
    void (*mark)(const char*) = [](const char*) {};
    int (*push)(const char*) = [](const char*) { return 41; };
    int (*pop)() = [] { return 42; };
    uint64_t (*start)(const char*) = [](const char*) { return uint64_t(43); };
    void (*stop)(uint64_t) = [](uint64_t) {};
    void* thread_id = nullptr;
  } markers;
  struct {
    uint64_t size = 24;
    int (*pause)(uint64_t) = [](uint64_t) { return 0; };
    int (*resume)(uint64_t) = [](uint64_t) { return 0; };
  } controls;
} own;

static Tables& tables() {
#ifndef WITHOUT_TABLES
  static void* offered[] = {&own.markers, &own.controls};
  static uint64_t id;
  [[maybe_unused]] static int status = rocprofiler_register_library_api_table("roctx", nullptr, 0, offered, 2, &id);
#endif
  return own;
}

extern "C" {
void roctxMarkA(const char* message) { tables().markers.mark(message); }
int roctxRangePushA(const char* message) { return tables().markers.push(message); }
int roctxRangePop() { return tables().markers.pop(); }
uint64_t roctxRangeStartA(const char* message) { return tables().markers.start(message); }
void roctxRangeStop(uint64_t range) { tables().markers.stop(range); }
int roctxProfilerPause(uint64_t thread) { return tables().controls.pause(thread); }
int roctxProfilerResume(uint64_t thread) { return tables().controls.resume(thread); }
}
