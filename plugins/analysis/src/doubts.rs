//! Why the figures of a run may mislead.

use rocprof_records::{Caveats, Ending};
use rocprof_run::Run;

const CAVEATS: [(Caveats, &str); 4] = [
    (Caveats::SERIALIZED, "kernels ran one at a time for counters, so busy time and gaps are not the program's"),
    (Caveats::OVERLAP_LOST, "some kernels could have overlapped unprofiled, so busy time may be too long"),
    (Caveats::UNSURE_TIMES, "some kernels' times may be those of another packet"),
    (Caveats::BAD_TIMES, "some kernels have unusable times, and count only as calls"),
];

pub fn doubts(run: &Run) -> Vec<String> {
    let caveats = CAVEATS.iter().filter(|(caveat, _)| run.kernels_with(*caveat) > 0);
    let mut doubts = Vec::from_iter(run.process.dump.clone());
    doubts.extend(caveats.map(|(_, text)| (*text).to_owned()));
    let completeness = run.completeness;
    if !completeness.is_complete() || completeness.ending != Ending::EXITED {
        doubts.push(format!("the trace is incomplete, so gaps may hide kernels: {completeness}"));
    } else if completeness.filtered > 0 {
        doubts.push(format!("{} kernels were filtered out, and show as gaps", completeness.filtered));
    }
    let estimates = "times are estimates from --sample, and busy time and gaps are unknown";
    doubts.extend(run.process.sample.map(|_| estimates.to_owned()));
    doubts.extend((run.process.part > 0).then(|| "the capture holds only the end of the run".to_owned()));
    doubts.extend(run.process.simulated.iter().map(|model| format!("simulated {model}: not a real GPU's times")));
    doubts
}
