//! What profiling costs the host, against no profiler and the least possible one: `scripts/benchmark`.
//!
//! Arguments choose among the parts that `main` lists; without any, all run.

mod measure;

use std::path::PathBuf;
use std::process::Command;

use measure::{Cost, Footprint, median};
use rocprof_tests::{Program, Release, Sandbox, built, hip};

const PAIRS: usize = 11;
const STREAM: &str = "stream 40000";
const SYNC: &str = "sync 5000";
const GRAPH: &str = "graph 4000 10";

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    None,
    Floor,
    Ours(&'static str),
    /// Our kernel trace in CSV, under the name `rocprofv3`.
    AsRocprofv3,
    /// One of AMD's profilers, and the flags with which it writes a kernel trace as CSV.
    Peer(&'static str, &'static str),
}

const TRACING: Tool = Tool::Ours("--kernel-trace");
const FILTERED: Tool = Tool::Ours("--kernel-include-regex nothing");
const PEERS: [Tool; 2] =
    [Tool::Peer("rocprofv2", "--kernel-trace -d out"), Tool::Peer("rocprofv3", "--kernel-trace -f csv -d out --")];

impl Tool {
    fn name(self) -> String {
        match self {
            Self::None => "unprofiled".into(),
            Self::Floor => "least tracer".into(),
            Self::Ours(flags) => format!("rocprof-rs {flags}"),
            Self::AsRocprofv3 => "rocprof-rs as rocprofv3 --kernel-trace".into(),
            Self::Peer(name, _) => name.into(),
        }
    }

    fn command(self, sandbox: &Sandbox, program: &str, arguments: &str) -> Command {
        let mut command = match self {
            Self::None | Self::Floor => sandbox.unprofiled("env"),
            Self::Ours(flags) => sandbox.profiler(&format!("-d out -o run {flags} env")),
            Self::AsRocprofv3 => {
                let mut command = sandbox.rocprofv3("--kernel-trace -f csv -d out -o run");
                command.arg("env");
                command
            }
            Self::Peer(name, flags) => {
                let mut command = sandbox.command(name);
                command.env("LD_PRELOAD", built("librocprof_sim.so")).args(flags.split(' '));
                command
            }
        };
        if self == Self::Floor {
            command.env("HSA_TOOLS_LIB", hsa_tool("floor"));
        }
        command.env_remove("ROCPROF_SIM_LOG").env("ROCPROF_SIM_EXECUTE", "0");
        command.arg(hip(program)).args(arguments.split(' '));
        command
    }

    fn is_installed(self) -> bool {
        let Self::Peer(name, _) = self else { return true };
        Release::current().command("which").arg(name).output().is_ok_and(|found| found.status.success())
    }
}

fn hsa_tool(name: &str) -> PathBuf {
    let include = format!("-I{}", Release::current().root().join("include/hsa").display());
    let program = Program::new(&format!("tests/programs/{name}.cpp"));
    program.compile([&*include, "-I/usr/include/hsa"]).link(["-shared"]).build()
}

/// The costs of two tools. They run back to back, and take turns to go first, so that both meet the same machine.
fn pairs(tools: [Tool; 2], workload: &str) -> Vec<[Cost; 2]> {
    let cost = |index: usize| Cost::of(tools[index].command(&Sandbox::new(), "launches", workload));
    let pair = |round: usize| {
        let mut costs = [round % 2, 1 - round % 2].map(cost);
        costs.rotate_left(round % 2);
        costs
    };
    (0..PAIRS).map(pair).collect()
}

