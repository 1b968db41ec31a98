//! What profiling costs the host, against no profiler and the least possible one: `scripts/benchmark`.
//!
//! Arguments choose among `launches`, `start`, `idle` and `memory`; without any, all run.

mod measure;

use std::process::Command;

use measure::{Cost, Footprint, median};
use rocprof_tests::{Program, Release, Sandbox, built, hip};

/// Tools take turns, so that each round compares them under the same conditions.
const ROUNDS: usize = 11;

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    None,
    Floor,
    Ours(&'static str),
    /// One of AMD's profilers, and the flags with which it writes a kernel trace as CSV.
    Peer(&'static str, &'static str),
}

const TRACING: Tool = Tool::Ours("--kernel-trace");
const PEERS: [Tool; 2] =
    [Tool::Peer("rocprofv2", "--kernel-trace -d out"), Tool::Peer("rocprofv3", "--kernel-trace -f csv -d out --")];

impl Tool {
    fn name(self) -> String {
        match self {
            Self::None => "unprofiled".into(),
            Self::Floor => "least tracer".into(),
            Self::Ours(flags) => format!("rocprof-rs {flags}"),
            Self::Peer(name, _) => name.into(),
        }
    }

    fn command(self, sandbox: &Sandbox, program: &str, arguments: &str) -> Command {
        let mut command = match self {
            Self::None | Self::Floor => sandbox.unprofiled("env"),
            Self::Ours(flags) => sandbox.profiler(&format!("-d out -o run {flags} env")),
            Self::Peer(name, flags) => {
                let mut command = sandbox.command(name);
                command.env("LD_PRELOAD", built("librocprof_sim.so")).args(flags.split(' '));
                command
            }
        };
        if self == Self::Floor {
            let include = Release::current().root().join("include/hsa");
            let floor = Program::new("tests/programs/floor.cpp").compile([format!("-I{}", include.display())]);
            command.env("HSA_TOOLS_LIB", floor.compile(["-I/usr/include/hsa"]).link(["-shared"]).build());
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

/// Each tool's cost in each round.
fn compare(tools: &[Tool], program: &str, arguments: &str) -> Vec<Vec<Cost>> {
    let mut costs = vec![Vec::new(); tools.len()];
    for _ in 0..ROUNDS {
        for (tool, costs) in tools.iter().zip(&mut costs) {
            let sandbox = Sandbox::new();
            costs.push(Cost::of(tool.command(&sandbox, program, arguments)));
        }
    }
    costs
}

fn launches() {
    println!("| Workload | Tool | ns per kernel | × unprofiled | × least tracer | CPU, ms | Until files close, ms |");
    println!("|---|---|---|---|---|---|---|");
    for workload in ["stream 40000", "sync 5000", "graph 4000 10"] {
        let mut tools = vec![Tool::None, Tool::Floor, TRACING];
        if workload.starts_with("stream") {
            tools.extend([Tool::Ours("--kernel-include-regex nothing"), Tool::Ours("--selected-regions")]);
        }
        tools.extend(PEERS.into_iter().filter(|peer| peer.is_installed()));
        let costs = compare(&tools, "launches", workload);
        for (tool, own) in tools.iter().zip(&costs) {
            let ratio = |base: &[Cost]| median(own.iter().zip(base).map(|(own, base)| own.printed / base.printed));
            let typical = |figure: fn(&Cost) -> f64| median(own.iter().map(figure));
            println!(
                "| `{workload}` | {} | {:.0} | {:.2} | {:.2} | {:.0} | {:.0} |",
                tool.name(),
                typical(|cost| cost.printed),
                ratio(&costs[0]),
                ratio(&costs[1]),
                typical(|cost| cost.cpu_ms),
                typical(|cost| cost.wall_ms),
            );
        }
    }
}

/// `launches` prints its line right after its last timed kernel, which divides a run into start and drain.
fn start_and_drain() {
    let added = |workload, figure: fn(&Cost) -> f64| {
        let costs = compare(&[Tool::None, TRACING], "launches", workload);
        median(costs[1].iter().zip(&costs[0]).map(|(ours, none)| figure(ours) - figure(none)))
    };
    println!("Start-up adds {:.0} ms.", added("stream 1", |cost| cost.until_printed_ms));
    println!("The final drain adds {:.0} ms.", added("graph 4000 10", |cost| cost.wall_ms - cost.until_printed_ms));
}

fn idle() {
    for tool in [Tool::None, TRACING] {
        let share = measure::idle_share(tool.command(&Sandbox::new(), "guest", "idle 6"));
        println!("Idle, {}: {:.2}% of a core.", tool.name(), 100.0 * share);
    }
}

fn memory() {
    println!("| Workload | Kernels | Program, MB | Collector, MB | Descriptors |\n|---|---|---|---|---|");
    for (name, mode, executes) in [("One stream", "ticks", "0"), ("Behind one long kernel", "long-kernel", "1")] {
        for kernels in [100_000, 10_000_000] {
            let sandbox = Sandbox::new();
            let mut command = TRACING.command(&sandbox, "guest", &format!("{mode} {kernels}"));
            command.env("ROCPROF_SIM_EXECUTE", executes);
            let [collector, program] = Footprint::peaks(command);
            let descriptors = format!("{} and {}", program.descriptors, collector.descriptors);
            println!("| {name} | {kernels} | {:.0} | {:.0} | {descriptors} |", program.megabytes, collector.megabytes);
        }
    }
}

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    println!("ROCm {}, on the simulated GPU: the host's cost only.", Release::current().name());
    let parts: [(&str, fn()); 4] =
        [("launches", launches), ("start", start_and_drain), ("idle", idle), ("memory", memory)];
    for (_, run) in parts.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|chosen| chosen == name)) {
        println!();
        run();
    }
}
