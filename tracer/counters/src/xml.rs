//! Reads a metrics file in AMD's dialect, which no XML parser accepts: it has `#include` lines, `#` comments,
//! unquoted values and no root element.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::definition::{Definition, Dialect, Meaning};
use crate::error::Error;
use crate::gpu::family;
use crate::request::{is_name, is_name_char};
use crate::{MAX_DEPTH, MAX_METRICS_BYTES, source};

/// The definitions that come with rocprof and rocprofv2. Users' files include them to keep the standard metrics.
const AMD_FILES: [&str; 4] = ["metrics.xml", "gfx_metrics.xml", "basic_counters.xml", "derived_counters.xml"];

/// The file's sections by name. Sections with one name add up.
#[derive(Debug, Default)]
pub(crate) struct Sections {
    by_name: BTreeMap<String, Section>,
    /// The built-in table stands in for one of [`AMD_FILES`], so the file may build on the sections that those have.
    extends_built_in: bool,
}

#[derive(Debug, Default)]
struct Section {
    metrics: BTreeMap<String, Definition>,
    /// Each section that it inherits from, and the place that says so.
    bases: Vec<(String, String)>,
}

pub(crate) fn read(path: &Path) -> Result<Sections, Error> {
    let mut reader = Reader { bytes_left: MAX_METRICS_BYTES, ..Reader::default() };
    reader.file(path)?;
    let sections = reader.sections;
    let bases = || sections.by_name.values().flat_map(|section| &section.bases);
    let is_built_in = |name: &str| sections.extends_built_in && (name.starts_with("gfx") || name == "global");
    if let Some((base, place)) = bases().find(|(base, _)| !sections.by_name.contains_key(base) && !is_built_in(base)) {
        return Err(Error::Syntax {
            place: place.clone(),
            cause: format!("there is no section `{base}` to inherit from"),
        });
    }
    let inherited: HashSet<&String> = bases().map(|(base, _)| base).collect();
    if let Some((name, place)) = reader.must_be_inherited.iter().find(|(name, _)| !inherited.contains(name)) {
        return Err(Error::Syntax {
            place: place.clone(),
            cause: format!(
                "no GPU uses <{name}>; name it <global> or after a GPU, or make it the base of such a section"
            ),
        });
    }
    Ok(sections)
}

impl Sections {
    /// The architecture's own section wins, then its bases, its family's section and `global`.
    pub fn definitions(&self, architecture: &str) -> Result<BTreeMap<String, Definition>, Error> {
        let mut own = vec![architecture.to_owned()];
        if self.extends_built_in {
            // AMD's files would have linked these sections, and given each a twin for its formulas.
            let parent = if architecture.starts_with("gfx94") { "gfx940" } else { family(architecture) };
            own.extend([format!("{architecture}_expr"), parent.to_owned(), format!("{parent}_expr")]);
        }
        if !own.iter().any(|name| self.by_name.contains_key(name)) {
            own.push(family(architecture).to_owned());
        }
        let (mut found, mut done) = (BTreeMap::new(), BTreeSet::new());
        for name in own.iter().map(String::as_str).chain(["global"]) {
            self.gather(name, &mut Vec::new(), &mut done, &mut found)?;
        }
        Ok(found)
    }

    pub fn all(&self) -> impl Iterator<Item = (String, Definition)> {
        self.by_name.values().flat_map(|section| section.metrics.clone())
    }

    fn gather<'a>(
        &'a self,
        name: &'a str,
        heirs: &mut Vec<&'a str>,
        done: &mut BTreeSet<&'a str>,
        found: &mut BTreeMap<String, Definition>,
    ) -> Result<(), Error> {
        let Some(section) = self.by_name.get(name).filter(|_| done.insert(name)) else { return Ok(()) };
        for (metric, definition) in &section.metrics {
            found.entry(metric.clone()).or_insert_with(|| definition.clone());
        }
        heirs.push(name);
        // AMD's files extend a section by repeating it with another base, and the later base is the more specific.
        for (base, place) in section.bases.iter().rev() {
            let refuse = |cause: String| Err(Error::Syntax { place: place.clone(), cause });
            if heirs.contains(&base.as_str()) {
                return refuse(format!("sections inherit in a cycle: {} -> {base}", heirs.join(" -> ")));
            }
            if heirs.len() > MAX_DEPTH {
                return refuse(format!("sections inherit deeper than the limit of {MAX_DEPTH}"));
            }
            self.gather(base, heirs, done, found)?;
        }
        heirs.pop();
        Ok(())
    }
}

#[derive(Default)]
struct Reader {
    sections: Sections,
    /// The files being read, outermost first.
    open: Vec<PathBuf>,
    /// A file that two others include is read once.
    seen: HashSet<PathBuf>,
    bytes_left: u64,
    /// Sections that are named after no GPU, and their places.
    must_be_inherited: Vec<(String, String)>,
}

