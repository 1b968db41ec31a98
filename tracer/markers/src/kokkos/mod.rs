//! The Kokkos tool interface.
//!
//! Kokkos loads only the first library in `KOKKOS_TOOLS_LIBS`, which passes events on to the next. We go first,
//! and pass every event on to the user's tool. By default Kokkos waits for the GPU around each event; we turn that
//! off, and wait ourselves only before the events of a tool that expects it.
#![allow(unsafe_code)]

mod variables;

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_recorder::guest::{self, guard};
use rocprof_recorder::library::{Library, c_bytes, next_function};
pub use variables::offer_tool;

use crate::ranges;

/// `Kokkos_Profiling_SpaceHandle`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Space([c_char; 64]);

/// `Kokkos_Tools_VariableValue`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TuningValue([u64; 10]);

/// `Kokkos_Tools_OptimizationGoal`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TuningGoal(usize, c_int);

/// `Kokkos_Tools_ToolProgrammingInterface`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Actions {
    fence: Option<extern "C" fn(u32)>,
    reserved: [usize; 31],
}

/// The start of `Kokkos_Tools_ToolSettings`.
#[repr(C)]
pub struct ToolSettings {
    requires_global_fencing: bool,
}

/// Set once Kokkos has started us: the user's tool, if there is one.
static NEXT_TOOL: OnceLock<Option<Library>> = OnceLock::new();
static NEXT_TOOL_EXPECTS_FENCES: AtomicBool = AtomicBool::new(false);
static FENCE: OnceLock<extern "C" fn(u32)> = OnceLock::new();

thread_local! {
    /// A tool that calls one of its own exported functions reaches ours first. That is no new event.
    static PASSING_ON: Cell<bool> = const { Cell::new(false) };
}

/// What an event means to us.
pub enum Event {
    /// A `parallel_for`, `parallel_reduce` or `parallel_scan` begins, with this label.
    Begin(*const c_char),
    End,
    PushRegion(*const c_char),
    PopRegion,
    Mark(*const c_char),
    Other,
}

/// The user's tool's definition of `name`.
///
/// # Safety
/// `F` must be the function pointer type of the symbol.
pub unsafe fn next_tool<F: Copy>(name: &CStr) -> Option<F> {
    // SAFETY: the caller vouches for the type.
    guard(|| unsafe {
        match NEXT_TOOL.get() {
            Some(tool) => tool.as_ref()?.function(name),
            // `--kokkos-tools-libs` passed us over, and that tool is calling itself.
            None => next_function(name),
        }
    })?
}

/// Handles an event, and lets `pass_on` give it to the user's tool.
///
/// # Safety
/// The event's text must be null or a C string.
pub unsafe fn handle(event: Event, pass_on: Option<impl FnOnce()>) {
    let is_from_kokkos = NEXT_TOOL.get().is_some() && !PASSING_ON.get();
    if let Some(pass_on) = pass_on {
        let is_fenced = !matches!(event, Event::Mark(_) | Event::Other) && NEXT_TOOL_EXPECTS_FENCES.load(Relaxed);
        FENCE.get().filter(|_| is_fenced && is_from_kokkos).inspect(|fence| fence(0));
        let was_passing_on = PASSING_ON.replace(true);
        pass_on();
        PASSING_ON.set(was_passing_on);
    }
    if is_from_kokkos {
        // SAFETY: the caller vouches for the text.
        guard(|| unsafe {
            match event {
                Event::Begin(label) => ranges::begin_construct(c_bytes(label)),
                Event::End => ranges::end_construct(),
                Event::PushRegion(name) => ranges::push(c_bytes(name)),
                Event::PopRegion => ranges::pop(),
                Event::Mark(name) => ranges::mark(c_bytes(name)),
                Event::Other => {}
            }
        });
    }
}

/// `position` is our place in the list of tools.
///
/// # Safety
/// The arguments must be those that Kokkos passed.
pub unsafe fn initialize(position: c_int, version: u64, device_count: u32, devices: *mut c_void) {
    NEXT_TOOL.get_or_init(|| guard(open_next_tool).flatten());
    // SAFETY: the type is that of the interface, and the arguments are Kokkos's.
    unsafe {
        if let Some(next) = next_tool::<unsafe extern "C" fn(c_int, u64, u32, *mut c_void)>(c"kokkosp_init_library") {
            next(position + 1, version, device_count, devices);
        }
    }
}

fn open_next_tool() -> Option<Library> {
    let path = variables::tool_after_ours()?;
    let tool = Library::open_global(&path);
    if tool.is_none() {
        guest::warn(&format!("the Kokkos tool {} cannot be loaded", path.display()));
    }
    tool
}

/// # Safety
/// The arguments must be those that Kokkos passed.
pub unsafe fn request_settings(count: u32, settings: *mut ToolSettings) {
    // SAFETY: the type is that of the interface, and the arguments are Kokkos's.
    unsafe {
        if let Some(next) = next_tool::<unsafe extern "C" fn(u32, *mut ToolSettings)>(c"kokkosp_request_tool_settings")
        {
            next(count, settings);
        }
        NEXT_TOOL_EXPECTS_FENCES.store(std::mem::take(&mut (*settings).requires_global_fencing), Relaxed);
    }
}

/// Keeps the function that waits for the GPU.
pub fn remember_actions(actions: Actions) -> Event {
    actions.fence.inspect(|&fence| _ = FENCE.set(fence));
    Event::Other
}
