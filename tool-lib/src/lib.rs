//! `librocprof_rs.so`: the entry points that the dynamic loader and GPU runtimes call, and nothing else.
#![allow(unsafe_code)]

/// Exports C functions. Their callers must keep to the interface that each file names.
macro_rules! export {
    ($($name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? = $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            // SAFETY: passed on from the caller.
            unsafe { $body }
        }
    )*};
}

mod collector;
mod cuda;
mod hsa;
mod kokkos;
mod libraries;
mod roctx;
mod sudden_exits;

use rocprof_recorder::guest::guard;

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

extern "C" fn on_load() {
    guard(|| {
        rocprof_recorder::prepare();
        sudden_exits::prepare();
        rocprof_amd::advertise();
        // SAFETY: it acts only if we are preloaded, and then the program has no threads yet.
        unsafe { rocprof_markers::kokkos::offer_tool() };
        rocprof_nvidia::advertise();
        rocprof_markers::roctx::watch();
        rocprof_libraries::rccl::watch();
        rocprof_libraries::openmp::watch();
    });
}

extern "C" fn on_exit() {
    guard(rocprof_nvidia::explain_absence);
    guard(rocprof_markers::roctx::explain_absence);
    guard(rocprof_libraries::rccl::explain_absence);
    guard(rocprof_libraries::openmp::explain_absence);
    guard(rocprof_recorder::finish);
}
