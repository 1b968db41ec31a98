//! Memory is allocated and freed again and again.

use rocprof_run::Role;

use super::proposal::{Bench, LOOP, Proposal};
use crate::Rule;
use crate::critical_path::CriticalPath;
use crate::replay::Treatment;

pub fn find(bench: &mut Bench<'_>, _: &CriticalPath<'_>) -> Vec<Proposal> {
    let model = bench.model;
    let role = |call: u32| model.timeline.site(&model.timeline.calls[call as usize]).role;
    let is_free = |call: u32| matches!(role(call), Role::Free | Role::AsyncFree);
    let mut tallies = [bench.tally_calls(|call| role(call) == Role::Allocate), bench.tally_calls(is_free)];
    tallies.iter_mut().for_each(|places| places.retain(|(_, tally)| tally.count >= LOOP));
    // Without frees it is a pool that grows, as PyTorch's does in the first steps.
    let [Some(&(place, allocations)), Some(&(freed_at, frees))] = [tallies[0].first(), tallies[1].first()] else {
        return Vec::new();
    };
    let [allocating, freeing] =
        tallies.map(|places| places.into_iter().map(|it| it.0).collect::<rustc_hash::FxHashSet<_>>());
    let gain = bench.gain(&bench.treat_calls(|call| {
        let is_in = |places: &rustc_hash::FxHashSet<u32>| places.contains(&model.places.of_call(call));
        let is_repeated = role(call) == Role::Allocate && is_in(&allocating) || is_free(call) && is_in(&freeing);
        if is_repeated { Treatment::Removed } else { Treatment::Kept }
    }));
    let at = model.places.source(freed_at).map(|source| format!(" at {source}")).unwrap_or_default();
    let text = format!(
        "Memory is allocated here {}. Freeing it{at} takes {}, as that waits for the GPU to finish.",
        allocations.often(),
        frees.mean()
    );
    let how = if bench.is_pytorch() { " (in PyTorch: do not call empty_cache)" } else { "" };
    let remedy = format!("Allocate once, before the loop, and use that memory again{how}.");
    vec![bench.propose(Rule::AllocationInLoop, place, gain, text, remedy)]
}
