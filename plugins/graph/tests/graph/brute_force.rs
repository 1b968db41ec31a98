//! Random graphs against answers found by walking every path.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rocprof_records::NodeKind;

use crate::trace::{Trace, node};

/// Every path, whole or not, of a graph given by each node's dependencies on earlier nodes.
fn all_paths(dependencies: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut paths: Vec<Vec<usize>> = Vec::new();
    for (node, before) in dependencies.iter().enumerate() {
        let leading = paths.iter().filter(|path| before.contains(path.last().unwrap()));
        let longer: Vec<_> = leading.map(|path| [path, &[node][..]].concat()).collect();
        paths.extend(longer.into_iter().chain([vec![node]]));
    }
    paths
}

fn longest<'a>(paths: impl Iterator<Item = &'a Vec<usize>>, duration: impl Fn(usize) -> u64) -> u64 {
    paths.map(|path| path.iter().map(|&node| duration(node)).sum()).max().unwrap()
}

/// Each node's duration (0 for an empty node), delay, queue and possible edges; and an id for each.
type Shape = (Vec<(u64, u64, u32, Vec<bool>)>, Vec<u32>);

fn shapes() -> impl Strategy<Value = Shape> {
    (1..11u32, 0.1..0.7).prop_flat_map(|(count, density)| {
        let node = (0..9u64, 0..3u64, 0..3u32, prop::collection::vec(prop::bool::weighted(density), 10));
        (prop::collection::vec(node, count as usize), Just((0..count).collect::<Vec<_>>()).prop_shuffle())
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn critical_path_slack_and_savings_match_brute_force((mut shape, ids) in shapes()) {
        shape[0].0 += 1;
        let duration = |node: usize| shape[node].0;
        let dependencies: Vec<Vec<usize>> = (0..shape.len()).map(|to| (0..to).filter(|&from| shape[to].3[from]).collect()).collect();

        // Any schedule that keeps the edges and runs one node at a time per queue.
        let (mut ends, mut free, mut runs) = (Vec::new(), [0; 3], Vec::new());
        let mut nodes = vec![node(NodeKind::EMPTY, &[]); shape.len()];
        for (index, &(length, delay, queue, _)) in shape.iter().enumerate() {
            let before: Vec<_> = dependencies[index].iter().map(|&from| ids[from]).collect();
            nodes[ids[index] as usize] = node(if length > 0 { NodeKind::KERNEL } else { NodeKind::EMPTY }, &before);
            let mut end = dependencies[index].iter().map(|&from| ends[from]).max().unwrap_or(0);
            if length > 0 {
                end = end.max(free[queue as usize]) + delay + length;
                free[queue as usize] = end;
                runs.push((ids[index], end - length, end, queue));
            }
            ends.push(end);
        }
        let mut trace = Trace::of(&nodes);
        trace.launch(&runs);
        let results = trace.finish();

        let paths = all_paths(&dependencies);
        let critical_path = longest(paths.iter(), duration);
        let figure = |column| results.launches(column).parse::<u64>().unwrap();
        prop_assert_eq!(figure("Critical_Path_Ns"), critical_path);
        prop_assert_eq!(figure("Span_Ns"), critical_path + figure("Off_Path_Ns") + figure("Idle_Ns"));
        let busy = (0..200).filter(|moment| runs.iter().any(|run| (run.1..run.2).contains(moment))).count();
        prop_assert_eq!(figure("Busy_Ns"), busy as u64);

        let [slacks, shares, savings] = ["Slack_Ns", "Critical_Share", "Max_Saving_Ns"].map(|column| results.cells("nodes", column));
        for (index, &id) in ids.iter().enumerate() {
            let slack = critical_path - longest(paths.iter().filter(|path| path.contains(&index)), duration);
            prop_assert_eq!(&slacks[id as usize], &slack.to_string());
            prop_assert_eq!(&shares[id as usize], if slack == 0 { "1.0" } else { "0.0" });
            let without = longest(paths.iter(), |node| if node == index { 0 } else { duration(node) });
            prop_assert_eq!(savings[id as usize].parse().unwrap_or(0), critical_path - without);
        }
    }
}
