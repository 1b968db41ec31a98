//! Shares the work on one run between two threads. Each more would hold another replay in memory.

/// Runs `there` on another thread, and `here` on this one.
pub fn side_by_side<A: Send, B>(there: impl FnOnce() -> A + Send, here: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (there, here) = (scope.spawn(there), here());
        (there.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), here)
    })
}
