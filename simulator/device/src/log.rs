//! `ROCPROF_SIM_LOG`: every dispatch as the device saw it, for tests to compare a trace with.

use rocprof_sim_isa::{Class, Counts};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

const HEADER: &str = "node\tqueue\tpacket\tkernel\tgrid\tworkgroup\tstart_ns\tend_ns\tinternal\tkernarg\t\
                      waves\tinstructions\tvalu\tsalu\tsmem\tvmem\tlds\tbranch\n";
pub const NAMELESS: &str = "(runtime)";
pub const KERNARG_BYTES: usize = 64;

pub struct Entry<'a> {
    pub node: usize,
    pub queue: u32,
    pub packet: u64,
    /// The runtime's own kernels come from no code object, and have no name.
    pub kernel: Option<&'a str>,
    pub grid: u64,
    pub workgroup: u64,
    pub start_ns: u64,
    pub end_ns: u64,
    pub kernarg: &'a [u8],
    pub counts: Counts,
}

pub struct Log {
    directory: &'static Path,
    /// Made at the first dispatch, so that a process that only looks at the GPU leaves nothing.
    file: Option<File>,
    line: Vec<u8>,
}

impl Log {
    pub fn new(directory: &'static Path) -> Self {
        Self { directory, file: None, line: Vec::new() }
    }

    /// Writes the line at once, so that it outlives a killed process.
    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        let Entry { node, queue, packet, kernel, grid, workgroup, start_ns, end_ns, kernarg, counts } = entry;
        let (name, internal) = (kernel.unwrap_or(NAMELESS), u8::from(kernel.is_none()));
        let line = &mut self.line;
        line.clear();
        write!(line, "{node}\t{queue}\t{packet}\t{name}\t{grid}\t{workgroup}\t{start_ns}\t{end_ns}\t{internal}\t")?;
        line.extend(kernarg.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|n| b"0123456789abcdef"[n as usize]));
        let (waves, all, valu, vmem) = (counts.waves, counts.instructions(), counts.valu(), counts.vmem());
        let [salu, smem, lds, branch] =
            [Class::Salu, Class::Smem, Class::Lds, Class::Branch].map(|class| counts[class]);
        writeln!(line, "\t{waves}\t{all}\t{valu}\t{salu}\t{smem}\t{vmem}\t{lds}\t{branch}")?;
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(open(self.directory)?),
        };
        file.write_all(line)
    }
}

/// Appends, because `exec` keeps the process id.
fn open(directory: &Path) -> io::Result<File> {
    std::fs::create_dir_all(directory)?;
    let path = directory.join(format!("device_{}.tsv", std::process::id()));
    let mut file = File::options().create(true).append(true).open(path)?;
    if file.metadata()?.len() == 0 {
        file.write_all(HEADER.as_bytes())?;
    }
    Ok(file)
}
