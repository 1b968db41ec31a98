//! Gives the graph analysis its files.

use std::io::{self, Write};
use std::path::PathBuf;

use rocprof_graph::{GraphPlugin, OutputFile};

use crate::{Destination, Sink};

pub(crate) fn open(destination: &Destination) -> io::Result<GraphPlugin> {
    let destination = destination.clone();
    GraphPlugin::new(Box::new(move |kind, extension| Ok(Box::new(GraphFile(destination.table(kind, extension)?)))))
}

struct GraphFile(Sink);

impl Write for GraphFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.record(|out| out.extend_from_slice(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl OutputFile for GraphFile {
    fn finish(&mut self) -> io::Result<Option<PathBuf>> {
        self.0.finish()
    }
}
