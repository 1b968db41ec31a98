//! Processes that a test's command has started.

use std::fs;

#[derive(Clone, Copy, Debug)]
pub struct Process(pub u32);

impl Process {
    /// A file of its folder in `/proc`, which is empty once it is gone.
    pub fn read(self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.0)).unwrap_or_default()
    }

    /// Itself and its descendants.
    pub fn family(self) -> Vec<Self> {
        let children = self.read(&format!("task/{}/children", self.0));
        let children = children.split_whitespace().map(|pid| Self(pid.parse().unwrap()));
        [self].into_iter().chain(children.flat_map(Self::family)).collect()
    }

    pub fn child_named(self, name: &str) -> Option<Self> {
        self.family().into_iter().find(|process| process.read("comm").trim_end() == name)
    }

    /// A zombie counts as ended.
    pub fn has_ended(self) -> bool {
        self.read("stat").rsplit_once(") ").is_none_or(|(_, fields)| fields.starts_with('Z'))
    }

    pub fn signal(self, signal: i32) {
        kill(self.0 as i32, signal);
    }
}

#[allow(unsafe_code)]
pub(crate) fn kill(target: i32, signal: i32) {
    // SAFETY: `kill` has no preconditions.
    unsafe { libc::kill(target, signal) };
}
