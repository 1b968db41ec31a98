//! The libraries that programs put between themselves and a GPU's runtime. They are the same for every vendor.

mod call;
pub mod openmp;
pub mod rccl;
