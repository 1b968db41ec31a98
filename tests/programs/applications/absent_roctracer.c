// Lets the loader finish with the wheels of CuPy and JAX, which are linked with a library that Debian does not build.
// They use it only for profilers of their own. No result depends on this file, since any call to it ends the program.
#define ABSENT(name) void roctracer_##name(void) { __builtin_trap(); }

ABSENT(default_pool_expl)
ABSENT(disable_domain_activity)
ABSENT(disable_domain_callback)
ABSENT(disable_op_activity)
ABSENT(disable_op_callback)
ABSENT(enable_domain_activity_expl)
ABSENT(enable_domain_callback)
ABSENT(enable_op_activity_expl)
ABSENT(enable_op_callback)
ABSENT(error_string)
ABSENT(flush_activity_expl)
ABSENT(get_timestamp)
ABSENT(next_record)
ABSENT(op_string)
ABSENT(open_pool_expl)
ABSENT(set_properties)
ABSENT(start)
ABSENT(stop)
