//! The collector that the command starts for one pass: a session, on its own thread, for each process that calls.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use rocprof_plugin_api::OpenPlugins;
use rocprof_records::{Body, End, Ending};
use rocprof_settings::{Settings, introduction};
use rocprof_transport::{Link, Listener, Offer, Segment};

use crate::session::{Collected, Session};
use crate::{Recording, Summary};

pub struct Server {
    shared: Arc<Shared>,
    /// Closes once every caller has ended or is known to run on.
    calls: Receiver<io::Result<Call>>,
    /// Closes once every caller has ended.
    ended: Receiver<()>,
}

struct Shared {
    listener: Listener,
    settings: Settings,
    open: OpenPlugins,
    on_capture: Box<dyn Fn(&Path) + Send + Sync>,
    program_has_ended: AtomicBool,
}

/// What came of a connection.
enum Call {
    Greeting,
    Ended(Box<Collected>),
    /// The process has outlived the program, and its session will print a summary of its own.
    RunsOn {
        pid: u32,
        uses_gpu: bool,
    },
}

impl Server {
    /// Starts listening for the program that process `launcher` will start. `on_capture` hears of each new capture.
    pub fn start(
        settings: Settings,
        launcher: u32,
        open: OpenPlugins,
        on_capture: impl Fn(&Path) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let (listener, on_capture) = (Listener::bind(launcher)?, Box::new(on_capture));
        let shared =
            Arc::new(Shared { listener, settings, open, on_capture, program_has_ended: AtomicBool::new(false) });
        let (for_acceptor, (report, calls), (alive, ended)) = (shared.clone(), mpsc::channel(), mpsc::channel());
        thread::Builder::new().spawn(move || for_acceptor.accept_all(&report, &alive))?;
        Ok(Self { shared, calls, ended })
    }

    /// The value of [`ADDRESS_VARIABLE`](crate::ADDRESS_VARIABLE) by which the program finds this collector.
    pub fn address(&self) -> &str {
        self.shared.listener.address()
    }

    /// Completes the files of the processes that have ended, once `program`, a pid and a command, has. Without a
    /// program, since nobody is left to say that it has ended, this waits for every process. Also returns the
    /// processes that run on.
    pub fn finish(&self, program: Option<(u32, &[OsString])>) -> (Summary, Vec<u32>) {
        let Shared { listener, settings, open, program_has_ended, .. } = &*self.shared;
        program_has_ended.store(program.is_some(), SeqCst);
        let (mut summary, mut unused) = (Summary { library_loaded: false, ..Summary::of(settings, Vec::new()) }, None);
        let (_, mut survivors) = (listener.close(), Vec::new());
        for call in &self.calls {
            summary.library_loaded = true;
            match call {
                Ok(Call::Greeting) => {}
                Ok(Call::Ended(collected)) => match *collected {
                    Ok(outcome) => summary.outcomes.push(outcome),
                    Err(records) => unused = unused.or(Some(records)),
                },
                Ok(Call::RunsOn { pid, uses_gpu }) => {
                    summary.still_running += usize::from(uses_gpu);
                    survivors.push(pid);
                }
                Err(error) => summary.errors.push(format!("a process could not be collected: {error}")),
            }
        }
        // A run always leaves its files, if only with their headers; as rocprofv3, only those that have rows.
        if let Some((pid, command)) = program.filter(|_| summary.outcomes.is_empty() && summary.still_running == 0) {
            let is_silent = unused.is_none() && settings.rocprofv3.is_some();
            let records = unused.unwrap_or_else(|| empty_stream(settings, pid, command));
            let outcome =
                if is_silent { Recording::without_files(&records) } else { Recording::of(settings, *open, &records) };
            summary.outcomes.push(outcome);
        }
        summary.outcomes.sort_by_key(|outcome| (outcome.run.process.rank, outcome.run.process.started));
        (summary, survivors)
    }

    /// Waits up to `patience` for the processes that outlive the program, and returns whether they have ended.
    pub fn is_done_within(&self, patience: Duration) -> bool {
        self.ended.recv_timeout(patience) == Err(mpsc::RecvTimeoutError::Disconnected)
    }
}

impl Shared {
    fn accept_all(self: Arc<Self>, report: &Sender<io::Result<Call>>, alive: &Sender<()>) {
        let serve = |link: Link| {
            let (shared, report, alive) = (self.clone(), report.clone(), alive.clone());
            thread::Builder::new().spawn(move || (shared.serve(&link, report), alive)).map(drop)
        };
        if let Err(error) = std::iter::from_fn(|| self.listener.accept().transpose()).try_for_each(|link| serve(link?))
        {
            // Later processes then start collectors of their own.
            let _ = (self.listener.close(), report.send(Err(error)));
        }
    }

    fn serve(&self, link: &Link, report: Sender<io::Result<Call>>) {
        let segment = match link.receive() {
            Ok(Offer::Segment(segment)) => Segment::open(segment),
            Ok(Offer::Greeting) => return drop(report.send(Ok(Call::Greeting))),
            Ok(Offer::Excuse(reason)) => Err(io::Error::other(reason)),
            Err(error) => Err(error),
        };
        let Ok(segment) = segment.map_err(|error| report.send(Err(error))) else { return };
        let (mut report, mut is_announced) = (Some(report), false);
        let watch = |session: &mut Session<'_>| {
            if let Some((capture, _)) = session.recording.as_ref().and_then(Recording::saved).filter(|_| !is_announced)
            {
                is_announced = true;
                (self.on_capture)(capture);
            }
            // In this order, a process that ended before the program did counts as gone.
            let runs_on = |_: &mut _| self.program_has_ended.load(SeqCst) && !link.is_closed_within(Duration::ZERO);
            if let Some(report) = report.take_if(runs_on) {
                segment.counts().is_alone.store(1, SeqCst);
                let _ = report.send(Ok(Call::RunsOn { pid: link.caller(), uses_gpu: session.recording.is_some() }));
            }
        };
        let session = || Session::new(&segment, &self.settings, self.open).run(link, watch);
        let collected = std::panic::catch_unwind(std::panic::AssertUnwindSafe(session));
        match (report, collected.map_err(|_| io::Error::other("internal error"))) {
            (Some(report), collected) => _ = report.send(collected.map(|collected| Call::Ended(collected.into()))),
            (None, Ok(Ok(outcome))) => Summary::of(&self.settings, vec![outcome]).print(),
            (None, _) => {}
        }
        segment.counts().is_collected.store(1, SeqCst);
    }
}

/// The records of a process that never started a GPU runtime.
fn empty_stream(settings: &Settings, pid: u32, command: &[OsString]) -> Vec<u64> {
    let (mut words, (process, tail)) = (Vec::new(), introduction(settings, pid, command));
    process.encode(&tail, &mut words);
    End { ending: Ending::EXITED, ..End::default() }.encode(&[], &mut words);
    words
}
