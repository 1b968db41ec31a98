//! The built-in definitions. They are plain text in the binary, so a run without counters never touches them.

use std::collections::HashMap;

use crate::definition::{Definition, Dialect, Meaning};
use crate::gpu::family;
use crate::request::is_name_char;

const HARDWARE: &str = include_str!("../table/hardware.txt");
const DERIVED: &str = include_str!("../table/derived.txt");
const DESCRIPTIONS: &str = include_str!("../table/descriptions.txt");

/// The event columns of `hardware.txt`, in order.
const FAMILIES: [&str; 7] = ["908", "90a", "942", "950", "10", "11", "12"];

/// One architecture of each family.
pub(crate) const ARCHITECTURES: [&str; 7] = ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1200"];

pub(crate) fn definitions(architecture: &str) -> Vec<(&'static str, Definition)> {
    let Some(column) = column(architecture) else { return Vec::new() };
    let descriptions = Descriptions::read();
    let hardware = rows(HARDWARE).filter_map(|(name, rest)| {
        let mut fields = rest.split_whitespace();
        let block = fields.next()?.to_owned();
        Some((name, Meaning::Hardware { block, event: fields.nth(column)?.parse().ok()? }))
    });
    let derived = rows(DERIVED).filter_map(|(name, rest)| {
        let (families, formula) = rest.split_once(' ')?;
        families.split(',').find(|family| *family == FAMILIES[column])?;
        Some((name, Meaning::Derived { formula: with_elapsed_cycles(formula.trim_start()), dialect: Dialect::Xml }))
    });
    hardware
        .chain(derived)
        .map(|(name, meaning)| {
            let description = descriptions.of(name);
            (name, Definition { meaning, description, place: "the built-in table".into() })
        })
        .collect()
}

/// GRBM counts clock cycles, and the XCCs run side by side. The time that passed is therefore the largest count and
/// never the sum, so that is what a GRBM counter means in a built-in formula, unless that asks for `sum()`.
fn with_elapsed_cycles(formula: &str) -> String {
    let mut pieces = formula.split("GRBM_");
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (event, rest) = piece.split_at(piece.find(|c| !is_name_char(c)).unwrap_or(piece.len()));
        let (open, close) = if result.ends_with("sum(") { ("", "") } else { ("reduce(", ",max)") };
        result += &format!("{open}GRBM_{event}{close}{rest}");
    }
    result
}

fn column(architecture: &str) -> Option<usize> {
    let architecture = if matches!(architecture, "gfx940" | "gfx941") { "gfx942" } else { architecture };
    let position = |name: &str| FAMILIES.iter().position(|family| Some(*family) == name.strip_prefix("gfx"));
    position(architecture).or_else(|| position(family(architecture)))
}

/// Each row's first word and the rest.
fn rows(table: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let rows = table.lines().filter(|line| !line.starts_with('#'));
    rows.filter_map(|line| line.split_once(' ')).map(|(name, rest)| (name, rest.trim_start()))
}

struct Descriptions {
    exact: HashMap<&'static str, &'static str>,
    /// What comes before and after a name's `*`, and the text.
    patterns: Vec<((&'static str, &'static str), &'static str)>,
}

impl Descriptions {
    fn read() -> Self {
        let patterns = rows(DESCRIPTIONS).filter_map(|(name, text)| Some((name.split_once('*')?, text)));
        Self { exact: rows(DESCRIPTIONS).collect(), patterns: patterns.collect() }
    }

    fn of(&self, name: &str) -> Option<String> {
        let name = name.replace("TCC_EA0_", "TCC_EA_");
        if let Some(text) = self.exact.get(&*name) {
            return Some((*text).to_owned());
        }
        let reductions = [("_sum", "sum"), ("_avr", "mean"), ("_min", "minimum"), ("_max", "maximum")];
        if let Some((counter, how)) = reductions.iter().find_map(|(end, how)| Some((name.strip_suffix(end)?, how))) {
            return Some(format!("{} ({how} over instances)", self.of(counter)?));
        }
        let mut patterns = self.patterns.iter();
        patterns.find_map(|((start, end), text)| Some(text.replace('*', name.strip_prefix(start)?.strip_suffix(end)?)))
    }
}
