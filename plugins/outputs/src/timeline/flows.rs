//! Arrows from API calls to the work that they caused.
//!
//! A flow joins the events that share its id, one after another in time. So that each kernel of a graph has its own
//! arrow from the launch, a dispatch gets a flow id of its own, which its call then carries too. That works because
//! dispatches are submitted before their call returns. Work that is reported later shares the call's flow.

use std::collections::BTreeMap;

use rocprof_records::Submitted;
use rocprof_run::ProcessInfo;
use rocprof_settings::Domain;

/// Calls that have submitted work and not returned. Only lost records make this more than the number of threads.
const MAX_OPEN_CALLS: usize = 4096;
const RECENT_CALLS: usize = 1 << 16;

pub struct Flows {
    /// By correlation id, the flows of the dispatches of calls that have not returned.
    open_calls: BTreeMap<u64, Vec<u64>>,
    /// Recent calls' correlation ids, each with the first dispatch submitted after it. Empty if no calls are traced.
    returned: Vec<(u64, u64)>,
    next_dispatch: u64,
}

impl Flows {
    pub fn new(process: &ProcessInfo) -> Self {
        let traces_calls = Domain::has_calls(process.traced);
        let returned = vec![(0, 0); if traces_calls { RECENT_CALLS } else { 0 }];
        Self { open_calls: BTreeMap::new(), returned, next_dispatch: 0 }
    }

    /// Must see every operation as it is submitted.
    #[inline]
    pub fn observe(&mut self, process: &ProcessInfo, submitted: &Submitted) {
        if self.returned.is_empty() || !process.has_dispatch_row(submitted) {
            return;
        }
        self.next_dispatch = submitted.id.wrapping_add(1);
        if submitted.correlation != 0 && !self.is_late(submitted) {
            self.open_calls.entry(submitted.correlation).or_default().push(own_flow(submitted));
            if self.open_calls.len() > MAX_OPEN_CALLS {
                self.open_calls.pop_first();
            }
        }
    }

    /// The flows that start at the call that has just returned.
    pub fn of_call(&mut self, correlation: u64) -> impl Iterator<Item = u64> + use<> {
        if let Some(slot) = self.returned.get_mut(correlation as usize % RECENT_CALLS) {
            *slot = (correlation, self.next_dispatch);
        }
        self.of_activity(correlation).into_iter().chain(self.open_calls.remove(&correlation).unwrap_or_default())
    }

    #[inline]
    pub fn of_dispatch(&self, submitted: &Submitted) -> Option<u64> {
        let shared = self.of_activity(submitted.correlation)?;
        Some(if self.is_late(submitted) { shared } else { own_flow(submitted) })
    }

    #[inline]
    pub fn of_activity(&self, correlation: u64) -> Option<u64> {
        (correlation != 0 && !self.returned.is_empty()).then_some(correlation << 1)
    }

    fn is_late(&self, submitted: &Submitted) -> bool {
        let (correlation, first_late) = self.returned[submitted.correlation as usize % RECENT_CALLS];
        correlation == submitted.correlation && submitted.id >= first_late
    }
}

fn own_flow(submitted: &Submitted) -> u64 {
    submitted.id << 1 | 1
}
