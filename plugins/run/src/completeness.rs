//! Whether a process's trace is complete.

use std::fmt;

use rocprof_records::Ending;

/// What became of every dispatch: `submitted = recorded + filtered + unfinished + lost + untimed`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Completeness {
    pub submitted: u64,
    pub recorded: u64,
    pub filtered: u64,
    pub unfinished: u64,
    pub lost: u64,
    /// Those that `--sample` only counted.
    pub untimed: u64,
    /// API calls, markers and other records that found no room.
    pub lost_events: u64,
    /// Packets that bypassed us or that we could not decode; they may have been kernels.
    pub untraced_packets: u64,
    pub ending: Ending,
}

impl Completeness {
    /// Each term is counted by itself, so this fails if we mislay a dispatch.
    pub fn adds_up(&self) -> bool {
        [self.recorded, self.filtered, self.unfinished, self.lost, self.untimed]
            .into_iter()
            .fold(0, u64::saturating_add)
            == self.submitted
    }

    /// Whether the trace holds everything that was asked for and happened.
    pub fn is_complete(&self) -> bool {
        self.ending != Ending::TRUNCATED
            && [self.unfinished, self.lost, self.lost_events, self.untraced_packets] == [0; 4]
    }
}

impl fmt::Display for Completeness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { submitted, recorded, filtered, unfinished, lost, .. } = self;
        write!(
            f,
            "{submitted} submitted = {recorded} recorded + {filtered} filtered out + {unfinished} unfinished + {lost} lost"
        )?;
        if self.untimed > 0 {
            write!(f, " + {} only counted", self.untimed)?;
        }
        if self.lost_events > 0 {
            write!(f, "; {} other records lost", self.lost_events)?;
        }
        if self.untraced_packets > 0 {
            write!(f, "; {} packets untraced", self.untraced_packets)?;
        }
        f.write_str(match self.ending {
            Ending::EXITED => "",
            Ending::CUT_SHORT => "; the process was cut short",
            Ending::DUMPED => "; the process was still running",
            Ending::HANDED_OVER => "; the process went on with a collector of its own",
            _ => "; the stream is cut short, so these counts are lower bounds",
        })
    }
}
