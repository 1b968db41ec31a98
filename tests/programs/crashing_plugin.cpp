// A user's plugin that kills its process at the first kernel.
#include <rocprof_rs_plugin.h>

#include <csignal>

extern "C" const rocprof_rs_plugin_table* rocprof_rs_plugin() {
  static rocprof_rs_plugin_table table{ROCPROF_RS_PLUGIN_VERSION, sizeof table};
  table.dispatch = [](void*, const rocprof_rs_dispatch*) { return raise(SIGKILL); };
  return &table;
}
