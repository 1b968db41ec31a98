//! One file, which gets its name when it is whole.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use parquet::basic::Encoding;
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::Type;
use rocprof_plugin_api::Sink;
use rocprof_text::terminal::error_at;

use crate::columns::{RUNNING, TEXTS};

pub struct OpenFile {
    writer: SerializedFileWriter<File>,
    path: PathBuf,
    hidden: PathBuf,
}

impl OpenFile {
    pub fn create(folder: &Path, name: &str, schema: Result<Type>) -> io::Result<Self> {
        // Past its limit a dictionary is given up, and every row would spell out its kernel's name.
        let mut properties = WriterProperties::builder().set_dictionary_page_size_limit(1 << 30);
        for name in RUNNING {
            properties = properties.set_column_dictionary_enabled(name.into(), false);
            properties = properties.set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
        }
        for name in TEXTS {
            properties = properties.set_column_statistics_enabled(name.into(), EnabledStatistics::None);
        }
        let (path, hidden) = (folder.join(name), folder.join(format!(".{name}.partial")));
        let create = || SerializedFileWriter::new(File::create(&hidden)?, schema?.into(), properties.build().into());
        Ok(Self { writer: create().map_err(|error| error_at(&hidden, error))?, path, hidden })
    }

    pub fn groups(&self) -> usize {
        self.writer.flushed_row_groups().len()
    }

    /// Adds a group of rows.
    pub fn write(
        &mut self,
        fill: impl FnOnce(&mut SerializedRowGroupWriter<'_, File>) -> Result<()>,
    ) -> io::Result<()> {
        let written = self.writer.next_row_group().and_then(|mut group| fill(&mut group).and_then(|()| group.close()));
        written.map(drop).map_err(|error| error_at(&self.path, error))
    }

    pub fn close(mut self, facts: Vec<(&str, String)>) -> io::Result<PathBuf> {
        for (name, value) in facts {
            self.writer.append_key_value_metadata(KeyValue::new(format!("rocprof-rs.{name}"), value));
        }
        // A sink finds out about a full disk that a network file system has kept to itself.
        let close = |file: File| Sink::new(file, self.hidden.clone()).finish().map(drop);
        let written =
            self.writer.finish().map_err(io::Error::from).and_then(|_| close(self.writer.inner().try_clone()?));
        written.and_then(|()| fs::rename(&self.hidden, &self.path)).map_err(|error| error_at(&self.path, error))?;
        Ok(self.path.clone())
    }
}

/// Nobody can read one that was not closed, and the disk may be full.
impl Drop for OpenFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.hidden);
    }
}
