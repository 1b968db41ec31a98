//! The recorder's start and end, and what `fork` does to it.
#![allow(unsafe_code)]

use std::error::Error;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, Once, OnceLock};

use rocprof_collector::{OpenPlugins, Summary, empty_stream, replay};
use rocprof_settings::{Filter, Settings};
use rocprof_transport::{ADDRESS_VARIABLE, Link, Segment};

use crate::collection::Collection;
use crate::guest::{self, lock};
use crate::library::Library;
use crate::pause::Pause;
use crate::publisher::Publisher;
use crate::{Recorder, context};

/// Leaked on purpose: the program's static destructors still call hooks after our exit handler has run.
static RECORDER: AtomicPtr<Recorder> = AtomicPtr::new(std::ptr::null_mut());
/// The process that last tried to start a recorder; each tries once.
static STARTER: Mutex<u32> = Mutex::new(0);
static OPEN_PLUGINS: OnceLock<OpenPlugins> = OnceLock::new();

/// Called when the library is loaded, into any process at all, so it does next to nothing.
pub fn prepare(open: OpenPlugins) {
    OPEN_PLUGINS.get_or_init(|| open);
    guest::report_first_panic_only();
    let _ = std::env::var(ADDRESS_VARIABLE).map(|address| Link::greet(&address));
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
            guest::warn(&format!("process {pid} runs untraced: {error}"));
        }
        get()
    })
}

/// Called when the library is unloaded, which is after the program's exit handlers.
pub fn finish() {
    let Some(recorder) = get() else { return explain_missing_runtime() };
    run_exit_hooks();
    // Libraries that are unloaded after us may still free memory. A handler that is registered now, and for no
    // library, runs after them all.
    // SAFETY: the handler is a function of a library that stays mapped.
    if !recorder.settings.trace.memory || unsafe { __cxa_atexit(close, 0, 0) } != 0 {
        close(0);
    }
}

unsafe extern "C" {
    fn __cxa_atexit(handler: extern "C" fn(usize), argument: usize, library: usize) -> libc::c_int;
}

extern "C" fn close(_: usize) {
    let recorder = get();
    RECORDER.store(std::ptr::null_mut(), Release);
    guest::guard(|| recorder.map(Recorder::finish_collection));
}

fn create() -> Result<(), Box<dyn Error>> {
    let open = *OPEN_PLUGINS.get().ok_or("the library was not initialised")?;
    let settings = Settings::from_env()?;
    let (filter, (segment, file)) = (Filter::new(&settings.filter)?, Segment::create()?);
    let (kernels, graphs, texts, text_by_id, correlations, warned, exit_hooks, inherited) = Default::default();
    let recorder: &Recorder = Box::leak(Box::new(Recorder {
        filter,
        publisher: Publisher::new(segment),
        collection: Collection::connect(file),
        pause: Pause::new(&settings),
        settings,
        kernels,
        graphs,
        texts,
        text_by_id,
        correlations,
        warned,
        exit_hooks,
        inherited,
    }));
    recorder.introduce();
    guest::spawn("rocprof-collect", move || recorder.keep_collected(open))?;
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
    let hooks = get().map(|recorder| lock(&recorder.exit_hooks).clone());
    hooks.into_iter().flatten().for_each(|hook| _ = guest::guard(hook));
}

/// A child must neither write to its parent's ring nor keep its connection, and so its trace, open.
extern "C" fn forget_parent() {
    guest::guard(|| {
        context::reset();
        let parent = get().inspect(|parent| parent.inherited.store(true, Relaxed));
        RECORDER.store(std::ptr::null_mut(), Release);
        let link = parent.and_then(|parent| parent.collection.open_link());
        // SAFETY: the descriptor is still our socket, and nothing in this process uses that recorder again.
        link.map(|link| unsafe { libc::close(link.as_fd().as_raw_fd()) })
    });
}

/// With no CLI to do so, says why a program that has ROCm loaded left no trace.
fn explain_missing_runtime() {
    let never_started = STARTER.try_lock().is_ok_and(|starter| *starter == 0);
    if never_started
        && std::env::var_os(ADDRESS_VARIABLE).is_none()
        && Library::find_loaded("libhsa-runtime64").is_some()
        && let Ok(settings) = Settings::from_env()
    {
        let settings = Settings { quiet: true, ..settings };
        let outcome = replay(&empty_stream(&settings, std::process::id(), &[]), &settings, |_, _| Default::default());
        let summary = Summary { outcomes: vec![outcome], ..Summary::new(settings) };
        guest::without_sigpipe(|| summary.print());
    }
}
