//! Works on many captures at once, in bounded memory, and gives their results in order.

use std::collections::VecDeque;
use std::path::Path;
use std::thread::{self, ScopedJoinHandle};
use std::{fs, io, panic};

/// Calls `work` on each of `captures` on every core, and `take` on the results in order, so that nothing depends on
/// how many cores there are. It stops at the first error.
///
/// The memory that a capture needs grows with its length. So those between `work` and `take` are at most `room` bytes
/// long together, and a longer one has the turn to itself.
pub fn in_order<Capture: AsRef<Path> + Sync, Done: Send>(
    captures: &[Capture],
    room: u64,
    work: impl Fn(&Capture) -> io::Result<Done> + Sync,
    mut take: impl FnMut(&Capture, Done) -> io::Result<()>,
) -> io::Result<()> {
    // One more keeps every core busy while a result is taken.
    let (most, work) = (thread::available_parallelism().map_or(1, usize::from) + 1, &work);
    let mut finish = |(capture, _, worker): (_, u64, ScopedJoinHandle<'_, io::Result<Done>>)| {
        take(capture, worker.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?)
    };
    thread::scope(|scope| {
        let mut working = VecDeque::<(_, u64, _)>::new();
        for capture in captures {
            let length = fs::metadata(capture).map_or(0, |metadata| metadata.len());
            while (working.len() >= most || working.iter().map(|it| it.1).sum::<u64>() + length > room)
                && let Some(oldest) = working.pop_front()
            {
                finish(oldest)?;
            }
            let worker = thread::Builder::new().spawn_scoped(scope, move || work(capture))?;
            working.push_back((capture, length, worker));
        }
        working.into_iter().try_for_each(finish)
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    #[test]
    fn results_come_in_order_and_no_more_is_loaded_than_there_is_room_for() {
        let (folder, lengths) = (tempfile::tempdir().unwrap(), [0, 3, 3, 11, 0, 6, 5, 2, 20, 20, 1, 1, 1]);
        let paths = Vec::from_iter((0..lengths.len()).map(|index| folder.path().join(index.to_string())));
        paths.iter().zip(lengths).for_each(|(path, length)| fs::write(path, vec![0; length]).unwrap());
        let (loaded, mut taken) = (Mutex::new(Vec::new()), Vec::new());
        let work = |path: &_| {
            let (length, loaded) = (fs::read(path)?.len(), &mut *loaded.lock().unwrap());
            loaded.push(length);
            assert!(loaded.len() == 1 || loaded.iter().sum::<usize>() <= 10);
            Ok(length)
        };
        let take = |_: &_, length| {
            let loaded = &mut *loaded.lock().unwrap();
            taken.push(loaded.remove(loaded.iter().position(|&it| it == length).unwrap()));
            Ok(())
        };
        in_order(&paths, 10, work, take).unwrap();
        assert_eq!(taken, lengths);
    }
}
