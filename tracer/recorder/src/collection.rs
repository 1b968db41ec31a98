//! Sees to it that someone reads this process's ring: the CLI's collector while there is one, else our own.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, fence};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use rocprof_collector::{OpenPlugins, Session, Status, Summary, introduction, replay};
use rocprof_records::{Body, Frame, Process};
use rocprof_settings::PluginChoice;
use rocprof_transport::{ADDRESS_VARIABLE, Link};

use crate::Recorder;
use crate::guest::{self, lock};

/// How long an exit waits for our own collector to complete its files.
const EXIT_PATIENCE: Duration = Duration::from_secs(30);

pub struct Collection {
    link: Option<Link>,
    link_inode: Option<u64>,
    collecting_here: AtomicBool,
    stage: Mutex<Stage>,
    stage_changed: Condvar,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Running,
    Exiting,
    Done,
}

impl Collection {
    /// Offers `segment` to the CLI, if this host has one.
    pub fn connect(segment: OwnedFd) -> Self {
        let link = std::env::var(ADDRESS_VARIABLE).ok().and_then(|address| Link::offer(&address, segment.as_fd()).ok());
        let collecting_here = AtomicBool::new(link.is_none());
        let link_inode = link.as_ref().and_then(inode);
        Self { link, link_inode, collecting_here, stage: Mutex::new(Stage::Running), stage_changed: Condvar::new() }
    }

    /// The link, unless the program has closed its descriptor and perhaps opened a file under the same number.
    pub fn open_link(&self) -> Option<&Link> {
        self.link.as_ref().filter(|link| inode(link) == self.link_inode)
    }

    fn enter(&self, stage: Stage) {
        let mut current = lock(&self.stage);
        if *current != Stage::Done {
            *current = stage;
        }
        self.stage_changed.notify_all();
    }

    /// Whether the stage is another than `stage`, waiting up to `patience` for that.
    fn is_past(&self, stage: Stage, patience: Duration) -> bool {
        let waited = self.stage_changed.wait_timeout_while(lock(&self.stage), patience, |current| *current == stage);
        *waited.unwrap_or_else(PoisonError::into_inner).0 != stage
    }
}

impl Recorder {
    pub(crate) fn introduce(&self) {
        let (process, tail) =
            introduction(&self.settings, std::process::id(), &std::env::args_os().collect::<Vec<_>>());
        self.define(&process, &tail);
    }

    /// The body of the thread that stands by to collect.
    pub(crate) fn keep_collected(&self, open: OpenPlugins) {
        guest::guard(|| self.collect_when_alone(open));
        self.collection.enter(Stage::Done);
    }

    /// Completes the files, if they are ours to write.
    pub(crate) fn finish_collection(&self) {
        let counts = self.publisher.segment.counts();
        counts.exited.store(1, Relaxed);
        // Pairs with the fence of a collector that leaves: it reads all we wrote, or we see that it left.
        fence(SeqCst);
        self.collection.enter(Stage::Exiting);
        // Our thread may not have woken yet, if the collector has only just died.
        let is_ours = self.collection.collecting_here.load(SeqCst)
            || counts.collector_left.load(SeqCst) != 0
            || self.collection.open_link().is_some_and(|link| link.is_closed_within(Duration::ZERO));
        if is_ours && !self.collection.is_past(Stage::Exiting, EXIT_PATIENCE) {
            guest::warn("the outputs are incomplete: writing them did not finish within 30 s of the exit");
        }
    }

    fn collect_when_alone(&self, open: OpenPlugins) {
        let collection = &self.collection;
        let mut settings = self.settings.clone();
        if let Some(link) = &collection.link {
            link.wait_until_closed();
            collection.collecting_here.store(true, SeqCst);
            if self.publisher.segment.counts().collector_left.load(SeqCst) == 0 {
                set_aside_external_plugins(&mut settings.output.plugins);
            }
        }
        let mut session = Session::new(&self.publisher.segment, &settings, open);
        if collection.link.is_some() {
            session.take_over(&as_second_part(&self.publisher.definitions()));
        }
        let wait =
            |patience| if collection.is_past(Stage::Running, patience) { Status::Exiting } else { Status::Running };
        let outcome = match session.run(wait) {
            Ok(outcome) => outcome,
            Err(_) if collection.link.is_some() => return,
            // It may be a helper process, so it leaves no files; but nobody else will say why.
            Err(unused) => replay(&unused, &self.settings, |_, _| Default::default()),
        };
        Summary { outcomes: vec![outcome], ..Summary::new(self.settings.clone()) }.print();
    }
}

fn inode(link: &Link) -> Option<u64> {
    Some(rustix::fs::fstat(link).ok()?.st_ino)
}

/// A user's plugin may be what killed the collector, and must not get to kill the program too.
fn set_aside_external_plugins(plugins: &mut Vec<PluginChoice>) {
    if plugins.extract_if(.., |plugin| matches!(plugin, PluginChoice::External(_))).count() > 0 {
        plugins.extend((!plugins.contains(&PluginChoice::Capture)).then_some(PluginChoice::Capture));
        guest::warn(
            "the collector died, perhaps in your plugin, so this process writes a capture instead; \
             `rocprof-rs convert` feeds that to a plugin",
        );
    }
}

/// `definitions`, with their first record saying that an earlier collector's files must be kept.
fn as_second_part(definitions: &[u64]) -> Vec<u64> {
    let mut words = Vec::new();
    if let Some(rocprof_records::Record::Process(process, tail)) = Frame::first(definitions).and_then(Frame::decode) {
        Process { part: 1, ..process }.encode(tail, &mut words);
    }
    words.extend(&definitions[words.len()..]);
    words
}
