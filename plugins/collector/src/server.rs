//! The collector that the CLI starts for one pass: a session, on its own thread, for each process that calls.

use std::ffi::OsString;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rocprof_settings::Settings;
use rocprof_transport::{Link, Listener, Segment};

use crate::session::{Collected, empty_stream, replay};
use crate::{OpenPlugins, Session, Status, Summary};

pub struct Server {
    shared: Arc<Shared>,
    acceptor: JoinHandle<Vec<Call>>,
}

struct Shared {
    listener: Listener,
    settings: Settings,
    open: OpenPlugins,
    leaving: AtomicBool,
}

/// What came of a connection; `None` if it was a greeting.
type Call = io::Result<Option<Collected>>;

impl Server {
    /// Starts listening for the program that process `launcher` will start.
    pub fn start(settings: Settings, launcher: u32, open: OpenPlugins) -> io::Result<Self> {
        let listener = Listener::bind(launcher)?;
        let shared = Arc::new(Shared { listener, settings, open, leaving: AtomicBool::new(false) });
        let for_acceptor = shared.clone();
        Ok(Self { shared, acceptor: thread::Builder::new().spawn(move || for_acceptor.accept_all())? })
    }

    /// The value of [`ADDRESS_VARIABLE`](crate::ADDRESS_VARIABLE) by which the program finds this collector.
    pub fn address(&self) -> &str {
        self.shared.listener.address()
    }

    /// Completes all outputs, once the program `pid` has ended. Processes that outlive it are not waited for.
    pub fn finish(self, pid: u32, command: &[OsString]) -> Summary {
        let open = self.shared.open;
        self.shared.leaving.store(true, Relaxed);
        let (mut summary, unused) = self.close();
        // A run always leaves its files, if only with their headers.
        if summary.outcomes.is_empty() {
            let records = unused.unwrap_or_else(|| empty_stream(&summary.settings, pid, command));
            summary.outcomes.push(replay(&records, &summary.settings, open));
        }
        summary
    }

    /// Follows the processes that have called to their ends, when nobody is left to say that the program has ended.
    pub fn outlast(self) -> Summary {
        self.close().0
    }

    /// Waits for every session. Also returns the records of a process that never used the GPU.
    fn close(self) -> (Summary, Option<Vec<u64>>) {
        let calls = match self.shared.listener.close() {
            Ok(()) => joined(self.acceptor).unwrap_or_else(|error| vec![Err(error)]),
            Err(error) => vec![Err(error)],
        };
        let mut summary = Summary::new(self.shared.settings.clone());
        summary.library_loaded = !calls.is_empty();
        let mut unused = None;
        for call in calls {
            match call {
                Ok(Some(Ok(outcome))) => summary.outcomes.push(outcome),
                Ok(Some(Err(records))) => unused = unused.or(Some(records)),
                Ok(None) => {}
                Err(error) => summary.errors.push(format!("a process could not be collected: {error}")),
            }
        }
        (summary, unused)
    }
}

impl Shared {
    fn accept_all(self: Arc<Self>) -> Vec<Call> {
        let (mut calls, mut sessions) = (Vec::new(), Vec::<JoinHandle<Call>>::new());
        loop {
            let shared = self.clone();
            match self.listener.accept() {
                Ok(Some(link)) => match thread::Builder::new().spawn(move || shared.serve(&link)) {
                    Ok(session) => sessions.push(session),
                    Err(error) => calls.push(Err(error)),
                },
                Ok(None) => break,
                Err(error) => {
                    // Later processes then start collectors of their own.
                    calls.push(Err(self.listener.close().err().unwrap_or(error)));
                    break;
                }
            }
            calls.extend(sessions.extract_if(.., |session| session.is_finished()).map(|session| joined(session)?));
        }
        calls.extend(sessions.into_iter().map(|session| joined(session)?));
        calls
    }

    fn serve(&self, link: &Link) -> Call {
        let Some(segment) = link.receive()?.map(Segment::open).transpose()? else { return Ok(None) };
        let wait = |patience| {
            // Read first: a program that ended before we began to leave must count as gone.
            let leaving = self.leaving.load(Relaxed);
            match link.is_closed_within(if leaving { Duration::ZERO } else { patience }) {
                true => Status::Gone,
                false if leaving => Status::Leaving,
                false => Status::Running,
            }
        };
        Ok(Some(Session::new(&segment, &self.settings, self.open).run(wait)))
    }
}

fn joined<T>(thread: JoinHandle<T>) -> io::Result<T> {
    thread.join().map_err(|_| io::Error::other("internal error"))
}
