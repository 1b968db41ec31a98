//! What each name means on one architecture.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::definition::Definition;
use crate::error::Error;
use crate::layout::Constant;
use crate::request::{Request, Target};
use crate::{MAX_METRICS_BYTES, source, table, xml, yaml};

/// What a folder of definitions holds, by the older name and then the newer.
const FILES_OF_A_FOLDER: [&str; 2] = ["counter_defs.yaml", "config.yaml"];

/// The built-in table, with the user's definitions over it.
#[derive(Debug, Default)]
pub struct Definitions {
    xml: xml::Sections,
    yaml: yaml::Architectures,
}

impl Definitions {
    /// `path` is a YAML file, rocprofv3's folder with one, or else XML.
    pub fn load(path: Option<&Path>) -> Result<Self, Error> {
        let Some(mut path) = path.map(Path::to_owned) else { return Ok(Self::default()) };
        if path.is_dir() {
            let file = FILES_OF_A_FOLDER.into_iter().find(|file| path.join(file).exists());
            path.push(file.unwrap_or(FILES_OF_A_FOLDER[0]));
        }
        if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("yaml") || it.eq_ignore_ascii_case("yml")) {
            return Self::default().with_yaml(&Self::read_text(&path)?, &path.display().to_string());
        }
        Ok(Self { xml: xml::read(&path)?, ..Self::default() })
    }

    /// A file's text for [`Self::with_yaml`], however it was saved.
    pub fn read_text(path: &Path) -> Result<String, Error> {
        source::read(path, &mut { MAX_METRICS_BYTES })
    }

    /// Adds rocprofv3's extra counters: the file of `-E`, or the text of its variable.
    pub fn with_extra(self, extra: (Option<&Path>, Option<&str>)) -> Result<Self, Error> {
        match extra {
            (Some(file), _) => self.with_yaml(&Self::read_text(file)?, &file.display().to_string()),
            (None, Some(text)) => self.with_yaml(text, "ROCPROF_EXTRA_COUNTERS_CONTENTS"),
            (None, None) => Ok(self),
        }
    }

    /// Adds definitions that override all earlier ones. `origin` is what messages call the text.
    pub fn with_yaml(mut self, text: &str, origin: &str) -> Result<Self, Error> {
        for (architecture, names) in yaml::parse(text, origin)? {
            self.yaml.entry(architecture).or_default().extend(names);
        }
        Ok(self)
    }

    pub fn catalog(&self, architecture: &str) -> Result<Catalog, Error> {
        let built_in = table::definitions(architecture).into_iter().map(|(name, meaning)| (name.to_owned(), meaning));
        let yaml = self.yaml.get(architecture).cloned().unwrap_or_default();
        let names: BTreeMap<_, _> = built_in.chain(self.xml.definitions(architecture)?).chain(yaml).collect();
        if names.is_empty() {
            return Err(Error::UnsupportedGpu(architecture.to_owned()));
        }
        Ok(Catalog { architecture: architecture.to_owned(), names })
    }

    /// Every name that some GPU has: all that can be checked on a machine without one.
    pub fn catalog_of_any_gpu(&self) -> Catalog {
        let built_in = table::ARCHITECTURES.into_iter().flat_map(table::definitions);
        let own = self.xml.all().chain(self.yaml.values().flat_map(BTreeMap::clone));
        let names = built_in.map(|(name, meaning)| (name.to_owned(), meaning)).chain(own).collect();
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

    /// The words of a `pmc:` line but for unknown names, which rocprofv3 only warns of.
    pub fn known<'a>(&self, words: &'a [String], mut on_unknown: impl FnMut(&'a str, Error)) -> Vec<&'a str> {
        let is_known = |word: &&'a str| match self.check_name(word) {
            Err(error @ Error::Unknown { .. }) => (on_unknown(word, error), false).1,
            _ => true,
        };
        words.iter().map(String::as_str).filter(is_known).collect()
    }

    /// Checks the spelling of one word of a `pmc:` line.
    pub fn check_name(&self, word: &str) -> Result<(), Error> {
        let request = Request::parse(word)?;
        match request.target {
            _ if self.find(request.column).is_some() => Ok(()),
            Target::Named { name, .. } if Constant::named(name).is_none() => self.get(name).map(drop),
            _ => Ok(()),
        }
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Definition> {
        self.names.get(name)
    }

    pub(crate) fn get(&self, name: &str) -> Result<&Definition, Error> {
        self.find(name).ok_or_else(|| Error::Unknown {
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
