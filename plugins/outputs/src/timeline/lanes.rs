//! Slices on one track must not overlap, but a device's times do. Those that would get a lane beside it.

use rocprof_plugin_api::Dispatch;
use rocprof_records::Caveats;

/// Past this many, a lane is used once and forgotten, so that no order of times makes placing slow.
const MAX_LANES: usize = 256;

/// Times that can be drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: u64,
    pub end: u64,
}

impl Span {
    /// `None` for times that are zero, reversed or beyond what viewers can hold.
    #[inline]
    pub fn new(start: u64, end: u64) -> Option<Self> {
        (0 < start && start <= end && end < 1 << 62).then_some(Self { start, end })
    }

    #[inline]
    pub fn of(dispatch: &Dispatch<'_>) -> Option<Self> {
        Self::new(dispatch.start, dispatch.end).filter(|_| !dispatch.caveats.has(Caveats::BAD_TIMES))
    }

    pub fn instant(time: u64) -> Self {
        Self { start: time, end: time }
    }
}

/// The tracks that together show one queue or thread, each with the time from which it is free.
#[derive(Debug)]
pub struct Lanes<Track>(Vec<(u64, Track)>);

impl<Track> Default for Lanes<Track> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<Track: Copy> Lanes<Track> {
    /// Finds a free track for `span`; `add` makes one and is told whether it is the first. Work without usable
    /// times is drawn with no length, after what came before it or else at `origin`.
    #[inline]
    pub fn place(&mut self, span: Option<Span>, origin: u64, add: impl FnOnce(bool) -> Track) -> (Track, Span) {
        let span = span.unwrap_or_else(|| Span::instant(self.0.first().map_or(origin, |&(free, _)| free)));
        if let Some((free, track)) = self.0.iter_mut().find(|(free, _)| *free <= span.start) {
            *free = span.end;
            return (*track, span);
        }
        let track = add(self.0.is_empty());
        if self.0.len() < MAX_LANES {
            self.0.push((span.end, track));
        }
        (track, span)
    }
}
