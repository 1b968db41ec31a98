//! When the outputs give way to the program.
//!
//! Saving a record costs little, and spelling its rows several times as much. So while records pour in and every core
//! is taken, they are only saved. A thread of low priority would do the same, but Linux would not let it hurry again
//! for a command or at the end.

use std::fs;
use std::time::{Duration, Instant};

use rocprof_settings::{PluginChoice, Settings};

/// Below this, about 30,000 kernels a second, the outputs take 1% of a core.
const FAST_WORDS_A_SECOND: f64 = 500_000.0;
/// About a second's work, which is the most that this adds to the end of a run.
const MAX_LAG_BYTES: u64 = 16 << 20;
const LOOK_INTERVAL: Duration = Duration::from_millis(5);

pub struct Pace {
    /// False for good once somebody waits for the rows, or too many have gathered.
    may_wait: bool,
    is_waiting: bool,
    is_crowded: Box<dyn Fn() -> bool>,
    looked: Instant,
    words: usize,
}

impl Pace {
    pub fn new(Settings { output, .. }: &Settings) -> Self {
        let is_live =
            |plugin: &_| matches!(plugin, PluginChoice::Cli | PluginChoice::Prometheus | PluginChoice::External(_));
        let may_wait = output.flush_interval_ms.is_none() && !output.plugins.iter().any(is_live);
        let cores = std::thread::available_parallelism().map_or(usize::MAX, usize::from);
        let is_crowded = Box::new(move || runnable_threads().is_some_and(|threads| threads > cores));
        Self { may_wait, is_waiting: false, is_crowded, looked: Instant::now(), words: 0 }
    }

    /// Whether the outputs should wait, now that `words` more are saved and they are `lag` bytes of the capture behind.
    pub fn waits(&mut self, time: Instant, words: usize, lag: u64) -> bool {
        self.may_wait &= lag < MAX_LAG_BYTES;
        self.words += words;
        if self.may_wait && time - self.looked >= LOOK_INTERVAL {
            let seconds = (time - std::mem::replace(&mut self.looked, time)).as_secs_f64();
            let is_fast = std::mem::take(&mut self.words) as f64 > FAST_WORDS_A_SECOND * seconds;
            self.is_waiting = is_fast && (self.is_crowded)();
        }
        self.may_wait && self.is_waiting
    }

    pub fn stop_waiting(&mut self) {
        self.may_wait = false;
    }
}

/// Those of the whole machine at this moment, the caller among them.
fn runnable_threads() -> Option<usize> {
    fs::read_to_string("/proc/loadavg").ok()?.split([' ', '/']).nth(3)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What it says at turns 10 ms apart, each with these words and this lag.
    fn answers(settings: &Settings, is_crowded: bool, turns: &[(usize, u64)]) -> Vec<bool> {
        let mut pace = Pace { is_crowded: Box::new(move || is_crowded), ..Pace::new(settings) };
        let times = std::iter::successors(Some(pace.looked), |time| Some(*time + Duration::from_millis(10))).skip(1);
        turns.iter().zip(times).map(|(&(words, lag), time)| pace.waits(time, words, lag)).collect()
    }

    #[test]
    fn outputs_wait_only_for_a_fast_program_on_a_full_machine() {
        let turns = [(9000, 0), (900, 0), (9000, 0), (9000, 16 << 20), (9000, 0)];
        assert_eq!(answers(&Settings::default(), true, &turns), [true, false, true, false, false]);
        assert_eq!(answers(&Settings::default(), false, &turns), [false; 5]);
        assert!(runnable_threads().unwrap() >= 1);
    }

    #[test]
    fn outputs_that_somebody_reads_during_the_run_never_wait() {
        let mut watched = [(); 4].map(|()| Settings::default());
        watched[0].output.flush_interval_ms = Some(1000);
        watched[1].output.plugins = vec![PluginChoice::FILE, PluginChoice::Prometheus];
        watched[2].output.plugins = vec![PluginChoice::Cli];
        watched[3].output.plugins = vec![PluginChoice::External("/mine.so".into())];
        assert_eq!(watched.map(|settings| answers(&settings, true, &[(9000, 0)])[0]), [false; 4]);
    }
}
