//! What the analyses need from a capture: each kernel's name and times.

use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::{io, mem};

use rocprof_collector::Outcome;
use rocprof_outputs::names;
use rocprof_outputs::timeline::Span;
use rocprof_plugin_api::{Completeness, Dispatch, Plugin, ProcessInfo, Report};
use rocprof_records::{ActivityKind, Caveats, Ending, Record, TextId, Traced};

/// Identifies a kernel within one capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelKey {
    name: TextId,
    label: TextId,
}

impl KernelKey {
    /// The name by which it is known across captures.
    pub fn name(self, process: &ProcessInfo, basenames: bool) -> String {
        names::of_kernel(process, self.name, self.label, basenames)
    }
}

/// Takes in a capture's kernels.
pub trait Gather: Default + Send + 'static {
    /// `span` is `None` if the times are not usable.
    fn add(&mut self, kernel: KernelKey, gpu: u32, span: Option<Span>);
}

/// What a [`Gather`] has made of a capture.
#[derive(Default)]
pub struct KernelTimes<G> {
    pub gathered: G,
    caveats: Caveats,
}

impl<G: Gather> KernelTimes<G> {
    pub fn read(path: &Path) -> io::Result<(Self, Outcome)> {
        let (owner, returned) = mpsc::channel::<Self>();
        let plugin: Box<dyn Plugin> = Box::new(Gatherer { times: Self::default(), owner });
        let outcome = crate::replay(path, |_| (vec![plugin], Vec::new()))?;
        match returned.try_recv() {
            Ok(times) => Ok((times, outcome)),
            Err(_) => Err(io::Error::other(format!("{}: {}", path.display(), outcome.errors.join("; ")))),
        }
    }

    /// Why the figures of this capture may mislead.
    pub fn doubts(&self, outcome: &Outcome) -> Vec<String> {
        const CAVEATS: [(Caveats, &str); 4] = [
            (
                Caveats::SERIALIZED,
                "kernels ran one at a time for counters, so busy time and gaps are not the program's",
            ),
            (Caveats::OVERLAP_LOST, "some kernels could have overlapped unprofiled, so busy time may be too long"),
            (Caveats::UNSURE_TIMES, "some kernels' times may be those of another packet"),
            (Caveats::BAD_TIMES, "some kernels have unusable times, and count only as calls"),
        ];
        let completeness = outcome.completeness;
        let mut doubts: Vec<_> = CAVEATS
            .iter()
            .filter(|(caveat, _)| self.caveats.has(*caveat))
            .map(|(_, text)| (*text).to_owned())
            .collect();
        if !completeness.is_complete() || completeness.ending != Ending::EXITED {
            doubts.push(format!("the trace is incomplete, so gaps may hide kernels: {completeness}"));
        } else if completeness.filtered > 0 {
            doubts.push(format!("{} kernels were filtered out, and show as gaps", completeness.filtered));
        }
        doubts
            .extend(outcome.process.simulated.iter().map(|model| format!("simulated {model}: not a real GPU's times")));
        doubts
    }
}

/// The pipeline keeps its plugins, so this one sends its result back when it has finished.
struct Gatherer<G> {
    times: KernelTimes<G>,
    owner: Sender<KernelTimes<G>>,
}

impl<G: Gather> Plugin for Gatherer<G> {
    fn name(&self) -> &str {
        "analysis"
    }

    /// With `--hip-trace` alone, kernels are known only from HIP's own reports.
    fn record(&mut self, process: &ProcessInfo, record: &Record<'_>) -> io::Result<()> {
        if let Record::Activity(work) = record
            && work.kind == ActivityKind::KERNEL
            && !process.traced.has(Traced::KERNELS)
        {
            let span = Span::new(work.start, work.end);
            self.times.caveats = self.times.caveats.with(Caveats::BAD_TIMES, span.is_none());
            self.times.gathered.add(KernelKey { name: work.kernel_name, label: work.label }, work.gpu, span);
        }
        Ok(())
    }

    fn dispatch(&mut self, _: &ProcessInfo, dispatch: &Dispatch<'_>) -> io::Result<()> {
        let span = Span::of(dispatch);
        self.times.caveats = self.times.caveats.with(dispatch.caveats, true).with(Caveats::BAD_TIMES, span.is_none());
        let kernel = KernelKey { name: dispatch.kernel.record.name, label: dispatch.submitted.label };
        self.times.gathered.add(kernel, dispatch.submitted.gpu, span);
        Ok(())
    }

    fn finish(&mut self, _: &ProcessInfo, _: &Completeness) -> io::Result<Report> {
        let _ = self.owner.send(mem::take(&mut self.times));
        Ok(Report::default())
    }
}

/// What messages and tracks call a process.
pub fn describe(process: &ProcessInfo) -> String {
    let place = format!("{}, pid {}", process.host, process.pid);
    process.rank.map_or_else(|| place.clone(), |rank| format!("Rank {rank} ({place})"))
}
