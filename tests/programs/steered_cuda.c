// A library for `mock_cuda framework`. It launches two kernels at each of three turns, and waits for a file between.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void launch(const char* name, int microseconds);

static void take_turns(void) {
  const char* turns[] = {"first", "second", "third"};
  for (int turn = 0; turn < 3; turn++) {
    launch(turns[turn], 10), launch(turns[turn], 20);
    puts(turns[turn]), fflush(stdout);
    for (char folder[4096]; access(turns[turn], F_OK) && getcwd(folder, sizeof folder);) usleep(2000);
  }
}

// A constructor must not wait, since it holds the loader's lock, which a new thread needs.
__attribute__((constructor)) static void begin(void) { atexit(take_turns); }
