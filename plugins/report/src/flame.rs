//! The part `flame`: the flame graphs of all processes, as one.

use std::cmp::Reverse;

use rocprof_page::{Page, Texts, cut};
use rocprof_run::{FlameKind, FlameNode, Run, flame_graph, names};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

const MOST_FRAMES: usize = 1 << 15;
/// A canvas cannot be much taller.
const MOST_DEPTH: usize = 400;
const LETTERS: usize = 300;

#[derive(Default)]
pub struct Flame {
    /// Each comes after its parent.
    frames: Vec<Frame>,
    indices: FxHashMap<(Option<usize>, &'static str, String), usize>,
}

struct Frame {
    parent: Option<usize>,
    kind: &'static str,
    name: String,
    /// With that of its children.
    nanoseconds: u64,
}

impl Flame {
    pub fn add(&mut self, run: &Run) {
        let mut path = Vec::new();
        for FlameNode { depth, name, kind, is_own, nanoseconds, .. } in flame_graph([run], false) {
            path.truncate(depth);
            let kind = match kind {
                FlameKind::Gpu => "kernel",
                _ if is_own => "own",
                _ => "library",
            };
            let parent = path.last().copied();
            let index = *self.indices.entry((parent, kind, name.clone())).or_insert_with(|| {
                self.frames.push(Frame { parent, kind, name, nanoseconds: 0 });
                self.frames.len() - 1
            });
            self.frames[index].nanoseconds = self.frames[index].nanoseconds.saturating_add(nanoseconds);
            path.push(index);
        }
    }

    /// Keeps as many of the widest frames as fit in `room` bytes.
    pub fn finish(self, page: &mut Page, mut room: usize) {
        // Of equal frames the earlier comes first, so no frame is kept without its parent.
        let mut widest: Vec<_> = (0..self.frames.len()).filter(|&index| self.frames[index].nanoseconds > 0).collect();
        widest.sort_by_key(|&index| Reverse(self.frames[index].nanoseconds));
        widest.truncate(MOST_FRAMES);
        while !widest.is_empty() && !page.add_within("flame", &self.describe(&widest), &mut room) {
            widest.truncate(widest.len() * 2 / 3);
        }
    }

    /// A frame is five numbers: its parent's row or -1, the texts of its kind, name and whole name, and the time that
    /// is in none of its children's rows.
    fn describe(&self, kept: &[usize]) -> Value {
        let (mut texts, mut rows, mut places) = (Texts::default(), Vec::<[i64; 5]>::new(), FxHashMap::default());
        for (&index, frame) in kept.iter().map(|index| (index, &self.frames[*index])) {
            let above = frame.parent.map_or(Some((-1, 0)), |parent| places.get(&parent).copied());
            let Some((parent, depth)) = above.filter(|&(_, depth)| depth < MOST_DEPTH) else { continue };
            let short = match frame.name.strip_suffix(']').and_then(|name| name.split_once(" [")) {
                _ if frame.kind != "kernel" => frame.name.clone(),
                Some((label, name)) => names::labelled(label, &names::compact(name), false),
                None => names::compact(&frame.name),
            };
            let [kind, short, whole] =
                [frame.kind, &short, &frame.name].map(|text| texts.number(cut(text, LETTERS)) as i64);
            let time = i64::try_from(frame.nanoseconds).unwrap_or(i64::MAX);
            if let Some(row) = usize::try_from(parent).ok().map(|parent| &mut rows[parent]) {
                row[4] = (row[4] - time).max(0);
            }
            places.insert(index, (rows.len() as i64, depth + 1));
            rows.push([parent, kind, short, whole, time]);
        }
        json!({"frames": rows.as_flattened(), "texts": texts.all})
    }
}
