//! Reads a file of definitions as text, however it was saved.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::MAX_METRICS_BYTES;
use crate::error::Error;

/// Undoes what differs between editors, so that readers meet one encoding and one kind of line end. A line end that they
/// did not know would let a `#` comment swallow the rest of the file.
pub(crate) fn read(path: &Path, bytes_left: &mut u64) -> Result<String, Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(*bytes_left + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })?;
    *bytes_left = bytes_left.checked_sub(bytes.len() as u64).ok_or_else(|| Error::Limit {
        what: format!("{}: the size in bytes of the metrics files", path.display()),
        limit: MAX_METRICS_BYTES,
    })?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    Ok(text.replace("\r\n", "\n").replace(['\r', '\u{85}', '\u{2028}', '\u{2029}'], "\n"))
}