impl Reader {
    fn file(&mut self, path: &Path) -> Result<(), Error> {
        let identity = path.canonicalize().map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })?;
        if self.open.contains(&identity) {
            return Err(Error::Syntax { place: path.display().to_string(), cause: "the file includes itself".into() });
        }
        if self.open.len() > MAX_DEPTH {
            return Err(Error::Limit { what: "the nesting of #include".into(), limit: MAX_DEPTH as u64 });
        }
        if !self.seen.insert(identity.clone()) {
            return Ok(());
        }
        let text = source::read(path, &mut self.bytes_left)?;
        self.open.push(identity);
        self.elements(&mut Scanner::new(path, &text)?)?;
        self.open.pop();
        Ok(())
    }

    fn elements(&mut self, scanner: &mut Scanner) -> Result<(), Error> {
        let mut section: Option<String> = None;
        while let Some(item) = scanner.next_item()? {
            match (item, section.as_deref()) {
                (Item::Include(name), _) => {
                    let path = scanner.path.with_file_name("").join(name);
                    let is_amds = AMD_FILES.iter().any(|file| path.ends_with(file));
                    if is_amds && path.metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
                        self.sections.extends_built_in = true;
                        continue;
                    }
                    self.file(&path).map_err(|error| match error {
                        Error::Unreadable { .. } => scanner.error(format!("cannot include {error}")),
                        other => other,
                    })?;
                }
                (Item::Open(tag), Some(section)) if tag.name == "metric" => self.add_metric(section, &tag)?,
                (Item::Open(tag), None) if tag.name == "metric" => {
                    return Err(tag.error("a metric must be inside a section such as <gfx90a> or <global>".into()));
                }
                (Item::Open(tag), None) => {
                    let bases = &mut self.sections.by_name.entry(tag.name.clone()).or_default().bases;
                    bases.extend(tag.attributes.get("base").map(|base| (base.to_ascii_lowercase(), tag.place.clone())));
                    // An included file may offer more sections than this one inherits.
                    if self.open.len() == 1 && tag.name != "global" && !tag.name.starts_with("gfx") {
                        self.must_be_inherited.push((tag.name.clone(), tag.place));
                    }
                    section = (!tag.is_empty).then_some(tag.name);
                }
                (Item::Open(tag), Some(open)) => {
                    return Err(tag.error(format!("expected <metric> or </{open}>, not <{}>", tag.name)));
                }
                (Item::Close(name), Some(_)) if name == "metric" => {}
                (Item::Close(name), Some(open)) if name == open => section = None,
                (Item::Close(name), _) => return Err(scanner.error(format!("</{name}> closes nothing"))),
            }
        }
        section.map_or(Ok(()), |open| Err(scanner.error(format!("<{open}> is never closed"))))
    }

    fn add_metric(&mut self, section: &str, tag: &Tag) -> Result<(), Error> {
        let get = |key: &str| tag.attributes.get(key).filter(|value| !value.is_empty());
        let name = get("name").filter(|name| is_name(name));
        let name = name.ok_or_else(|| tag.error("a metric needs a name of letters, digits and `_`".into()))?;
        let meaning = match (get("expr"), get("block"), get("event")) {
            (Some(formula), None, None) => Meaning::Derived { formula: formula.clone(), dialect: Dialect::Xml },
            (None, Some(block), Some(event)) => {
                let event = event.parse().map_err(|_| tag.error(format!("event `{event}` is not a decimal number")))?;
                Meaning::Hardware { block: block.to_ascii_uppercase(), event }
            }
            _ => return Err(tag.error(format!("`{name}` needs either expr, or block and event"))),
        };
        let metrics = &mut self.sections.by_name.entry(section.to_owned()).or_default().metrics;
        if let Some(earlier) = metrics.get(name).filter(|earlier| earlier.meaning != meaning) {
            return Err(tag.error(format!("`{name}` was defined differently at {}", earlier.place)));
        }
        metrics
            .insert(name.clone(), Definition { meaning, description: get("descr").cloned(), place: tag.place.clone() });
        Ok(())
    }
}

enum Item<'a> {
    Include(&'a str),
    Open(Tag),
    Close(String),
}

struct Tag {
    name: String,
    attributes: BTreeMap<String, String>,
    /// Written `<name/>`.
    is_empty: bool,
    place: String,
}

impl Tag {
    fn error(&self, cause: String) -> Error {
        Error::Syntax { place: self.place.clone(), cause }
    }
}

struct Scanner<'a> {
    path: &'a Path,
    rest: &'a str,
    line: usize,
}

impl<'a> Scanner<'a> {
    fn new(path: &'a Path, text: &'a str) -> Result<Self, Error> {
        let mut scanner = Self { path, rest: text, line: 1 };
        if let Some(zero) = text.find('\0') {
            scanner.advance(zero);
            return Err(
                scanner.error("found a zero byte; save the file as UTF-8, or as UTF-16 with a byte order mark".into())
            );
        }
        Ok(scanner)
    }

