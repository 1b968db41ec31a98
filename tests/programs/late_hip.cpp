// late_hip LIBRARY [hsa-first]: loads HIP only with a library that uses it, as Python does.
#include <dlfcn.h>

int main(int argc, char** argv) {
  if (argc > 2 && ((int (*)())dlsym(dlopen("libhsa-runtime64.so.1", RTLD_NOW), "hsa_init"))() != 0) return 1;
  ((void (*)(int))dlsym(dlopen(argv[1], RTLD_NOW), "launch"))(7);
}
