// Prints the number of each signal that it gets. SIGALRM ends it, after a pause for duplicates to arrive.
#include <unistd.h>

#include <csignal>
#include <cstdio>

int main() {
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  dprintf(STDOUT_FILENO, "ready");

  timespec patience = {300, 0};
  for (int signal; (signal = sigtimedwait(&signals, nullptr, &patience)) > 0;) {
    if (signal == SIGALRM) patience = {0, 300'000'000};
    else dprintf(STDOUT_FILENO, " %d", signal);
  }
}
