/* A plugin that writes each process's slowest dispatch to slowest_<pid>.txt.
 *
 *   cc -shared -fPIC -I../include slowest_kernel.c -o libslowest.so
 *   rocprof-rs --plugin ./libslowest.so -d out ./app
 */
#define _POSIX_C_SOURCE 200809L
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rocprof_rs_plugin.h"

typedef struct {
  FILE *file;
  char *name;
  uint64_t nanoseconds;
} slowest;

static int on_open(const rocprof_rs_process *process, void **state) {
  char path[PATH_MAX];
  if (snprintf(path, sizeof path, "%s/slowest_%" PRIu32 ".txt", process->directory, process->pid) >= PATH_MAX)
    return ENAMETOOLONG;
  slowest *self = calloc(1, sizeof *self);
  if (!self) return ENOMEM;
  if (!(self->file = fopen(path, "we"))) {
    int error = errno;
    free(self);
    return error;
  }
  *state = self;
  return 0;
}

static int on_dispatch(void *state, const rocprof_rs_dispatch *dispatch) {
  slowest *self = state;
  if (dispatch->caveats & ROCPROF_RS_BAD_TIMES) return 0;
  if (self->name && dispatch->end - dispatch->start <= self->nanoseconds) return 0;
  free(self->name);
  self->name = strdup(dispatch->name);
  self->nanoseconds = dispatch->end - dispatch->start;
  return self->name ? 0 : ENOMEM;
}

static int on_close(void *state, const rocprof_rs_counts *counts) {
  slowest *self = state;
  if (counts && self->name)
    fprintf(self->file, "%" PRIu64 " ns, of %" PRIu64 " kernels: %s\n", self->nanoseconds, counts->recorded, self->name);
  int error = fclose(self->file) == 0 ? 0 : errno;
  free(self->name);
  free(self);
  return error;
}

const rocprof_rs_plugin_table *rocprof_rs_plugin(void) {
  static const rocprof_rs_plugin_table table = {
      .version = ROCPROF_RS_PLUGIN_VERSION,
      .size = sizeof table,
      .open = on_open,
      .dispatch = on_dispatch,
      .close = on_close,
  };
  return &table;
}
