//! What Kokkos looks for in a tool. Most events mean nothing to us, and are here for the user's own tool.

use std::ffi::{CString, c_char, c_int, c_void};
use std::sync::LazyLock;

use rocprof_markers::kokkos::{self, Actions, Event, Space, ToolSettings, TuningGoal, TuningValue};

type Text = *const c_char;
type Address = *mut c_void;

macro_rules! events {
    ($($name:ident($($argument:ident: $type:ty),*) => $event:expr;)*) => {export! {$(
        $name($($argument: $type),*) = {
            static NEXT: LazyLock<Option<unsafe extern "C" fn($($type),*)>> =
                // SAFETY: the user's tool has the same interface.
                LazyLock::new(|| unsafe { kokkos::next_tool(&CString::new(stringify!($name)).ok()?) });
            kokkos::handle($event, NEXT.map(|next| move || next($($argument),*)))
        };
    )*}};
}

events! {
    kokkosp_begin_parallel_for(label: Text, device: u32, id: *mut u64) => Event::Begin(label);
    kokkosp_begin_parallel_reduce(label: Text, device: u32, id: *mut u64) => Event::Begin(label);
    kokkosp_begin_parallel_scan(label: Text, device: u32, id: *mut u64) => Event::Begin(label);
    kokkosp_end_parallel_for(id: u64) => Event::End;
    kokkosp_end_parallel_reduce(id: u64) => Event::End;
    kokkosp_end_parallel_scan(id: u64) => Event::End;
    kokkosp_push_profile_region(name: Text) => Event::PushRegion(name);
    kokkosp_pop_profile_region() => Event::PopRegion;
    kokkosp_profile_event(name: Text) => Event::Mark(name);
    kokkosp_provide_tool_programming_interface(count: u32, actions: Actions) => kokkos::remember_actions(actions);
    kokkosp_finalize_library() => Event::Other;
    kokkosp_parse_args(count: c_int, words: Address) => Event::Other;
    kokkosp_print_help(program: Text) => Event::Other;
    kokkosp_declare_metadata(key: Text, value: Text) => Event::Other;
    kokkosp_allocate_data(space: Space, label: Text, data: Address, bytes: u64) => Event::Other;
    kokkosp_deallocate_data(space: Space, label: Text, data: Address, bytes: u64) => Event::Other;
    kokkosp_begin_deep_copy(
        to_space: Space, to_label: Text, to: Address, from_space: Space, from_label: Text, from: Address, bytes: u64
    ) => Event::Other;
    kokkosp_end_deep_copy() => Event::Other;
    kokkosp_begin_fence(name: Text, device: u32, id: *mut u64) => Event::Other;
    kokkosp_end_fence(id: u64) => Event::Other;
    kokkosp_dual_view_sync(label: Text, data: Address, is_device: bool) => Event::Other;
    kokkosp_dual_view_modify(label: Text, data: Address, is_device: bool) => Event::Other;
    kokkosp_create_profile_section(name: Text, id: *mut u32) => Event::Other;
    kokkosp_start_profile_section(id: u32) => Event::Other;
    kokkosp_stop_profile_section(id: u32) => Event::Other;
    kokkosp_destroy_profile_section(id: u32) => Event::Other;
    kokkosp_declare_input_type(name: Text, id: usize, info: Address) => Event::Other;
    kokkosp_declare_output_type(name: Text, id: usize, info: Address) => Event::Other;
    kokkosp_declare_optimization_goal(context: usize, goal: TuningGoal) => Event::Other;
    kokkosp_request_values(
        context: usize, input_count: usize, inputs: Address, output_count: usize, outputs: Address
    ) => Event::Other;
    kokkosp_begin_context(context: usize) => Event::Other;
    kokkosp_end_context(context: usize, value: TuningValue) => Event::Other;
}

export! {
    kokkosp_init_library(position: c_int, version: u64, device_count: u32, devices: Address) =
        kokkos::initialize(position, version, device_count, devices);
    kokkosp_request_tool_settings(count: u32, settings: *mut ToolSettings) = kokkos::request_settings(count, settings);
}
