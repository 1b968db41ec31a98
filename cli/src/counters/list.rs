//! Lists each GPU's counters. `--list-counters` has rocprofv2's format, which Omniperf parses.

use std::io::{self, BufWriter, Write};

use anyhow::{Result, bail};
use rocprof_aqlprofile::Survey;
use rocprof_counters::{Catalog, Definitions, Gpu, Meaning};
use rocprof_nvidia::{Listed, Survey as Nvidia};
use rocprof_settings::Settings;
use rocprof_text::terminal::escape;

use super::survey::{survey, survey_nvidia};
use crate::launch::Preloads;
use crate::status::{self, Status};

/// rocprofv2 exits with 1 after a good list, and Omniperf takes 0 for a failure.
const LISTED: Status = Status::Code(1);

type WriteGpu = fn(&mut dyn Write, &Catalog, &Gpu) -> io::Result<()>;

pub fn list(settings: &Settings, preloads: &Preloads) -> Result<Status> {
    list_with(write_gpu, settings, preloads).map(|()| LISTED)
}

pub fn list_avail(settings: &Settings, preloads: &Preloads) -> Result<()> {
    list_with(super::avail::write_gpu, settings, preloads)
}

fn list_with(write: WriteGpu, settings: &Settings, preloads: &Preloads) -> Result<()> {
    let definitions = Definitions::load(settings.metrics_path.as_deref())?.with_extra(settings.extra_counters())?;
    let gpus = match survey(preloads)? {
        Survey::Gpus { gpus, .. } => gpus,
        Survey::NoGpu(why) => match survey_nvidia(preloads, &[], &[])? {
            Nvidia::NoGpu => bail!("{why}; --simulate=mi210 or --simulate=mi300x lists that model's counters"),
            Nvidia::NoCupti(why) | Nvidia::Refused(why) => bail!(why),
            Nvidia::Gpus(metrics) => match write_nvidia(&mut BufWriter::new(io::stdout().lock()), &metrics) {
                Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.into()),
                _ => return Ok(()),
            },
        },
        Survey::NoAqlprofile(why, _) => bail!(why),
    };
    for gpu in gpus {
        let listed = gpu.and_then(|gpu| {
            let catalog = definitions.catalog(&gpu.architecture).map_err(|error| error.to_string())?;
            let mut out = BufWriter::new(io::stdout().lock());
            Ok(write(&mut out, &catalog, &gpu).and_then(|()| out.flush()))
        });
        match listed {
            Err(why) => status::warn(why),
            Ok(Err(error)) if error.kind() == io::ErrorKind::BrokenPipe => break,
            Ok(written) => written?,
        }
    }
    Ok(())
}

fn write_gpu(out: &mut dyn Write, catalog: &Catalog, gpu: &Gpu) -> io::Result<()> {
    let heading = |name: &str, text: &str| format!("\n  {}:{} : {name} : {text}", gpu.architecture, gpu.ordinal);
    for (name, definition) in catalog.iter() {
        let description = definition.description.as_deref().map(escape);
        match &definition.meaning {
            Meaning::Hardware { block: block_name, event } => {
                let Some(block) = gpu.blocks.get(block_name) else { continue };
                let text = description.unwrap_or_else(|| format!("Event {event} of block {block_name}"));
                let instances =
                    if block.instances > 1 { format!("[0-{}]", block.instances - 1) } else { String::new() };
                writeln!(out, "{}\n{instances} : {text}", heading(name, &text))?;
                writeln!(out, "      block {block_name} can only handle {} counters at a time", block.registers)?;
            }
            Meaning::Derived { formula, .. } if name != DURATION => {
                let text = description.as_deref().unwrap_or("Derived metric");
                writeln!(out, "{}\n      {name} = {}", heading(name, text), escape(formula))?;
            }
            _ => {}
        }
    }
    let text = "Nanoseconds from the kernel's start to its end";
    writeln!(out, "{}\n      {DURATION} = End_Timestamp-Start_Timestamp", heading(DURATION, text))
}

fn write_nvidia(out: &mut impl Write, metrics: &[Listed]) -> io::Result<()> {
    for Listed { gpu, name, description, usage } in metrics {
        writeln!(out, "\n  {gpu} : {name} : {}\n      {usage}", escape(description))?;
    }
    out.flush()
}

/// Every GPU has it, whatever the definitions say.
const DURATION: &str = "KERNEL_DURATION";
