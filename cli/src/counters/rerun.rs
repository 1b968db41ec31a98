//! What running the program more than once asks of its surroundings.

use std::os::unix::fs::FileTypeExt;
use std::{env, fs, io};

use anyhow::{Result, ensure};
use rustix::fs::{FileType, SeekFrom, fstat, seek};

use crate::launch::Program;
use crate::status;

/// Where launchers put the number of ranks. `mpirun` under Slurm sets both kinds, and is the one to trust.
const SIZE_VARIABLES: [&str; 5] =
    ["OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE", "FLUX_JOB_SIZE", "SLURM_STEP_NUM_TASKS"];

/// Gives every pass the standard input that the first had, where that is possible.
pub struct Rerun {
    input_offset: Option<u64>,
}

impl Rerun {
    pub fn prepare(passes: usize, program: &Program) -> Result<Self> {
        if passes <= 1 {
            return Ok(Self { input_offset: None });
        }
        ensure!(
            !is_one_of_several_ranks(),
            "these counters take {passes} passes, and one MPI rank cannot be run again alone; \
             put rocprof-rs before the launcher, or ask for one pass's counters in each job"
        );
        let input = fstat(io::stdin()).map(|status| FileType::from_raw_mode(status.st_mode));
        if input == Ok(FileType::Fifo) {
            status::warn(
                "standard input is a pipe: if the program reads it, later passes get only what the first left",
            );
        }
        let is_pipe = |word: &&std::ffi::OsString| fs::metadata(word).is_ok_and(|file| file.file_type().is_fifo());
        for pipe in program.words().iter().filter(is_pipe) {
            status::warn(format_args!("{} is a pipe: later passes get only what the first left", pipe.display()));
        }
        let offset = seek(io::stdin(), SeekFrom::Current(0));
        Ok(Self { input_offset: offset.ok().filter(|_| input == Ok(FileType::RegularFile)) })
    }

    pub fn rewind_input(&self) -> io::Result<()> {
        self.input_offset.map_or(Ok(()), |offset| Ok(seek(io::stdin(), SeekFrom::Start(offset)).map(drop)?))
    }
}

fn is_one_of_several_ranks() -> bool {
    let size = |name: &&str| env::var(name).ok()?.parse::<u32>().ok();
    match env::var_os("LOCAL_RANK").and(size(&"WORLD_SIZE")).or_else(|| SIZE_VARIABLES.iter().find_map(size)) {
        Some(size) => size > 1,
        // A Slurm batch script is task 0 of no step, and may well start a whole job.
        None => rocprof_settings::current_rank().is_some_and(|rank| {
            rank > 0 || ["PMIX_RANK", "PALS_RANKID", "MPI_RANK"].iter().any(|name| env::var_os(name).is_some())
        }),
    }
}
