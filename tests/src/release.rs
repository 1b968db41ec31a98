//! The ROCm release under test.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Release {
    /// 5.2 on Debian 12.
    System,
    Rocm63,
    Rocm72,
}

impl Release {
    pub fn current() -> Self {
        let name = std::env::var("ROCPROF_TEST_ROCM").unwrap_or_else(|_| "system".into());
        let all = [Self::System, Self::Rocm63, Self::Rocm72];
        all.into_iter().find(|release| release.name() == name).expect("ROCPROF_TEST_ROCM is system, 6.3 or 7.2")
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::Rocm63 => "6.3",
            Self::Rocm72 => "7.2",
        }
    }

    /// Where `scripts/install-rocm` put it.
    pub fn root(self) -> PathBuf {
        let roots = std::env::var_os("ROCPROF_ROCM_ROOTS").unwrap_or_else(|| "/opt/rocprof-rs".into());
        if self == Self::System { "/".into() } else { PathBuf::from(roots).join(format!("rocm-{}", self.name())) }
    }

    /// A command that runs on this release, as the process that is started.
    pub fn command(self, program: impl AsRef<OsStr>) -> Command {
        if self == Self::System {
            return Command::new(program);
        }
        let mut command = Command::new(crate::source("scripts/with-rocm"));
        command.arg(self.name()).arg(program);
        command
    }
}
