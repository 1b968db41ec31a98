//! Pairs the markers that open and close a range.

use std::collections::BTreeMap;

use rocprof_records::{Marker, MarkerKind, TextId};

/// A mark, or a range with both its ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    /// The `MARK`, `PUSH` or `START` that began it.
    pub opening: Marker,
    pub message: String,
    pub end: u64,
    /// False if the stream ended inside it.
    pub is_closed: bool,
}

/// The ranges that are open. Pushes nest per thread and domain; a start may be stopped on any thread, in any order.
#[derive(Debug, Default)]
pub struct Ranges {
    pushed: BTreeMap<(u32, TextId), Vec<(Marker, String)>>,
    started: BTreeMap<u64, (Marker, String)>,
}

impl Ranges {
    /// What `marker` completes, if anything. A pop or stop with nothing to close is ignored.
    pub fn take(&mut self, marker: &Marker, message: &[u8]) -> Option<Range> {
        let opened = || (*marker, String::from_utf8_lossy(message).into_owned());
        let (opening, message) = match marker.kind {
            MarkerKind::MARK => opened(),
            MarkerKind::POP => self.pushed.get_mut(&(marker.thread, marker.domain))?.pop()?,
            MarkerKind::STOP => self.started.remove(&marker.range)?,
            MarkerKind::PUSH => {
                self.pushed.entry((marker.thread, marker.domain)).or_default().push(opened());
                return None;
            }
            MarkerKind::START => {
                self.started.insert(marker.range, opened());
                return None;
            }
            _ => return None,
        };
        Some(Range { opening, message, end: marker.time.max(opening.time), is_closed: true })
    }

    /// What is still open, ended at `time`, innermost first.
    pub fn unclosed(&self, time: u64) -> impl Iterator<Item = Range> {
        let open = self.pushed.values().flat_map(|stack| stack.iter().rev()).chain(self.started.values()).cloned();
        open.map(move |(opening, message)| Range { opening, message, end: time.max(opening.time), is_closed: false })
    }
}
