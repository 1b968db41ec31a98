//! When a GPU ran at least one kernel, and the gaps between.

use std::cmp::Reverse;

use rocprof_run::names::Title;
use rocprof_run::{KernelTime, Run, Span};
use serde::Serialize;

/// One process's use of one GPU, from its first kernel's start to its last one's end.
#[derive(Debug, Serialize)]
pub struct GpuUse {
    pub process: String,
    pub gpu: u32,
    pub busy_ns: u64,
    pub span_ns: u64,
    /// The largest first.
    pub gaps: Vec<Gap>,
}

#[derive(Debug, Serialize)]
pub struct Gap {
    pub start_ns: u64,
    /// From the first kernel's start.
    pub offset_ns: u64,
    pub duration_ns: u64,
    pub after: String,
    pub before: String,
    /// Those two kernels again.
    #[serde(skip)]
    pub between: [Title; 2],
}

impl GpuUse {
    /// `kernels` are those of one GPU, in order of time.
    pub fn measure(run: &Run, kernels: &[KernelTime], most_gaps: usize, basenames: bool) -> Self {
        let name = |kernel: u32| run.kernel_name(run.kernels[kernel as usize].0, basenames);
        let KernelTime { gpu, span: Span { start: first, end: mut busy_until }, kernel: mut last } = kernels[0];
        let (mut idle, mut gaps) = (0, Vec::new());
        let keep_largest = |gaps: &mut Vec<(Span, u32, u32)>| {
            gaps.sort_by_key(|(gap, ..)| Reverse(gap.end - gap.start));
            gaps.truncate(most_gaps);
        };
        for &KernelTime { span, kernel, .. } in kernels {
            if span.start > busy_until {
                idle += span.start - busy_until;
                gaps.push((Span { start: busy_until, end: span.start }, last, kernel));
                if gaps.len() / 2 > most_gaps.max(512) {
                    keep_largest(&mut gaps);
                }
            }
            if span.end >= busy_until {
                (busy_until, last) = (span.end, kernel);
            }
        }
        keep_largest(&mut gaps);
        let gaps = gaps.into_iter().map(|(gap, after, before)| Gap {
            start_ns: gap.start,
            offset_ns: gap.start - first,
            duration_ns: gap.end - gap.start,
            after: name(after),
            before: name(before),
            between: [after, before].map(|kernel| run.kernel_title(run.kernels[kernel as usize].0, basenames)),
        });
        let span_ns = busy_until - first;
        Self { process: run.process.title(), gpu, busy_ns: span_ns - idle, span_ns, gaps: gaps.collect() }
    }
}
