//! The recorder's start and end, and what `fork` does to it.
#![allow(unsafe_code)]

use std::error::Error;
use std::os::fd::AsRawFd;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{LazyLock, Mutex, Once};

use rocprof_settings::Settings;
use rocprof_transport::{ADDRESS_VARIABLE, Link};

use crate::collection::call_command;
use crate::exit::ExitStage;
use crate::guest::{self, lock};
use crate::library::Library;
use crate::recorder::Recorder;
use crate::{context, own_collector};

/// Leaked on purpose: the program's static destructors still call hooks after our exit handler has run.
static RECORDER: AtomicPtr<Recorder> = AtomicPtr::new(std::ptr::null_mut());
/// The process that last tried to start a recorder; each tries once.
static STARTER: Mutex<u32> = Mutex::new(0);

/// Called when the library is loaded, into any process at all, so it does next to nothing. Another library's
/// constructor can start the recorder even earlier, and that calls it too.
pub fn prepare() {
    static PREPARED: Once = Once::new();
    PREPARED.call_once(|| {
        LazyLock::force(&own_collector::OUR_PATH);
        report_first_panic_only();
        let _ = std::env::var(ADDRESS_VARIABLE).map(|address| Link::greet(&address));
        // SAFETY: the handler is a function of a library that stays mapped. Registered first, it runs last.
        unsafe { __cxa_at_quick_exit(leave_suddenly, 0) };
    });
}

/// This process's recorder, if it has started and not finished.
#[inline]
pub fn get() -> Option<&'static Recorder> {
    // SAFETY: the pointer is null or that of a leaked box.
    unsafe { RECORDER.load(Acquire).as_ref() }
}

/// Like [`get`], but starts the recorder if need be. If that fails it warns once, and the program runs untraced.
pub fn start() -> Option<&'static Recorder> {
    get().or_else(|| {
        let (mut starter, pid) = (lock(&STARTER), std::process::id());
        if std::mem::replace(&mut *starter, pid) != pid
            && let Err(error) = create()
        {
            give_up(&format!("process {pid} runs untraced: {error}"));
        }
        get()
    })
}

/// Tells the user and the command that this process is not traced, although it uses a GPU.
pub fn give_up(reason: &str) {
    guest::warn(reason);
    call_command().map(|link| link.excuse(reason));
}

/// Called when the library is unloaded, which is after the program's exit handlers.
pub fn finish() {
    run_exit_hooks();
    // Libraries that are unloaded after us may still launch kernels and free memory. A handler that is registered now,
    // and for no library, runs after them all.
    // SAFETY: the handler is a function of a library that stays mapped.
    if unsafe { __cxa_atexit(close, 0, 0) } != 0 {
        close(0);
    }
}

/// Called before the program skips its exit handlers. A signal handler or the child of a `vfork` may call it.
pub extern "C" fn leave_suddenly() {
    guest::guard(|| get().filter(|it| it.pid == std::process::id()).map(|it| it.exit_hooks.run_suddenly()));
}

unsafe extern "C" {
    fn __cxa_at_quick_exit(handler: extern "C" fn(), library: usize) -> libc::c_int;
    fn __cxa_atexit(handler: extern "C" fn(usize), argument: usize, library: usize) -> libc::c_int;
}

extern "C" fn close(_: usize) {
    guest::guard(|| {
        let Some(recorder) = get() else { return explain_missing_runtime() };
        recorder.exit_hooks.run(ExitStage::End);
        RECORDER.store(std::ptr::null_mut(), Release);
        recorder.collection.finish(recorder.publisher.segment.counts(), &recorder.settings);
    });
}

fn create() -> Result<(), Box<dyn Error>> {
    prepare();
    let recorder: &Recorder = Box::leak(Box::new(Recorder::new(Settings::from_env()?)?));
    let Recorder { collection, publisher, settings, .. } = recorder;
    guest::spawn("rocprof-watch", move || _ = guest::guard(|| collection.watch(publisher.segment.counts(), settings)))?;
    settings.rocprofv3.iter().flat_map(|dialect| &dialect.warnings).for_each(|warning| recorder.warn(warning));
    static HANDLERS: Once = Once::new();
    // SAFETY: both are `extern "C"` functions of a library that is never unloaded.
    HANDLERS.call_once(|| unsafe {
        libc::pthread_atfork(None, None, Some(forget_parent));
        libc::atexit(run_exit_hooks);
    });
    RECORDER.store(std::ptr::from_ref(recorder).cast_mut(), Release);
    Ok(())
}

extern "C" fn run_exit_hooks() {
    get().inspect(|recorder| recorder.exit_hooks.run(ExitStage::Handlers));
}

/// A child must neither write to its parent's ring nor keep its connection, and so its trace, open.
extern "C" fn forget_parent() {
    guest::guard(|| {
        context::reset();
        let parent = get().inspect(|parent| parent.inherited.store(true, Relaxed));
        RECORDER.store(std::ptr::null_mut(), Release);
        for descriptor in parent.into_iter().flat_map(|parent| parent.collection.descriptors()) {
            // SAFETY: the descriptor is still ours, and nothing in this process uses that recorder again.
            unsafe { libc::close(descriptor.as_raw_fd()) };
        }
    });
}

/// With no command to do so, says why a program that has ROCm loaded left no trace.
fn explain_missing_runtime() {
    let never_started = STARTER.try_lock().is_ok_and(|starter| *starter == 0);
    let is_alone = std::env::var_os(ADDRESS_VARIABLE).is_none();
    if never_started && is_alone && Library::find_loaded("libhsa-runtime64").is_some() {
        let is_simulated = Settings::from_env().is_ok_and(|it| it.simulated.is_some());
        guest::warn(&format!("the trace holds no kernels: {}", rocprof_settings::why_no_runtime(is_simulated)));
    }
}

/// Our library has its own copy of the standard library, so this does not touch a Rust program's hook.
fn report_first_panic_only() {
    static REPORTED: Once = Once::new();
    std::panic::set_hook(Box::new(|panic| {
        REPORTED.call_once(|| {
            guest::warn(&format!("internal error; the program goes on, but its trace may be incomplete: {panic}"));
            get().inspect(|recorder| recorder.count_lost_events(1));
        });
    }));
}