fn print_comparisons(comparisons: impl IntoIterator<Item = (&'static str, [Tool; 2])>) {
    println!("| Workload | Tool | Against | Ratio | ns per kernel | CPU, ms | Until the files close, ms |");
    println!("|---|---|---|---|---|---|---|");
    for (workload, tools) in comparisons.into_iter().filter(|(_, [tool, _])| tool.is_installed()) {
        let costs = pairs(tools, workload);
        let both = |figure: fn(&Cost) -> f64| {
            let [own, base] = [0, 1].map(|index| median(costs.iter().map(|pair| figure(&pair[index]))));
            format!("{own:.0} / {base:.0}")
        };
        println!(
            "| `{workload}` | {} | {} | {:.2} | {} | {} | {} |",
            tools[0].name(),
            tools[1].name(),
            median(costs.iter().map(|[own, base]| own.printed / base.printed)),
            both(|cost| cost.printed),
            both(|cost| cost.cpu_ms),
            both(|cost| cost.wall_ms),
        );
    }
}

fn launches() {
    let tracers = [[TRACING, Tool::Floor], [TRACING, Tool::None], [PEERS[0], Tool::Floor], [PEERS[1], Tool::Floor]];
    let traced = [STREAM, SYNC, GRAPH].into_iter().flat_map(|workload| tracers.map(|tools| (workload, tools)));
    // The last shows the noise.
    let untraced = [FILTERED, Tool::Ours("--start-paused"), Tool::None];
    print_comparisons(traced.chain(untraced.map(|tool| (STREAM, [tool, Tool::None]))));
}

fn rocprofv3() {
    print_comparisons([STREAM, SYNC, GRAPH].map(|workload| (workload, [Tool::AsRocprofv3, TRACING])));
}

fn tracing() {
    let modes = [
        (STREAM, "--hip-api"),
        // With this flag the outputs never wait, as in a long run.
        (STREAM, "--hip-api --flush-interval 50"),
        (STREAM, "--hip-trace"),
        (STREAM, "--sys-trace"),
        (STREAM, "--explain"),
        (GRAPH, "--graph-timing whole"),
        (GRAPH, "--graph-trace"),
    ];
    let modes = modes.map(|(workload, flags)| (workload, [Tool::Ours(flags), Tool::None]));
    print_comparisons(modes.into_iter().chain([(GRAPH, [Tool::Ours("--graph-trace"), TRACING])]));
}

fn sampling() {
    print_comparisons([STREAM, GRAPH].map(|workload| (workload, [Tool::Ours("--sample 100"), FILTERED])));
}

/// `launches` runs three kernels in each round.
fn capture_size() {
    for flags in ["--plugin capture", "--explain"] {
        let sandbox = Sandbox::new();
        Cost::of(Tool::Ours(flags).command(&sandbox, "launches", STREAM));
        let bytes = std::fs::metadata(sandbox.path(sandbox.file_ending_in("out", ".rpcap"))).unwrap().len();
        println!("A capture of `{STREAM}` under {flags} takes {:.1} bytes a kernel.", bytes as f64 / 120_000.0);
    }
}

/// `launches` prints its line right after its last timed kernel, which divides a run into start and drain.
fn start_and_drain() {
    let added = |workload, figure: fn(&Cost) -> f64| {
        median(pairs([TRACING, Tool::None], workload).iter().map(|[ours, none]| figure(ours) - figure(none)))
    };
    println!("Start-up adds {:.0} ms.", added("stream 1", |cost| cost.until_printed_ms));
    println!("The final drain adds {:.0} ms.", added(GRAPH, |cost| cost.wall_ms - cost.until_printed_ms));
}

fn idle() {
    for tool in [Tool::None, TRACING] {
        let share = measure::idle_share(tool.command(&Sandbox::new(), "guest", "idle 6"));
        println!("Idle, {}: {:.2}% of a core.", tool.name(), 100.0 * share);
    }
}

fn memory() {
    println!("| Workload | Kernels | Program, MB | Collector, MB | Signals | Descriptors |\n|---|---|---|---|---|---|");
    for (name, mode, executes) in [("One stream", "ticks", "0"), ("Behind one long kernel", "long-kernel", "1")] {
        for kernels in [100_000, 10_000_000] {
            let sandbox = Sandbox::new();
            let mut command = TRACING.command(&sandbox, "guest", &format!("{mode} {kernels}"));
            command.env("ROCPROF_SIM_EXECUTE", executes).env("HSA_TOOLS_LIB", hsa_tool("signal_census"));
            let ([program, collector], signals) = Footprint::peaks(command, ["guest", "trace-collector"]);
            println!(
                "| {name} | {kernels} | {:.0} | {:.0} | {} | {} and {} |",
                program.megabytes,
                collector.megabytes,
                signals.trim(),
                program.descriptors,
                collector.descriptors
            );
        }
    }
}

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    println!("ROCm {}, on the simulated GPU: the host's cost only.", Release::current().name());
    let parts: [(&str, fn()); 8] = [
        ("launches", launches),
        ("rocprofv3", rocprofv3),
        ("tracing", tracing),
        ("sampling", sampling),
        ("capture", capture_size),
        ("start", start_and_drain),
        ("idle", idle),
        ("memory", memory),
    ];
    for (_, run) in parts.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|chosen| chosen == name)) {
        println!();
        run();
    }
}
