//! The end-to-end tests, a module per topic. They are one program, so that they are linked once.

mod counters;
mod dispatches;
mod nvidia_captures;
mod nvidia_mock;
mod omniperf;
mod filters;
mod launcher;
mod markers;
mod memory;
mod mpi;
mod tracing;
mod simulator;
mod strictness;
mod faults;
mod graphs;
mod guest;
mod queues;
mod outputs;
mod execution;
mod rocprim;
mod rocrand;
