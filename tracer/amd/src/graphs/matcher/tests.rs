#![allow(unsafe_code)]

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rocprof_records::{Dag, GraphNode};

use super::*;
use crate::graphs::code_object::Argument;
use crate::graphs::node::{KernelWork, Node, Region, Transfer, Work};

const UNSURE: u32 = UNSURE_NODE;

fn shape(kernel: u32) -> Shape {
    Shape { symbol: TextId(kernel), workgroup: [64, 1, 1], workgroups: [1; 3] }
}

fn kernel(kernel: u32, argument: u8) -> Work {
    let signature = [Argument { offset: 0, size: 1, is_pointer: false }].into();
    Work::Kernel(KernelWork { shape: shape(kernel), name: TextId(kernel), signature, values: vec![argument] })
}

/// 16 bytes at `start`, in an allocation at 1000.
fn fill(start: u64) -> Work {
    Work::Transfer(Transfer {
        is_fill: true,
        bytes: 16,
        regions: vec![Region { addresses: start..start + 16, base: 1000 }],
    })
}

fn matcher(nodes: impl IntoIterator<Item = (Work, Vec<u32>)>) -> Matcher {
    let nodes: Vec<_> = nodes.into_iter().map(|(work, before)| Node::new(GraphNode::default(), before, work)).collect();
    let dag = Dag::new(nodes.iter().map(|node| (&node.record, &node.dependencies[..]))).unwrap();
    Matcher::new(Arc::new(NodeIndex::new(Arc::new(dag), &nodes)))
}

fn dispatch(matcher: &mut Matcher, kernel: u32, argument: u8) -> u32 {
    // SAFETY: every signature here is this one byte.
    matcher.kernel(&shape(kernel), unsafe { Buffer::new(&argument) })
}

fn diamond(works: [Work; 4]) -> Matcher {
    matcher(works.into_iter().zip([vec![], vec![0], vec![0], vec![1, 2]]))
}

#[test]
fn arguments_tell_parallel_nodes_apart() {
    let mut matcher = diamond([0, 1, 2, 0].map(|argument| kernel(1, argument)));
    assert_eq!([0, 2, 1, 0].map(|argument| dispatch(&mut matcher, 1, argument)), [0, 2, 1, 3]);
}

#[test]
fn of_four_identical_nodes_only_the_parallel_pair_is_unsure() {
    let mut matcher = diamond([0; 4].map(|argument| kernel(1, argument)));
    assert_eq!([0; 4].map(|argument| dispatch(&mut matcher, 1, argument)), [0, 1 | UNSURE, 2 | UNSURE, 3]);
}

#[test]
fn twins_are_told_apart_by_what_came_before_them() {
    let mut matcher =
        matcher([(kernel(1, 0), vec![]), (kernel(2, 0), vec![]), (kernel(3, 0), vec![0]), (kernel(3, 0), vec![1])]);
    assert_eq!([2, 3, 1, 3].map(|kernel| dispatch(&mut matcher, kernel, 0)), [1, 3, 0, 2]);
}

#[test]
fn a_dispatch_that_fits_nothing_is_not_given_a_node() {
    let mut matcher = diamond([0, 1, 2, 3].map(|argument| kernel(1, argument)));
    let dispatches = [(9, 0), (1, 0), (1, 7), (1, 1)];
    assert_eq!(
        dispatches.map(|(kernel, argument)| dispatch(&mut matcher, kernel, argument)),
        [NO_NODE, 0, NO_NODE, 1 | UNSURE]
    );
}

#[test]
fn fills_are_known_by_their_destination_and_place() {
    let mut matcher =
        matcher([(fill(1100), vec![]), (fill(1116), vec![]), (kernel(1, 0), vec![0, 1]), (fill(1100), vec![2])]);
    assert_eq!(
        [1116, 1124, 1100, 5000].map(|pointer| matcher.transfer(true, &[pointer])),
        [Some(1), Some(1), Some(0), None]
    );
    assert_eq!(matcher.transfer(true, &[1000]), Some(UNSURE), "both lie in that allocation");
    assert_eq!((dispatch(&mut matcher, 1, 0), matcher.transfer(true, &[1100])), (2, Some(3)));
}

#[test]
fn each_of_a_long_chain_of_fills_gets_its_own_node() {
    for (stride, doubt) in [(16, 0), (0, UNSURE)] {
        let start = |node: u32| 2000 + stride * u64::from(node);
        let mut matcher = matcher((0..30_000).map(|node| (fill(start(node)), Vec::from_iter(node.checked_sub(1)))));
        assert!((0..30_000).all(|node| matcher.transfer(true, &[start(node)]) == Some(node | doubt)));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    /// Kernel 0 stands for an empty node. The priorities pick one of the orders that the edges allow.
    #[test]
    fn in_any_order_of_submission_a_sure_answer_is_right(
        nodes in prop::collection::vec((0..3_u32, 0..2_u8, any::<u8>(), prop::collection::vec(prop::bool::weighted(0.3), 12)), 1..12),
    ) {
        let before = |to: usize| (0..to as u32).filter(|&from| nodes[to].3[from as usize]).collect::<Vec<_>>();
        let work = |id: usize| if nodes[id].0 == 0 { Work::None } else { kernel(nodes[id].0, nodes[id].1) };
        let mut matcher = matcher((0..nodes.len()).map(|id| (work(id), before(id))));
        let (mut done, mut given) = (vec![false; nodes.len()], Vec::new());
        let is_due = |done: &[bool], id: usize| !done[id] && before(id).iter().all(|&from| done[from as usize]);
        while let Some(id) = (0..nodes.len()).filter(|&id| is_due(&done, id)).max_by_key(|&id| nodes[id].2) {
            done[id] = true;
            if nodes[id].0 != 0 {
                let answer = dispatch(&mut matcher, nodes[id].0, nodes[id].1);
                let (node, twins) = ((answer & !UNSURE) as usize, (0..nodes.len()).filter(|&other| work(other) == work(id)));
                prop_assert!(answer == id as u32 || (answer & UNSURE != 0 && twins.count() > 1 && work(node) == work(id)));
                prop_assert!(!given.contains(&node));
                given.push(node);
            }
        }
    }
}
