//! A kernel's bytes and operations, against the GPU's peaks.

use rocprof_run::{ProcessInfo, ShapeTotal};
use serde::Serialize;

use super::device::Device;

/// A kernel that uses this much of a peak is bound by it. Nsight Compute draws the same line.
const BOUND_PERCENT: f64 = 60.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    Memory,
    Compute,
    Latency,
}

/// Counts are means over the launches.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Roofline {
    pub bytes: f64,
    pub operations: f64,
    pub bytes_per_second: f64,
    pub operations_per_second: f64,
    pub memory_percent: f64,
    pub compute_percent: f64,
    /// `None` on a simulated GPU, where the counts are true and the rates are not.
    pub bound: Option<Bound>,
}

impl Roofline {
    /// `None` without the counters or the peaks.
    pub(super) fn of(total: &ShapeTotal, process: &ProcessInfo, device: &Device) -> Option<Self> {
        let counter = |name: &str| {
            let column = process.counter_columns.iter().position(|column| column == name)?;
            total.counters.get(column).filter(|counter| counter.calls > 0)
        };
        let count = |name| counter(name).map(|counter| counter.sum / counter.calls as f64);
        let percent = |name| counter(name).map_or(0.0, |counter| counter.sum / counter.rows as f64);
        let (bytes, vector) = (count("BYTES_READ")? + count("BYTES_WRITTEN")?, count("OPERATIONS")?);
        let operations = vector + count("MATRIX_OPERATIONS").unwrap_or(0.0);
        let seconds = total.nanoseconds as f64 / total.calls as f64 / 1e9;
        if [seconds, device.bytes_per_second, device.operations_per_second].contains(&0.0) {
            return None;
        }
        let memory_percent = 100.0 * bytes / seconds / device.bytes_per_second;
        // Integer, 64-bit and matrix arithmetic have peaks of their own, which the units' busy time stands in for.
        let busy_percent = percent("VECTOR_BUSY").max(percent("MATRIX_BUSY"));
        let compute_percent = busy_percent.max(100.0 * vector / seconds / device.operations_per_second);
        let bound = match memory_percent.max(compute_percent) {
            ..BOUND_PERCENT => Bound::Latency,
            _ if memory_percent >= compute_percent => Bound::Memory,
            _ => Bound::Compute,
        };
        Some(Self {
            bytes,
            operations,
            bytes_per_second: bytes / seconds,
            operations_per_second: operations / seconds,
            memory_percent,
            compute_percent,
            bound: process.simulated.is_none().then_some(bound),
        })
    }
}
