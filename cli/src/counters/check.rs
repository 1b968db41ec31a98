//! Checks counter names against the selected GPUs, and splits a line that does not fit in one run.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow, bail, ensure};
use rocprof_aqlprofile::Survey;
use rocprof_counters::{Catalog, Definitions, Error, Gpu, Pass, Split, split};
use rocprof_nvidia::Survey as Nvidia;
use rocprof_settings::{Filter, Settings};

use super::survey::{survey, survey_nvidia};
use crate::launch::Preloads;
use crate::status;

pub struct Checker<'a> {
    settings: &'a Settings,
    preloads: &'a Preloads,
    definitions: Definitions,
    /// Found when the first line with counters needs it.
    machine: Option<Machine>,
}

enum Machine {
    Selected(Vec<(Catalog, Gpu)>),
    /// One with NVIDIA's GPUs, or a login node, from which the program is started on others. With the reason, until
    /// the user has been told.
    WithoutAmdGpu(Catalog, Option<String>),
}

impl<'a> Checker<'a> {
    pub fn new(settings: &'a Settings, preloads: &'a Preloads) -> Result<Self> {
        Ok(Self {
            settings,
            preloads,
            definitions: Definitions::load(settings.metrics_path.as_deref())?.with_extra(settings.extra_counters())?,
            machine: None,
        })
    }

    /// Checks later lines against the definitions of `settings`, if those are others.
    pub fn adopt(&mut self, settings: &'a Settings) -> Result<()> {
        if settings.extra_counters() != self.settings.extra_counters() {
            *self = Self::new(settings, self.preloads)?;
        }
        Ok(())
    }

    /// How to divide the counters, if they need several runs.
    pub fn check(&mut self, counters: &[String], place: &str) -> Result<Option<Split>> {
        if counters.is_empty() {
            return Ok(None);
        }
        let machine = self.machine.take().map_or_else(|| self.look_at_machine(), Ok)?;
        let selected = match self.machine.insert(machine) {
            Machine::Selected(selected) => selected,
            Machine::WithoutAmdGpu(catalog, why) => {
                match survey_nvidia(self.preloads, &self.settings.filter.gpus, counters)? {
                    Nvidia::Gpus(_) => {}
                    Nvidia::Refused(why) => bail!("{place}: {why}"),
                    Nvidia::NoCupti(why) => status::warn(format_args!("{place} is checked only in the program: {why}")),
                    Nvidia::NoGpu => {
                        warn_of_no_gpu(why);
                        // Only CUPTI knows NVIDIA's names, which all have this between their unit and the rest.
                        let mut ours = counters.iter().filter(|name| !name.contains("__"));
                        ours.try_for_each(|name| catalog.check_name(name)).map_err(|why| anyhow!("{place}: {why}"))?;
                    }
                }
                return Ok(None);
            }
        };
        let gpus: Vec<_> = selected.iter().map(|(catalog, gpu)| (catalog, gpu)).collect();
        let is_mixed = gpus.iter().any(|(_, gpu)| gpu.architecture != gpus[0].1.architecture);
        let advice =
            if is_mixed { "\nThis machine has several kinds of GPU; a gpu: line selects among them." } else { "" };
        let split = split(counters, &gpus).map_err(|error| anyhow!("{place}: {error}{advice}"))?;
        if split.passes.len() > 1 && !self.settings.quiet {
            let limits: Vec<_> =
                split.overfull.iter().map(|(block, limit)| format!("block {block} holds {limit}")).collect();
            status::say(format_args!("{place} takes {} passes: {} counters", split.passes.len(), limits.join(" and ")));
        }
        Ok(Some(split).filter(|split| split.passes.len() > 1))
    }

    /// As rocprofv3 takes them: the counters that some GPU knows, which must fit in one run.
    pub fn known_in_one_pass(&mut self, counters: &[String], place: &str) -> Result<Vec<String>> {
        if counters.is_empty() {
            return Ok(Vec::new());
        }
        let machine = self.machine.take().map_or_else(|| self.look_at_machine(), Ok)?;
        let gpus: Vec<_> = match self.machine.insert(machine) {
            Machine::Selected(selected) => selected.iter().map(|(catalog, gpu)| (catalog, Some(gpu))).collect(),
            Machine::WithoutAmdGpu(catalog, why) => {
                warn_of_no_gpu(why);
                vec![(&*catalog, None)]
            }
        };
        let (mut known, mut warnings) = (BTreeSet::new(), BTreeMap::new());
        for (catalog, gpu) in gpus {
            let names = catalog.known(counters, |name, error| _ = warnings.entry(name).or_insert(error));
            gpu.map(|gpu| Pass::new(&names, catalog, gpu)).transpose().map_err(|error| match error {
                Error::Overfull { .. } => anyhow!("{place}: {error}; divide them among several --pmc, lines or jobs"),
                _ => anyhow!("{place}: {error}"),
            })?;
            known.extend(names);
        }
        let unknown = warnings.into_iter().filter(|(name, _)| !known.contains(name));
        unknown.for_each(|(_, error)| status::warn(format_args!("{place}: left out: {error}")));
        Ok(counters.iter().filter(|name| known.contains(name.as_str())).cloned().collect())
    }

    fn look_at_machine(&self) -> Result<Machine> {
        let gpus = match survey(self.preloads)? {
            Survey::Gpus { gpus, .. } => gpus,
            Survey::NoAqlprofile(why, _) => bail!(why),
            Survey::NoGpu(why) => return Ok(Machine::WithoutAmdGpu(self.definitions.catalog_of_any_gpu(), Some(why))),
        };
        let (filter, count) = (Filter::new(&self.settings.filter)?, gpus.len());
        let mut selected = Vec::new();
        for (gpu, _) in gpus.into_iter().zip(0..).filter(|(_, ordinal)| filter.selects_gpu(*ordinal)) {
            let with_catalog =
                |gpu: Gpu| Ok((self.definitions.catalog(&gpu.architecture).map_err(|e| e.to_string())?, gpu));
            let advice = if count > 1 { "; a gpu: line can leave this GPU out" } else { "" };
            selected.push(gpu.and_then(with_catalog).map_err(|why| anyhow!("{why}{advice}"))?);
        }
        ensure!(!selected.is_empty(), "gpu: selects no GPU; those here are numbered 0 to {}", count.saturating_sub(1));
        Ok(Machine::Selected(selected))
    }
}

fn warn_of_no_gpu(why: &mut Option<String>) {
    if let Some(why) = why.take() {
        status::warn(format_args!("{why}; counters need a GPU, so only their spelling is checked here"));
    }
}
