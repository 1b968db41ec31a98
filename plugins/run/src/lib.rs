//! One process's run: what its records mean, and the model that analyses read.
//!
//! The collector joins records into events, such as an [`Operation`], a [`Range`] or a graph's [`Launch`]. Outputs
//! write events as they come. The [`Run`] keeps what analyses need of them, and each analysis is a function of it.

mod arguments;
mod collectives;
mod completeness;
mod flame;
mod graphs;
mod memory;
pub mod names;
mod operation;
mod process;
mod ranges;
mod run;
mod sample;
mod shapes;
mod stacks;
mod timeline;
mod topology;
mod total;

pub use arguments::{Value, arguments_text};
pub use collectives::{Collectives, Exchange, Progress};
pub use completeness::Completeness;
pub use flame::{FlameKind, FlameNode, NO_STACK, StackTime, flame_graph, stack_times};
pub use graphs::{Graphs, Launch};
pub use memory::{Memory, Usage, UsagePoint};
pub use operation::{Operation, Span};
pub use process::{CounterInfo, GpuInfo, KernelInfo, ProcessInfo, SystemInfo};
pub use ranges::{Range, Ranges};
pub use run::{Columns, KernelKey, KernelTime, Run};
pub use sample::students_t;
pub use shapes::{CounterTotal, Shape, ShapeTotal};
pub use stacks::{StackFrame, Stacks};
pub use timeline::{
    Call, NO_ROW, OpenRanges, QueueHead, RangeInstance, Role, Site, Table, TimedOperation, Timeline, Work,
};
pub use topology::{Node, Topology};
pub use total::{Total, totals_by_name};
