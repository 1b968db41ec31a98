// Checks for test programs. A failed one names its line and exits with 99.
#pragma once
#include <unistd.h>

#include <cstdio>

#define EXPECT(x) do { if (!(x)) { fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #x); _exit(99); } } while (0)
#define OK(x) EXPECT((x) == 0)
