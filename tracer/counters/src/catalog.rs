//! What each name means on one architecture.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::definition::Definition;
use crate::error::Error;
use crate::layout::Constant;
use crate::request::{Request, Target};
use crate::{table, xml};

/// The built-in table, with the user's metrics file over it.
#[derive(Debug, Default)]
pub struct Definitions {
    file: xml::Sections,
}

impl Definitions {
    pub fn load(metrics_file: Option<&Path>) -> Result<Self, Error> {
        Ok(Self { file: metrics_file.map(xml::read).transpose()?.unwrap_or_default() })
    }

    pub fn catalog(&self, architecture: &str) -> Result<Catalog, Error> {
        let built_in = table::definitions(architecture).into_iter().map(|(name, meaning)| (name.to_owned(), meaning));
        let names: BTreeMap<_, _> = built_in.chain(self.file.definitions(architecture)?).collect();
        if names.is_empty() {
            return Err(Error::UnsupportedGpu(architecture.to_owned()));
        }
        Ok(Catalog { architecture: architecture.to_owned(), names })
    }

    /// Every name that some GPU has: all that can be checked on a machine without one.
    pub fn catalog_of_any_gpu(&self) -> Catalog {
        let built_in = table::ARCHITECTURES.into_iter().flat_map(table::definitions);
        let names = built_in.map(|(name, meaning)| (name.to_owned(), meaning)).chain(self.file.all()).collect();
        Catalog { architecture: "any GPU".into(), names }
    }
}

#[derive(Debug)]
pub struct Catalog {
    architecture: String,
    names: BTreeMap<String, Definition>,
}

impl Catalog {
    /// In bytewise order of name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Definition)> {
        self.names.iter().map(|(name, definition)| (name.as_str(), definition))
    }

    /// Checks the spelling of one word of a `pmc:` line.
    pub fn check_name(&self, word: &str) -> Result<(), Error> {
        match Request::parse(word)?.target {
            Target::Named { name, .. } if Constant::named(name).is_none() => self.get(name).map(drop),
            _ => Ok(()),
        }
    }

    pub(crate) fn get(&self, name: &str) -> Result<&Definition, Error> {
        self.names.get(name).ok_or_else(|| Error::Unknown {
            name: name.to_owned(),
            gpu: self.architecture.clone(),
            nearest: self.nearest(name),
        })
    }

    fn nearest(&self, name: &str) -> Vec<String> {
        const SHOWN: usize = 3;
        const LONGEST_COMPARED: usize = 128;
        let wanted: String = name.to_uppercase().chars().take(LONGEST_COMPARED).collect();
        let tolerance = (wanted.len() / 3).max(2);
        let ranked: BTreeSet<(usize, &str)> = (self.names.keys().map(String::as_str))
            .chain(["KERNEL_DURATION"])
            .filter(|known| known.len() <= LONGEST_COMPARED)
            .filter_map(|known| {
                let upper = known.to_uppercase();
                let distance = strsim::osa_distance(&wanted, &upper);
                (distance <= tolerance || upper.contains(&wanted)).then_some((distance, known))
            })
            .collect();
        ranked.into_iter().take(SHOWN).map(|(_, known)| known.to_owned()).collect()
    }
}
