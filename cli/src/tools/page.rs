//! Saves a run's HTML report.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rocprof_page::Page;
use rocprof_text::terminal::error_at;

/// Replaces an earlier page all at once, and no other file at all.
pub fn save(page: &Page, path: &Path) -> io::Result<()> {
    let write = || {
        if !is_free(path)? {
            return Err(io::Error::other("another file has that name"));
        }
        let folder = std::path::absolute(path)?.with_file_name("");
        fs::create_dir_all(&folder)?;
        let file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        let mut out = BufWriter::new(file.as_file());
        page.write(&mut out).and_then(|()| out.flush())?;
        drop(out);
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|error| error_at(path, error))
}

fn is_free(path: &Path) -> io::Result<bool> {
    let Ok(metadata) = fs::symlink_metadata(path) else { return Ok(true) };
    let mut head = Vec::new();
    if metadata.is_file() {
        File::open(path)?.take(1024).read_to_end(&mut head)?;
    }
    Ok(metadata.is_file() && (head.is_empty() || Page::is_start_of_one(&String::from_utf8_lossy(&head))))
}
