// A mock of an OpenMP runtime that offloads, and a program that uses it. It calls its tool as LLVM 21's runtime does.
// Built with -DPROGRAM it is the program, and with -DTOOL a tool; otherwise the runtime.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

typedef struct { int (*initialize)(); void (*finalize)(); long data; } Tool;
typedef struct { int flags[4]; const char* text; } Identity;
void __tgt_target_kernel(Identity* identity, int nowait);

#if defined(PROGRAM)

int main(void) {
  __tgt_target_kernel(&(Identity){.text = ";/a;b/solve.c;step;41;1;;"}, 0);
  __tgt_target_kernel(&(Identity){.text = ";unknown;unknown;0;0;;"}, 8);  // Its stack must say.
  return 0;
}

#elif defined(TOOL)

static int initialize() { return puts("the program's tool"), 0; }
Tool* ompt_start_tool(unsigned version, const char* runtime) {
  static Tool tool = {initialize};
  return &tool;
}

#else

void launch(int threads);
enum { REGION = 33, DATA = 34, SUBMIT = 35, BEGIN = 1, END = 2, ALWAYS = 5 };
static void (*callbacks[40])();
static int set_callback(int event, void (*callback)()) { return callbacks[event] = callback, ALWAYS; }
static void* lookup(const char* name) { return set_callback; }

__attribute__((weak)) Tool* ompt_start_tool(unsigned version, const char* runtime) {
  Tool* (*next)(unsigned, const char*) = dlsym(RTLD_NEXT, "ompt_start_tool");
  return next ? next(version, runtime) : NULL;
}

#ifndef WITHOUT_OMPT
__attribute__((constructor)) static void start(void) {
  Tool* tool = ompt_start_tool(201611, "mock");
  if (tool) tool->initialize(lookup, 1, &tool->data);
}
#endif

#define TELL(event, ...) if (callbacks[event]) callbacks[event](__VA_ARGS__)
#define TRANSFER(end, kind) TELL(DATA, end, NULL, NULL, NULL, kind, (void*)16, -1, (void*)32, 0, 4096L, NULL)

void __tgt_target_kernel(Identity* identity, int nowait) {
  TELL(REGION, 1 + nowait, BEGIN, 0, NULL, NULL, NULL, NULL);
  TRANSFER(BEGIN, 2); TRANSFER(END, 2);
  TRANSFER(BEGIN, 5);
  TELL(SUBMIT, BEGIN, NULL, NULL, 4);
  launch(1);
  TELL(SUBMIT, END, NULL, NULL, 4);
  TELL(REGION, 1 + nowait, END, 0, NULL, NULL, NULL, NULL);
}

#endif
