//! Every option of rocprofv3, and what we do about it.

/// What follows a flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    /// An optional yes or no.
    Switch,
    /// One word, which the help calls this.
    Word(&'static str),
    Words(&'static str),
    /// A switch, or the parts to turn on.
    Parts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// With its line of help.
    Full(&'static str),
    /// It tunes something that we have no need for.
    Needless,
    /// The run goes on, with this warning.
    Ignored(&'static str),
    /// Unless it is turned off, the run fails for this reason.
    Refused(&'static str),
}

#[derive(Debug)]
pub struct Opt {
    /// The long flag. With underscores, it is the key in an input file.
    pub name: &'static str,
    pub short: Option<char>,
    /// What follows `ROCPROF_`; empty if it has no variable.
    pub variable: &'static str,
    pub takes: Takes,
    pub support: Support,
}

use Support::{Full, Ignored, Needless, Refused};
use Takes::{Parts, Switch, Word, Words};

const fn opt(name: &'static str, short: char, variable: &'static str, takes: Takes, support: Support) -> Opt {
    Opt { name, short: if short == ' ' { None } else { Some(short) }, variable, takes, support }
}

const ATTACH: Support = Refused("attaching to a running process is not supported");
const THREAD_TRACE: Support = Refused("thread trace is not supported");
const PC_SAMPLING: Support = Refused("PC sampling is not supported");
const STREAMING: Support = Refused("streaming counters (SPM) are not supported");
const LIBRARY: Support = Refused("that library's calls cannot be traced");
const DRIVER: Support = Refused("the driver's events cannot be traced");
const REPLAY: Support = Refused("kernels cannot be replayed; each pass runs the whole program");
const NOT_TRACED: Support = Ignored("that is not traced");
const ALL_RANKS: Support = Ignored("every rank is profiled");
const ANY: Takes = Word("VALUE");

/// A name that ends in `-` stands for all that start with it.
#[rustfmt::skip]
pub static OPTIONS: &[Opt] = &[
    opt("output-directory", 'd', "OUTPUT_PATH", Word("DIR"), Full("Where files go [default: %cwd%]")),
    opt("output-file", 'o', "OUTPUT_FILE_NAME", Word("PREFIX"), Full("The start of each file's path [default: %hostname%/%pid%]")),
    opt("output-format", 'f', "OUTPUT_FORMAT", Words("FORMAT"), Full("csv, json, pftrace, rocpd [default: rocpd]")),
    opt("runtime-trace", 'r', "", Switch, Full("HIP runtime and RCCL calls, markers, kernels, copies and allocations")),
    opt("sys-trace", 's', "", Switch, Full("--runtime-trace, --hip-trace and --hsa-trace")),
    opt("kernel-trace", ' ', "KERNEL_TRACE", Switch, Full("Kernel dispatches")),
    opt("memory-copy-trace", ' ', "MEMORY_COPY_TRACE", Switch, Full("HSA's copies")),
    opt("memory-allocation-trace", ' ', "MEMORY_ALLOCATION_TRACE", Switch, Full("HSA's allocations")),
    opt("marker-trace", ' ', "MARKER_API_TRACE", Switch, Full("ROCTx marks and ranges")),
    opt("kokkos-trace", ' ', "", Switch, Full("Kokkos's constructs and regions, as ranges that rename kernels")),
    opt("rccl-trace", ' ', "RCCL_API_TRACE", Switch, Full("RCCL's calls")),
    opt("ompt-trace", ' ', "OMPT_TRACE", Parts, Full("OpenMP's target regions and transfers")),
    opt("hip-trace", ' ', "", Switch, Full("All HIP calls")),
    opt("hip-runtime-trace", ' ', "HIP_RUNTIME_API_TRACE", Switch, Full("The hip* calls")),
    opt("hip-compiler-trace", ' ', "HIP_COMPILER_API_TRACE", Switch, Full("The __hip* calls around each launch")),
    opt("hsa-trace", ' ', "", Switch, Full("All HSA calls")),
    opt("hsa-core-trace", ' ', "HSA_CORE_API_TRACE", Switch, Full("HSA's core calls")),
    opt("hsa-amd-trace", ' ', "HSA_AMD_EXT_API_TRACE", Switch, Full("The hsa_amd_* calls")),
    opt("hsa-image-trace", ' ', "HSA_IMAGE_EXT_API_TRACE", Switch, Full("HSA's image and sampler calls")),
    opt("pmc", ' ', "COUNTERS", Words("COUNTER"), Full("Counters for one pass; repeat for more passes")),
    opt("list-avail", 'L', "LIST_AVAIL", Switch, Full("List each GPU's counters; a program is then optional")),
    opt("extra-counters", 'E', "EXTRA_COUNTERS_CONTENTS", Word("FILE"), Full("More counter definitions, in AMD's YAML")),
    opt("pmc-groups", ' ', "COUNTER_GROUPS", Words("COUNTERS"), Needless),
    opt("pmc-group-interval", ' ', "COUNTER_GROUPS_INTERVAL", ANY, Needless),
    opt("kernel-include-regex", ' ', "KERNEL_FILTER_INCLUDE_REGEX", Word("REGEX"), Full("Count only kernels whose name matches")),
    opt("kernel-exclude-regex", ' ', "KERNEL_FILTER_EXCLUDE_REGEX", Word("REGEX"), Full("Count no kernel whose name matches")),
    opt("kernel-iteration-range", ' ', "KERNEL_FILTER_RANGE", Words("RANGE"), Full("Count only these launches of each kernel, from 1: 1 3 8-12")),
    opt("collection-period", 'P', "COLLECTION_PERIOD", Words("DELAY:LENGTH:REPEATS"), Full("Wait, collect and repeat; 0 repeats is for ever")),
    opt("collection-period-unit", ' ', "", Word("UNIT"), Full("hour, min, sec, msec, usec or nsec [default: sec]")),
    opt("selected-regions", ' ', "SELECTED_REGIONS", Switch, Full("Collect nothing until roctxProfilerResume")),
    opt("mangled-kernels", 'M', "DEMANGLE_KERNELS", Switch, Full("Show kernels' symbols")),
    opt("truncate-kernels", 'T', "TRUNCATE_KERNELS", Switch, Full("Show kernel names without scope, template arguments and parameters")),
    opt("kernel-rename", ' ', "KERNEL_RENAME", Switch, Full("Name each kernel after the ROCTx range around its launch")),
    opt("stats", ' ', "STATS", Switch, Full("Also write statistics, with csv")),
    opt("summary", 'S', "STATS_SUMMARY", Switch, Full("Print a table of everything traced")),
    opt("summary-per-domain", 'D', "STATS_SUMMARY_PER_DOMAIN", Switch, Full("Print a table for each domain")),
    opt("summary-groups", ' ', "STATS_SUMMARY_GROUPS", Words("REGEX"), Full("Print a table of the domains that each matches")),
    opt("summary-output-file", ' ', "STATS_SUMMARY_OUTPUT", Word("NAME"), Full("stdout, stderr, or the NAME of <prefix>_NAME.txt [default: stdout]")),
    opt("summary-units", 'u', "STATS_SUMMARY_UNITS", Word("UNIT"), Full("sec, msec, usec or nsec [default: nsec]")),
    opt("agent-index", 'A', "AGENT_INDEX", Word("KIND"), Full("absolute, relative or type-relative [default: relative]")),
    opt("group-by-queue", ' ', "GROUP_BY_QUEUE", Switch, Full("Give Perfetto a track per queue, not per stream")),
    opt("minimum-output-data", ' ', "MINIMUM_OUTPUT_BYTES", Word("KB"), Full("A process that records less leaves no files")),
    opt("preload", ' ', "PRELOAD", Words("LIBRARY"), Full("Put these first in LD_PRELOAD")),
    opt("log-level", ' ', "LOG_LEVEL", Word("LEVEL"), Full("fatal and error print only warnings and errors; also warning, info, trace, env, config")),

    opt("perfetto-backend", ' ', "PERFETTO_BACKEND", ANY, Needless),
    opt("perfetto-buffer-size", ' ', "PERFETTO_BUFFER_SIZE_KB", ANY, Needless),
    opt("perfetto-buffer-fill-policy", ' ', "PERFETTO_BUFFER_FILL_POLICY", ANY, Needless),
    opt("perfetto-shmem-size-hint", ' ', "PERFETTO_SHMEM_SIZE_HINT_KB", ANY, Needless),
    opt("disable-signal-handlers", ' ', "", Switch, Needless),
    opt("process-sync", ' ', "", Switch, Needless),
    opt("rocm-root", ' ', "", ANY, Needless),
    opt("sdk-version", ' ', "", ANY, Needless),
    opt("sdk-soversion", ' ', "", ANY, Needless),
    opt("readlink", ' ', "", Switch, Needless),
    opt("realpath", ' ', "", Switch, Needless),
    opt("suppress-marker-preload", ' ', "", Switch, Needless),

    opt("hsa-finalizer-trace", ' ', "HSA_FINALIZER_EXT_API_TRACE", Switch, NOT_TRACED),
    opt("scratch-memory-trace", ' ', "SCRATCH_MEMORY_TRACE", Switch, NOT_TRACED),
    opt("hip-graph-trace", ' ', "", Switch, Ignored("use `rocprof-rs --graph-trace`")),
    opt("hip-event-trace", ' ', "", Switch, NOT_TRACED),
    opt("selected-regions-ref-count", ' ', "SELECTED_REGIONS_REF_COUNT", Switch, Ignored("pauses and resumptions do not nest")),
    opt("output-config", ' ', "OUTPUT_CONFIG_FILE", Switch, Ignored("the json format holds the configuration")),
    opt("profile-mpi-ranks", ' ', "MPI_RANKS", ANY, ALL_RANKS),
    opt("mpi-world-rank-variable", ' ', "MPI_RANK_VAR", ANY, ALL_RANKS),
    opt("mpi-world-size-variable", ' ', "MPI_SIZE_VAR", ANY, ALL_RANKS),
    opt("doctor", ' ', "", Switch, Ignored("use `rocprof-rs doctor`")),
    opt("echo", ' ', "", Switch, Ignored("the program runs")),
    opt("replay-mode", ' ', "", ANY, Needless),

    opt("pid", 'p', "ATTACH_PID", ANY, ATTACH),
    opt("attach", ' ', "", ANY, ATTACH),
    opt("attach-", ' ', "ATTACH_", ANY, ATTACH),
    opt("att", ' ', "", Switch, THREAD_TRACE),
    opt("advanced-thread-trace", ' ', "ADVANCED_THREAD_TRACE", Switch, THREAD_TRACE),
    opt("att-", ' ', "ATT_", Switch, THREAD_TRACE),
    opt("pc-sampling-", ' ', "PC_SAMPLING_", Switch, PC_SAMPLING),
    opt("spm", ' ', "", Switch, STREAMING),
    opt("spm-", ' ', "", Switch, STREAMING),
    opt("rocdecode-trace", ' ', "ROCDECODE_API_TRACE", Switch, LIBRARY),
    opt("rocjpeg-trace", ' ', "ROCJPEG_API_TRACE", Switch, LIBRARY),
    opt("rocshmem-trace", ' ', "", Switch, LIBRARY),
    opt("hipfile-trace", ' ', "HIPFILE_API_TRACE", Switch, LIBRARY),
    opt("kfd-", ' ', "", Switch, DRIVER),
    opt("kernel-replay-beta-enabled", ' ', "", Switch, REPLAY),
    opt("benchmark-mode", ' ', "BENCHMARK_MODE", ANY, Refused("AMD's internal benchmarks are not supported")),
];

impl Opt {
    /// The option with this long flag, without its dashes.
    pub fn named(name: &str) -> Option<&'static Self> {
        OPTIONS.iter().find(|it| it.name == name || it.is_family() && name.starts_with(it.name))
    }

    /// Whether it stands for several options.
    pub fn is_family(&self) -> bool {
        self.name.ends_with('-')
    }
}
