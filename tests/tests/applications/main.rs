//! Programs that others wrote, under the profiler on the simulated GPU. `scripts/applications` installs and runs them.
//!
//! Each result is compared with the CPU's, and each trace with the device's log.

mod harness;

mod cupy;
mod jax;
mod llama;
mod opencl;
mod openmp;
mod rccl;
mod rocblas;
mod triton;
