// late_loader LIBRARY ARGUMENT...: as Python does, loads a HIP library privately and late, and runs its `main`.
// First it overwrites the variables through which HSA finds tools, and closes the descriptors that it inherited.
#include <dlfcn.h>

#include <cstdlib>

#include "expect.h"

int main(int argc, char** argv) {
  setenv("HSA_TOOLS_LIB", "", 1);
  unsetenv("HSA_TOOLS_ROCPROFILER_V1_TOOLS");
  closefrom(3);
  EXPECT(!dlerror());
  void* library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  EXPECT(library);
  OK(((int (*)(int, char**))dlsym(library, "main"))(argc - 1, argv + 1));
  // Without this, a runtime built with rocprofiler-register skips its list of tools under PyTorch.
  EXPECT(getenv("HSA_TOOLS_ROCPROFILER_V1_TOOLS"));
}
