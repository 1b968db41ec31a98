/* The interface for plugins of your own: rocprof-rs --plugin ./libmine.so ./app
 *
 * A plugin is a shared library that exports rocprof_rs_plugin(). It runs in the collector, which calls open() once
 * for each profiled process. The calls for one process never overlap; those for different processes may.
 *
 * Pointers are valid only during the call. Strings are UTF-8 and end in NUL; none is NULL. Times are nanoseconds
 * of CLOCK_BOOTTIME. Within one version, structures only grow at their end.
 */
#ifndef ROCPROF_RS_PLUGIN_H
#define ROCPROF_RS_PLUGIN_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ROCPROF_RS_PLUGIN_VERSION 1

typedef struct {
  const char *host;
  const char *simulated; /* The simulated GPU's model; empty on real hardware. */
  const char *directory; /* -d with placeholders expanded, or "."; it exists. */
  const char *stem;      /* -o with placeholders expanded, or empty. */
  uint32_t pid;
  int32_t rank; /* -1 outside an MPI job. */
} rocprof_rs_process;

enum {
  ROCPROF_RS_BAD_TIMES = 1,    /* start and end are not usable. */
  ROCPROF_RS_UNSURE_TIMES = 2, /* They may be those of another packet. */
  ROCPROF_RS_OVERLAP_LOST = 4, /* Unprofiled, it could have overlapped an earlier kernel. */
  ROCPROF_RS_SERIALIZED = 8    /* It ran alone so that counters could be read. */
};

typedef struct {
  const char *name;   /* Demangled. */
  const char *symbol; /* As in the code object. */
  const char *label;  /* The Kokkos label or enclosing range, or empty. */
  const char *const *counter_names;
  const double *counters; /* counter_rows rows (one per XCC, or one) of counter_count values. NaN: unavailable. */
  uint64_t id, start, end, correlation, grid;
  uint32_t gpu, queue, thread, workgroup, lds_bytes, scratch_bytes;
  uint32_t arch_vgprs, accum_vgprs, sgprs, wave_size;
  uint32_t caveats;
  uint32_t counter_count, counter_rows;
} rocprof_rs_dispatch;

enum {
  ROCPROF_RS_API_CALL = 1,
  ROCPROF_RS_ACTIVITY = 2, /* Device work as a runtime reports it, such as a copy. */
  ROCPROF_RS_MARK = 3,
  ROCPROF_RS_RANGE = 4
};

typedef struct {
  const char *domain; /* "HIP", "HSA", "CUDA", "RCCL", "OMPT" or "ROCTX". */
  const char *name;   /* The function, operation, kernel or message. */
  const char *label;  /* A kernel's label, a call's "name=value, ..." arguments, or empty. */
  uint64_t start, end, correlation, bytes;
  uint32_t kind, thread;
} rocprof_rs_event;

/* submitted = recorded + filtered + unfinished + lost. What --sample leaves out counts as filtered. */
typedef struct {
  uint64_t submitted, recorded, filtered, unfinished, lost;
  uint32_t is_complete;
} rocprof_rs_counts;

/* Any function may be NULL. Each returns 0, or an errno value, after which the plugin gets only close(). */
typedef struct {
  uint32_t version; /* ROCPROF_RS_PLUGIN_VERSION */
  uint32_t size;    /* sizeof(rocprof_rs_plugin_table) */
  /* What it stores in *state is passed to the other functions. If it fails, close() is not called. */
  int (*open)(const rocprof_rs_process *process, void **state);
  /* A finished kernel, in dispatch order. */
  int (*dispatch)(void *state, const rocprof_rs_dispatch *dispatch);
  int (*event)(void *state, const rocprof_rs_event *event);
  /* Called now and then: write what you hold, in case the collector is killed. */
  int (*flush)(void *state);
  /* The last call. counts is NULL if the plugin had failed. */
  int (*close)(void *state, const rocprof_rs_counts *counts);
} rocprof_rs_plugin_table;

__attribute__((visibility("default"))) const rocprof_rs_plugin_table *rocprof_rs_plugin(void);

#ifdef __cplusplus
}
#endif

#endif
