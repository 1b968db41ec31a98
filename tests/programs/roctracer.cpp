// Stands for libroctracer64, and shows that its functions are reached.
#include <cstdio>

extern "C" void roctracer_start() { puts("start"); }
extern "C" void roctracer_stop() { puts("stop"); }