    fn next_item(&mut self) -> Result<Option<Item<'a>>, Error> {
        self.skip_comments()?;
        if self.rest.is_empty() {
            return Ok(None);
        }
        if self.rest.starts_with('#') {
            let is_lower_case = self.eat("#include");
            self.take_until(|c| c == '\n' || !c.is_whitespace());
            if !is_lower_case || !self.eat("\"") {
                return Err(self.error("write an include as #include \"file\"".into()));
            }
            let name = self.take_until(|c| matches!(c, '"' | '\n'));
            return self.require("\"").map(|()| Some(Item::Include(name)));
        }
        let place = self.place();
        self.require("<")?;
        let closes = self.eat("/");
        let name = self.word()?;
        if closes {
            self.skip_comments()?;
            return self.require(">").map(|()| Some(Item::Close(name)));
        }
        let mut attributes = BTreeMap::new();
        loop {
            self.skip_comments()?;
            let is_empty = self.eat("/>");
            if is_empty || self.eat(">") {
                return Ok(Some(Item::Open(Tag { name, attributes, is_empty, place })));
            }
            let key = self.word()?;
            self.skip_comments()?;
            if !self.eat("=") {
                return Err(self.error(format!("expected `=` after `{key}`; quote a value that has spaces")));
            }
            self.skip_comments()?;
            if attributes.insert(key.clone(), self.value()?).is_some() {
                return Err(self.error(format!("`{key}` is given twice")));
            }
        }
    }

    fn value(&mut self) -> Result<String, Error> {
        let Some(quote) = ['"', '\''].into_iter().find(|quote| self.rest.starts_with(*quote)) else {
            let end = self.rest.find(|c: char| c.is_whitespace() || matches!(c, '>' | '#')).unwrap_or(self.rest.len());
            let closes_tag = self.rest[..end].ends_with('/') && self.rest[end..].starts_with('>');
            return Ok(self.advance(end - usize::from(closes_tag)).to_owned());
        };
        let mut value = String::new();
        let mut chars = self.rest.char_indices().skip(1);
        while let Some((at, c)) = chars.next() {
            match c {
                '\\' => value.extend(chars.next().map(|(_, escaped)| escaped)),
                _ if c == quote => {
                    self.advance(at + 1);
                    return Ok(value.trim().to_owned());
                }
                _ => value.push(c),
            }
        }
        Err(self.error("a quoted value is never closed".into()))
    }

    /// A misspelt include counts too, since passing it off as a comment would lose its definitions without a word.
    fn is_at_include(&self) -> bool {
        let Some((word, rest)) = self.rest.split_at_checked("#include".len()) else { return false };
        if !word.eq_ignore_ascii_case("#include") || rest.starts_with(is_name_char) {
            return false;
        }
        let file = rest.lines().next().and_then(|line| line.split_whitespace().next()).unwrap_or_default();
        file.starts_with(['"', '\'', '<']) || file.contains(".xml")
    }

    /// Stops at an include.
    fn skip_comments(&mut self) -> Result<(), Error> {
        loop {
            self.take_until(|c| !c.is_whitespace());
            if self.is_at_include() {
                return Ok(());
            }
            if self.eat("#") {
                self.take_until(|c| c == '\n');
            } else if let Some((_, end)) =
                [("<!--", "-->"), ("<?", "?>")].iter().find(|(start, _)| self.rest.starts_with(start))
            {
                let length = self.rest.find(end).ok_or_else(|| self.error(format!("expected `{end}`")))?;
                self.advance(length + end.len());
            } else {
                return Ok(());
            }
        }
    }

    /// The name of a tag or attribute, in lower case.
    fn word(&mut self) -> Result<String, Error> {
        match self.take_until(|c| !is_name_char(c)) {
            "" => Err(self.unexpected("a name; quote a value that has spaces")),
            word => Ok(word.to_ascii_lowercase()),
        }
    }

    fn take_until(&mut self, ends: impl Fn(char) -> bool) -> &'a str {
        self.advance(self.rest.find(ends).unwrap_or(self.rest.len()))
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.line += taken.matches('\n').count();
        self.rest = rest;
        taken
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.starts_with(text) && !self.advance(text.len()).is_empty()
    }

    fn require(&mut self, text: &str) -> Result<(), Error> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    fn unexpected(&self, wanted: &str) -> Error {
        let found =
            self.rest.chars().next().map_or("the end of the file".into(), |c| format!("`{}`", c.escape_debug()));
        self.error(format!("found {found}, expected {wanted}"))
    }

    fn place(&self) -> String {
        format!("{}:{}", self.path.display(), self.line)
    }

    fn error(&self, cause: String) -> Error {
        Error::Syntax { place: self.place(), cause }
    }
}
