// Another profiler, which makes every queue an intercept queue as rocprofv2 and rocprofv3 do. With
// -DPRIORITY it is found by that symbol, and so loads after the tools in HSA_TOOLS_LIB.
#include <hsa/hsa.h>

#include <cstdio>

struct Table {
  uint32_t major, bytes, step, reserved;
  void* functions[];
};

#ifdef PRIORITY
extern "C" const uint32_t HSA_AMD_TOOL_PRIORITY = PRIORITY;
#endif

extern "C" bool OnLoad(Table* root, uint64_t, uint64_t, const char* const*) {
  auto *core = (Table*)root->functions[0], *amd = (Table*)root->functions[1];
  // By place, since the headers at hand may be those of another release.
  core->functions[7] = amd->functions[amd->major == 1 && amd->bytes < 440 ? 35 : 37];
  fputs("the other tool is loaded\n", stderr);
  return true;
}
