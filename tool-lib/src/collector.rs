//! The collector that a program starts for itself when no command provides one. It is this library in a new process.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rocprof_recorder::guest::{guard, warn};
use rocprof_recorder::library::Library;
use rocprof_settings::PluginChoice;

const NO_SQLITE: &str = "databases are written by the rocprof-rs program, which is not installed beside this library, \
    so this process writes a capture; `rocprof-rs convert --plugin sqlite`, `rocpd` or `parquet` turns it into one";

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
    // SQLite would double the size of what every process preloads. The program finds the same assignment.
    let plugins = &mut settings.output.plugins;
    if plugins.extract_if(.., |plugin| plugin.is_database()).count() > 0 {
        if let Some(program) = installed_program() {
            let error = Command::new(&program).arg0(rocprof_recorder::LONE_COLLECTOR).exec();
            warn(&format!("{} cannot be started: {error}", program.display()));
        }
        plugins.extend((!plugins.contains(&PluginChoice::Capture)).then_some(PluginChoice::Capture));
        warn(NO_SQLITE);
    }
    rocprof_collector::serve_one(socket, &settings, rocprof_outputs::open)
}

/// Beside this library as in a build tree, or in `../bin` as in a tarball. Someone else's file there is not ours.
fn installed_program() -> Option<PathBuf> {
    let library = Library::path_containing(serve as *const _)?.canonicalize().ok()?;
    let owner = library.metadata().ok()?.uid();
    let places = ["rocprof-rs", "../bin/rocprof-rs"].map(|name| library.with_file_name(name));
    places.into_iter().find(|path| path.symlink_metadata().is_ok_and(|file| file.uid() == owner))
}
