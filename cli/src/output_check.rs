//! Finds what would stop the outputs, before any work is done.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rocprof_settings::{PluginChoice, Settings};
use rustix::fs::{Access, access};

/// Creates nothing, so that a refused run leaves nothing behind.
pub fn check_outputs(settings: &Settings) -> Result<()> {
    // Only one that starts with `%cwd%` is relative.
    if let Some(directory) = settings.output.directory.as_ref().filter(|directory| directory.is_absolute()) {
        let existing = directory.ancestors().find(|folder| folder.symlink_metadata().is_ok()).unwrap_or(directory);
        let cannot_write = || format!("cannot write to {}", directory.display());
        ensure!(existing.is_dir(), "{}: {} is not a folder", cannot_write(), existing.display());
        // Below a placeholder, the real folder may already exist.
        if !has_placeholder(directory) {
            access(existing, Access::WRITE_OK | Access::EXEC_OK).with_context(cannot_write)?;
        }
    }
    for plugin in &settings.output.plugins {
        if let PluginChoice::External(path) = plugin {
            ensure!(path.is_file(), "there is no plugin {}", path.display());
            rocprof_outputs::check_plugin_library(path).with_context(|| format!("cannot use {}", path.display()))?;
        }
    }
    Ok(())
}

pub fn has_placeholder(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().iter().any(|byte| b"%{".contains(byte))
}

pub fn without_placeholders(path: &Path) -> &Path {
    path.ancestors().find(|folder| !has_placeholder(folder)).unwrap_or(path)
}
