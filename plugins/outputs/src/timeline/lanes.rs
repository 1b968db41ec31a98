//! Slices on one track must not overlap, but a device's times do. Those that would get a lane beside it.

use rocprof_run::Span;

/// Past this many, a lane is used once and forgotten, so that no order of times makes placing slow.
const MAX_LANES: usize = 256;

/// The tracks that together show one queue or thread, each with the time from which it is free.
#[derive(Debug, Default)]
pub struct Lanes<Track>(Vec<(u64, Track)>);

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
