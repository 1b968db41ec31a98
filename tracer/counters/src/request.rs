//! One word of a `pmc:` line.

use crate::error::Error;

#[derive(Debug, PartialEq)]
pub(crate) struct Request<'a> {
    /// The word without its `:device=N`.
    pub column: &'a str,
    pub target: Target<'a>,
    /// The only GPU on which to collect it.
    pub device: Option<u32>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Target<'a> {
    /// `NAME` or `NAME[instance]`.
    Named { name: &'a str, instance: Option<u32> },
    /// `BLOCK:event` or `BLOCK[instance]:event`.
    Raw { block: &'a str, instance: Option<u32>, event: u32 },
}

impl<'a> Request<'a> {
    pub fn parse(word: &'a str) -> Result<Self, Error> {
        Self::try_parse(word).ok_or_else(|| Error::Malformed(word.to_owned()))
    }

    fn try_parse(word: &'a str) -> Option<Self> {
        let (column, device) = match word.split_once(":device=") {
            Some((column, device)) => (column, Some(device.parse().ok()?)),
            None => (word, None),
        };
        let target = match column.split_once(':') {
            Some((block, event)) => {
                let (block, instance) = indexed(block)?;
                Target::Raw { block, instance, event: event.parse().ok()? }
            }
            None => indexed(column).map(|(name, instance)| Target::Named { name, instance })?,
        };
        Some(Self { column, target, device })
    }
}

pub(crate) fn indexed(text: &str) -> Option<(&str, Option<u32>)> {
    let (name, instance) = match text.split_once('[') {
        Some((name, rest)) => (name, Some(rest.strip_suffix(']')?.parse().ok()?)),
        None => (text, None),
    };
    is_name(name).then_some((name, instance))
}

pub(crate) fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit()) && text.chars().all(is_name_char)
}

pub(crate) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
