//! What the formats that draw a timeline have in common.

mod flows;
mod lanes;

pub use flows::Flows;
pub use lanes::Lanes;
use rocprof_records::{Communicator, Submitted};
use rocprof_run::{GpuInfo, ProcessInfo, Run, Value};

/// What is known about a run when it starts, as names and values.
pub fn opening_facts(process: &ProcessInfo) -> Vec<(&'static str, String)> {
    let mut facts = vec![("host", process.host.clone()), ("command", process.command.join(" "))];
    facts.extend(process.rank.map(|rank| ("rank", rank.to_string())));
    facts.extend(process.simulated.clone().map(|model| ("simulated", model)));
    facts
}

/// What is known about a run when it ends.
pub fn closing_facts(run: &Run) -> Vec<(&'static str, String)> {
    let (process, completeness) = (&run.process, run.completeness);
    let runtimes: Vec<_> = process.runtimes.iter().map(|(_, description)| &**description).collect();
    let describe =
        |gpu: &GpuInfo| format!("GPU_ID {}: {} ({}, {})", gpu.record.id, gpu.product, gpu.architecture, gpu.identity);
    vec![
        ("complete", completeness.is_complete().to_string()),
        ("completeness", completeness.to_string()),
        ("runtimes", runtimes.join("; ")),
        ("gpus", process.gpus.iter().map(describe).collect::<Vec<_>>().join("; ")),
    ]
}

/// What a kernel says of the collectives that it carries out; nothing if there are none.
pub fn exchange_facts(run: &Run, kernel: &Submitted) -> Vec<(&'static str, Value<'static>)> {
    let Some(exchange) = run.exchange(kernel) else { return Vec::new() };
    let first = exchange.leading_call();
    let Communicator { id, rank, ranks } = first.communicator;
    let numbers =
        [("rank", rank.into()), ("nranks", ranks.into()), ("sequence", first.sequence), ("bytes", exchange.bytes())];
    let names = [("collective", Value::Text(exchange.name(&run.process).into())), ("communicator", Value::Address(id))];
    names.into_iter().chain(numbers.map(|(name, number)| (name, Value::Unsigned(number)))).collect()
}
