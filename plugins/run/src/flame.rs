//! GPU time by host stack, as a list and as the tree that a flame graph draws.

use std::collections::BTreeMap;

use crate::stacks::Work;
use crate::{Run, StackFrame};

/// What one stack spent on one kernel, or on one kind of copy or fill.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StackTime {
    /// 0 for work whose call was not recorded.
    pub stack: u32,
    pub work: String,
    pub operations: u64,
    pub nanoseconds: u64,
}

/// A box of a flame graph.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FlameNode {
    /// From 0, for an outermost frame.
    pub depth: usize,
    /// As `step (train.py:41)`, or the name of the work.
    pub name: String,
    pub kind: FlameKind,
    /// It is a frame of the user's own code.
    pub is_own: bool,
    /// These two include those of its children.
    pub operations: u64,
    pub nanoseconds: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum FlameKind {
    #[default]
    Native,
    Python,
    /// A kernel, copy or fill. These are the leaves.
    Gpu,
}

/// The one frame of work that has no stack.
pub const NO_STACK: &str = "(no stack)";

/// In order of stack and work. It needs [`Columns::stacks`](crate::Columns), and is empty unless stacks were traced.
pub fn stack_times(run: &Run, basenames: bool) -> Vec<StackTime> {
    let mut totals = BTreeMap::<_, [u64; 2]>::new();
    for (stack, work, [operations, nanoseconds]) in run.stacks.times.totals() {
        let work = match work {
            Work::Kernel(index) => {
                let key = run.kernels[index as usize].0;
                crate::names::labelled(run.process.text(key.label), &run.process.kernel(key.kernel).name, basenames)
            }
            Work::Transfer(name) => run.process.text(name).to_owned(),
        };
        let total = totals.entry((stack, work)).or_default();
        *total = [total[0] + operations, total[1].saturating_add(nanoseconds)];
    }
    let time =
        |((stack, work), [operations, nanoseconds]): (_, [u64; 2])| StackTime { stack, work, operations, nanoseconds };
    totals.into_iter().map(time).collect()
}

/// One tree for all `runs`. Each node comes just before its children, and the longest of those comes first.
pub fn flame_graph<'a>(runs: impl IntoIterator<Item = &'a Run>, basenames: bool) -> Vec<FlameNode> {
    // Each node with the indices of its children. The first stands above the outermost frames.
    let mut tree = vec![(FlameNode::default(), BTreeMap::new())];
    for run in runs {
        for StackTime { stack, work, operations, nanoseconds } in stack_times(run, basenames) {
            let (frames, mut parent) = (run.stacks.frames(stack), 0);
            let kind = |frame: &StackFrame| if frame.is_python { FlameKind::Python } else { FlameKind::Native };
            let own = run.stacks.own_frames(stack);
            let host = frames.iter().zip(own).rev().map(|(frame, is_own)| (frame.to_string(), kind(frame), is_own));
            let missing = frames.is_empty().then(|| (NO_STACK.to_owned(), FlameKind::Native, false));
            for (depth, (name, kind, is_own)) in host.chain(missing).chain([(work, FlameKind::Gpu, false)]).enumerate()
            {
                let next = tree.len();
                parent = *tree[parent].1.entry((name.clone(), kind)).or_insert(next);
                if parent == next {
                    tree.push((FlameNode { depth, name, kind, is_own, ..FlameNode::default() }, BTreeMap::new()));
                }
                let node = &mut tree[parent].0;
                node.operations += operations;
                node.nanoseconds = node.nanoseconds.saturating_add(nanoseconds);
            }
        }
    }
    let (mut nodes, mut pending) = (Vec::new(), vec![0]);
    while let Some(index) = pending.pop() {
        let ((node, children), first) = (std::mem::take(&mut tree[index]), pending.len());
        nodes.extend((index != 0).then_some(node));
        pending.extend(children.into_values().rev());
        pending[first..].sort_by_key(|&child| tree[child].0.nanoseconds);
    }
    nodes
}

#[cfg(test)]
mod tests {
    use rocprof_records::*;

    use super::*;
    use crate::Operation;

    #[test]
    fn operations_find_their_calls_whichever_comes_first() {
        let mut run = Run::default();
        (run.columns.stacks, run.process.traced) = (true, Traced::STACKS);
        run.learn(&Record::Text(Text { id: TextId(1), reserved: 0 }, b"FillBuffer"));
        for (id, name) in [(1, "main\0/a/t.py"), (2, "load\0/a/t.py"), (3, "step\0/a/t.py")] {
            let frame = FrameName { module: PYTHON_MODULE, address: id, line: 10 * id as u32, depth: 0 };
            run.learn(&Record::FrameName(frame, name.as_bytes()));
            run.learn(&Record::CallStack(
                CallStack { id },
                &[PYTHON_MODULE, id, PYTHON_MODULE, 1].map(u64::to_le_bytes).concat(),
            ));
        }
        let call = |correlation, stack| Record::ApiCall(ApiCall { correlation, stack, ..ApiCall::default() });
        let fill = |run: &mut Run, correlation, nanoseconds: u64| {
            let (kind, api, operation) = (OperationKind::FILL, Api::HIP, TextId(1));
            let submitted = &Submitted { kind, api, operation, correlation, ..Submitted::default() };
            run.add(&Operation {
                submitted,
                start: 1,
                end: 1 + nanoseconds,
                caveats: Caveats::NONE,
                rows: 1,
                counters: &[],
                units: &[],
            });
        };
        run.learn(&call(1, 2));
        [(1, 5), (2, 30), (40, 7), (41, 1)].into_iter().for_each(|(call, time)| fill(&mut run, call, time));
        [call(2, 3), call(40, 3)].iter().for_each(|call| run.learn(call));

        let nodes = flame_graph([&run], false);
        assert_eq!(
            nodes.iter().map(|it| (it.depth, &*it.name, it.operations, it.nanoseconds)).collect::<Vec<_>>(),
            [
                (0, "main (t.py:10)", 3, 42),
                (1, "step (t.py:30)", 2, 37),
                (2, "FillBuffer", 2, 37),
                (1, "load (t.py:20)", 1, 5),
                (2, "FillBuffer", 1, 5),
                (0, "(no stack)", 1, 1),
                (1, "FillBuffer", 1, 1),
            ]
        );
    }
}
