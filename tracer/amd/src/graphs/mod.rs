//! HIP graphs: what each one holds, and which node each replayed dispatch is.
//!
//! HIP tells tools neither. So we read a graph through HIP's public getters when it is instantiated
//! (`executable`), and match the packets that a launch call writes against its nodes (`matcher`).
//!
//! ```text
//! HIP's callback ─▶ calls ─▶ notes (labels, order)
//!                     ├────▶ executable ─▶ plan
//!                     └────▶ launches ◀─ matcher ◀─ the queue's doorbell
//! ```
//!
//! Without `--graph-trace` no call is watched, no dispatch has a launch, and none of this runs.

mod arguments;
mod calls;
mod code_object;
mod executable;
mod getters;
mod launches;
mod matcher;
mod notes;
mod plan;
mod work;

pub use arguments::learn_layouts;
pub use calls::Call;
pub use launches::{identify, identify_copy, lose_order};
