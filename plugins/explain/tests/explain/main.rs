//! Explains made-up runs, whose right answers are arithmetic, and captures from a real GPU.

mod causes;
mod host;
mod libraries;
mod properties;
mod ranks;
mod real_gpu;
mod rules;
mod verdict;
mod what_if;
