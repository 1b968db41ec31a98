// stack_hazards MODE: launches kernels of the mock CUDA from stacks that are hard to follow. Build it with GCC.
// With -DPLUGIN=name it is a library instead, whose `enter` launches through a function of that name.
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

int run_scenario(const char* mode);
void launch(const char* name, int microseconds);

// Neither inlined nor left by a tail call.
#define FUNCTION(name, ...) __attribute__((noipa)) void name(int n) { __VA_ARGS__; __asm__ volatile(""); }

#ifdef PLUGIN

// The kernel's name must outlive the library.
FUNCTION(PLUGIN, launch(strdup("plugin"), 1))
FUNCTION(enter, PLUGIN(0))

#else

FUNCTION(leaf, launch("kernel", 1))
FUNCTION(realigned, _Alignas(64) char wide[64]; char varying[n]; __asm__ volatile("" ::"r"(wide), "r"(varying)); leaf(0))
FUNCTION(recurse, n ? recurse(n - 1) : leaf(0))
FUNCTION(coroutine, leaf(0))

// Its tables say that its caller lies at an address that is not mapped.
void misleading(void);
__asm__(".text\n.globl misleading\n.type misleading, @function\nmisleading: .cfi_startproc\n push %rbp\n"
        "movabs $0x7fffffffffff0000, %rbp\n .cfi_def_cfa %rbp, 16\n call leaf\n pop %rbp\n ret\n"
        ".cfi_endproc\n.size misleading, . - misleading");

FUNCTION(on_own_stack,
  ucontext_t back, own;
  getcontext(&own);
  own.uc_stack = (stack_t){.ss_sp = malloc(1 << 18), .ss_size = 1 << 18}, own.uc_link = &back;
  makecontext(&own, n ? misleading : (void (*)(void))coroutine, 0);
  swapcontext(&back, &own))

FUNCTION(load,
  void* library = dlopen(n ? "./second.so" : "./first.so", RTLD_NOW);
  ((void (*)(int))dlsym(library, "enter"))(0);
  dlclose(library))

static void* load_often(void* unused) {
  for (int i = 0; i < 200; i++) load(i % 2);
  return NULL;
}

int main(int argc, char** argv) {
  run_scenario("");
  if (!strcmp(argv[1], "shapes")) {
    realigned(argc), recurse(1000), on_own_stack(0), misleading(), on_own_stack(1);
  } else if (!strcmp(argv[1], "plugins")) {
    pthread_t thread;
    pthread_create(&thread, NULL, load_often, NULL);
    for (int i = 0; i < 200; i++) leaf(0);
    pthread_join(thread, NULL);
  }
  return 0;
}

#endif
