//! The options that one source gives.

use std::collections::BTreeMap;

use super::options::{Opt, Support, Takes};
use super::values::parse_switch;
use crate::Error;

#[derive(Clone, Debug, Default)]
pub struct Job {
    values: BTreeMap<&'static str, Given>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
struct Given {
    /// What messages call it: the flag, the variable, or the key with its file.
    place: String,
    words: Vec<String>,
}

impl Job {
    /// Fails for what we refuse. A switch without a word is on.
    pub fn set(&mut self, option: &'static Opt, place: &str, mut words: Vec<String>) -> Result<(), Error> {
        let is_off = matches!(&words[..], [word] if parse_switch(word) == Ok(false));
        match (option.support, option.takes, &words[..]) {
            (Support::Refused(_), ..) | (Support::Ignored(_), Takes::Switch, _) if is_off => {}
            (Support::Refused(why), ..) => return Err(Error(why.into()).at(place)),
            (Support::Ignored(why), ..) => self.warnings.push(format!("{place} is ignored: {why}")),
            (_, Takes::Switch, []) => words = vec![true.to_string()],
            (_, Takes::Switch, [word]) => words = vec![parse_switch(word).map_err(|e| e.at(place))?.to_string()],
            (_, Takes::Words(_) | Takes::Parts, _) | (_, Takes::Word(_), [_]) => {}
            _ => return Err(Error("takes one value".into()).at(place)),
        }
        self.values.insert(option.name, Given { place: place.to_owned(), words });
        Ok(())
    }

    /// This job of an input file, with the command line's `flags`, which must not contradict it.
    pub fn with_flags(&self, flags: &Self) -> Result<Self, Error> {
        let mut job = self.clone();
        for (name, flag) in &flags.values {
            if let Some(key) = job.values.insert(name, flag.clone()).filter(|key| key.words != flag.words) {
                return Err(Error(format!("{} and {} have different values", flag.place, key.place)));
            }
        }
        Ok(job)
    }

    /// Takes from `weaker` what this job does not say.
    pub(super) fn fill_from(&mut self, weaker: &Self) {
        self.values = weaker.values.clone().into_iter().chain(std::mem::take(&mut self.values)).collect();
    }

    pub fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    pub fn switch(&self, name: &str) -> Option<bool> {
        self.word(name).map(|word| word == "true")
    }

    pub fn word(&self, name: &str) -> Option<&str> {
        self.words(name).first().map(String::as_str)
    }

    pub fn words(&self, name: &str) -> &[String] {
        self.values.get(name).map_or(&[], |given| &given.words)
    }

    /// Where the user gave the option.
    pub fn place(&self, name: &str) -> &str {
        self.values.get(name).map_or("", |given| &given.place)
    }

    /// What `parse` makes of each word. An error says where the word is from.
    pub(super) fn each<T>(&self, name: &str, parse: impl Fn(&str) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        self.words(name).iter().map(|word| parse(word).map_err(|error| error.at(self.place(name)))).collect()
    }

    pub(super) fn one<T>(&self, name: &str, parse: impl Fn(&str) -> Result<T, Error>) -> Result<Option<T>, Error> {
        Ok(self.each(name, parse)?.pop())
    }
}
