/* Prints everything that the plugin interface hands over. */
#include <stdio.h>

#include "rocprof_rs_plugin.h"

static int on_open(const rocprof_rs_process *p, void **state) {
  *state = stdout;
  printf("open %s %s %s %u %d\n", p->host, p->simulated, p->stem, p->pid, p->rank);
  return 0;
}

static int on_dispatch(void *out, const rocprof_rs_dispatch *d) {
  fprintf(out, "dispatch %s|%s|%s %lu %lu %lu %lu %lu", d->name, d->symbol, d->label, d->id, d->start, d->end,
          d->correlation, d->grid);
  fprintf(out, " %u %u %u %u %u %u %u %u %u %u %u", d->gpu, d->queue, d->thread, d->workgroup, d->lds_bytes,
          d->scratch_bytes, d->arch_vgprs, d->accum_vgprs, d->sgprs, d->wave_size, d->caveats);
  for (uint32_t i = 0; i < d->counter_rows * d->counter_count; i++)
    fprintf(out, " %s=%g", d->counter_names[i % d->counter_count], d->counters[i]);
  fputc('\n', out);
  return 0; /* dispatch */
}

static int on_event(void *out, const rocprof_rs_event *e) {
  fprintf(out, "event %u %s %s %lu %lu %lu %lu %u\n", e->kind, e->domain, e->name, e->start, e->end, e->correlation,
          e->bytes, e->thread);
  return 0;
}

static int on_close(void *out, const rocprof_rs_counts *c) {
  if (c)
    fprintf(out, "close %lu %lu %lu %lu %lu %u\n", c->submitted, c->recorded, c->filtered, c->unfinished, c->lost,
            c->is_complete);
  else
    fputs("close after failure\n", out);
  return fflush(out);
}

const rocprof_rs_plugin_table *rocprof_rs_plugin(void) {
  static const rocprof_rs_plugin_table table = {ROCPROF_RS_PLUGIN_VERSION, sizeof table, on_open, on_dispatch, on_event,
                                                NULL, on_close};
  return &table;
}
