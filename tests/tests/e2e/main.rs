//! The end-to-end tests, a module per topic. They are one program, so that they are linked once.

mod counters;
mod dispatches;
mod execution;
mod exits;
mod faults;
mod filters;
mod graphs;
mod guest;
mod launcher;
mod limits;
mod markers;
mod memory;
mod mpi;
mod nvidia_captures;
mod nvidia_mock;
mod omniperf;
mod outputs;
mod queues;
mod rocprim;
mod rocprof_compute;
mod rocprofv3;
mod rocrand;
mod simulator;
mod stacks;
mod strictness;
mod tracing;
