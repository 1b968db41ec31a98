//! The thread that takes one process's commands, so that neither a slow caller nor debug information holds up its ring.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use rocprof_records::now;
use rocprof_run::Run;
use rocprof_transport::{Link, Listener, Segment};

use super::protocol::{Answer, Command, listen};
use super::status::Unplaced;
use crate::preamble::with_stacks;

/// What only the session can answer.
pub enum Request {
    /// With how many words of the definitions the listener has had.
    Status(usize, Sender<Unplaced>),
    Dump(Link),
}

/// The process can be steered for as long as this lives.
pub struct Requests {
    listener: Arc<Listener>,
    requests: Receiver<Request>,
}

impl Requests {
    pub fn listen(segment: Segment, pid: u32, job: &str) -> io::Result<Self> {
        let (listener, (session, requests)) = (Arc::new(listen(pid, job)?), mpsc::channel());
        let for_thread = listener.clone();
        std::thread::Builder::new().spawn(move || serve(&for_thread, &segment, &session))?;
        Ok(Self { listener, requests })
    }

    pub fn next(&self) -> Option<Request> {
        self.requests.try_recv().ok()
    }
}

impl Drop for Requests {
    fn drop(&mut self) {
        let _ = self.listener.close();
    }
}

fn serve(listener: &Listener, segment: &Segment, session: &Sender<Request>) {
    const LONGEST_COMMAND: u64 = 256;
    let (mut names, mut known) = (Run::default(), 0);
    while let Some(accepted) = listener.accept().transpose() {
        // Descriptors may have run out.
        let Ok(caller) = accepted.inspect_err(|_| std::thread::sleep(Duration::from_secs(1))) else { continue };
        let Ok(command) = caller.hear(LONGEST_COMMAND, Duration::from_secs(2)) else { continue };
        match serde_json::from_slice(&command) {
            Ok(command @ (Command::Start | Command::Stop)) => {
                Answer::Switched(segment.switch().set_paused(command == Command::Stop, now())).send(&caller);
            }
            Ok(Command::Dump) => _ = session.send(Request::Dump(caller)),
            Ok(Command::Status) => {
                let (reply, replies) = mpsc::channel();
                let _ = session.send(Request::Status(known, reply));
                let Ok(Unplaced { mut status, stacks, definitions }) = replies.recv() else { continue };
                (names, known) = (with_stacks(names, &definitions), known + definitions.len());
                for (kernel, stack) in status.long_kernels.iter_mut().zip(stacks) {
                    kernel.place = names.stacks.place(stack).map(ToString::to_string);
                }
                Answer::Status(status.into()).send(&caller);
            }
            Err(_) => Answer::Failed("its collector does not know that command".into()).send(&caller),
        }
    }
}
