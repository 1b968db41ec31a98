//! The collector that a program starts for itself when no command provides one. It is this library in a new process.

use rocprof_recorder::guest::{guard, warn};
use rocprof_settings::PluginChoice;

const NO_SQLITE: &str = "the sqlite plugin runs only in the rocprof-rs command, so this process writes a capture; \
    `rocprof-rs convert --plugin sqlite` turns it into a database";

/// The entry point, when the dynamic loader runs this library as a program. It has set the C library up already, and
/// runs no constructor of ours.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn rocprof_rs_collector() -> ! {
    std::arch::naked_asm!(".cfi_startproc", ".cfi_undefined rip", "and rsp, -16", "call {}", ".cfi_endproc", sym main)
}

extern "C" fn main() -> ! {
    let _ = rustix::thread::set_name(c"trace-collector");
    guard(|| serve().map_err(|error| warn(&format!("the trace is incomplete: {error}"))));
    std::process::exit(0)
}

fn serve() -> std::io::Result<()> {
    let (socket, mut settings) = rocprof_recorder::collector_assignment()?;
    // SQLite would double the size of what every process preloads.
    let plugins = &mut settings.output.plugins;
    if plugins.extract_if(.., |plugin| *plugin == PluginChoice::Sqlite).count() > 0 {
        plugins.extend((!plugins.contains(&PluginChoice::Capture)).then_some(PluginChoice::Capture));
        warn(NO_SQLITE);
    }
    rocprof_collector::serve_one(socket, &settings, rocprof_outputs::open)
}
