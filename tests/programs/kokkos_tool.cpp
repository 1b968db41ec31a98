// A user's Kokkos tool, which prints its events. Like many, it has one function call another.
#include <cstdint>
#include <cstdio>

extern "C" {
void kokkosp_init_library(int, uint64_t, uint32_t, void*) { puts("init"); }
void kokkosp_finalize_library() { puts("finalize"); }
void kokkosp_begin_fence(const char*, uint32_t, uint64_t*) { puts("fence"); }

__attribute__((noinline)) void kokkosp_begin_parallel_for(const char* label, uint32_t, uint64_t* id) {
  static uint64_t next = 40;
  printf("begin %s as %lu\n", label, *id = ++next);
}

void kokkosp_begin_parallel_reduce(const char* label, uint32_t device, uint64_t* id) {
  kokkosp_begin_parallel_for(label, device, id);
}

void kokkosp_end_parallel_for(uint64_t id) { printf("end %lu\n", id); }
}
