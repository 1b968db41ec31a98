//! Splits a `kernel:` value into terms, and compares a term with a kernel's name.

use crate::lists::without_key;

/// How tools print the suffix of a kernel's descriptor symbol, once spaces and commas are gone.
const SQUEEZED_SUFFIXES: [&str; 3] = ["(.kd)", "[clone.kd]", ".kd"];

/// The terms of a `kernel:` value or of `ROCPROFILER_KERNEL_FILTER`, which may repeat the key.
pub fn parse_kernel_terms(value: &str) -> Vec<String> {
    split_terms(without_key(value, "kernel"))
}

pub(crate) fn split_terms(value: &str) -> Vec<String> {
    let mut terms: Vec<String> = Vec::new();
    for piece in scan(value).split(|symbol| symbol.is_outside() && matches!(symbol.character, ',' | ';' | '\n')) {
        let spaces_separate = !has_parameter_list(piece);
        let separates = |symbol: &Symbol| {
            symbol.role == Role::QuoteMark
                || (spaces_separate && symbol.is_outside() && symbol.character.is_whitespace())
        };
        for term in piece.split(separates).map(text_of) {
            let term = term.trim();
            match terms.last_mut() {
                _ if signature_key(term).is_empty() => {}
                // Every kernel returns void, so the word belongs to the name after it.
                Some(previous) if previous == "void" && term != "void" => *previous = format!("void {term}"),
                _ => terms.push(term.to_owned()),
            }
        }
    }
    terms
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Outside all quotes and brackets. An outermost opening bracket is, too.
    Outside,
    Enclosed,
    QuoteMark,
}

struct Symbol {
    character: char,
    role: Role,
}

impl Symbol {
    fn is_outside(&self) -> bool {
        self.role == Role::Outside
    }
}

fn text_of(symbols: &[Symbol]) -> String {
    symbols.iter().map(|symbol| symbol.character).collect()
}

/// Gives each character its role, up to a comment.
fn scan(value: &str) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    let mut closing_brackets = Vec::new();
    let mut closing_quote = None;
    let mut previous = ' ';
    let mut characters = value.chars().peekable();
    while let Some(character) = characters.next() {
        let mut role = if closing_brackets.is_empty() { Role::Outside } else { Role::Enclosed };
        let is_boundary = |c: char| c.is_whitespace() || c == ',' || c == ';';
        match (closing_quote, character) {
            // Demanglers write `'lambda'(int)`, so an apostrophe quotes only at the edge of a term.
            (Some('\''), '\'') if characters.peek().is_some_and(|&next| !is_boundary(next)) => role = Role::Enclosed,
            (Some(quote), _) if character == quote => (closing_quote, role) = (None, Role::QuoteMark),
            (Some(_), _) => role = Role::Enclosed,
            (None, '"') if role == Role::Outside => (closing_quote, role) = (Some('"'), Role::QuoteMark),
            (None, '“') if role == Role::Outside => (closing_quote, role) = (Some('”'), Role::QuoteMark),
            (None, '\'') if role == Role::Outside && is_boundary(previous) => {
                (closing_quote, role) = (Some('\''), Role::QuoteMark);
            }
            // Within brackets, as in `{lambda(int)#1}`, a comment needs a space before it.
            (None, '#') if role == Role::Outside || previous.is_whitespace() => break,
            (None, '<') => closing_brackets.push('>'),
            (None, '(') => closing_brackets.push(')'),
            (None, '[') => closing_brackets.push(']'),
            (None, '{') => closing_brackets.push('}'),
            (None, '>') if closing_brackets.last() == Some(&'>') => drop(closing_brackets.pop()),
            // A `<` still open in here was a comparison.
            (None, ')' | ']' | '}') => while closing_brackets.pop().is_some_and(|closing| closing != character) {},
            (None, _) => {}
        }
        symbols.push(Symbol { character, role });
        previous = character;
    }
    symbols
}

fn has_parameter_list(piece: &[Symbol]) -> bool {
    let starts_with = |at: usize, text: &str| piece[at..].iter().map(|s| s.character).take(text.len()).eq(text.chars());
    (0..piece.len()).any(|at| {
        piece[at].is_outside()
            && piece[at].character == '('
            && !starts_with(at, "(anonymous namespace)")
            && !starts_with(at, "(.kd)")
    })
}

/// A name without spaces, commas and `.kd` suffix, which is how signatures compare.
fn signature_key(name: &str) -> String {
    let mut key: String = name.chars().filter(|&c| !c.is_whitespace() && c != ',').collect();
    if let Some(stem) = SQUEEZED_SUFFIXES.iter().find_map(|suffix| key.strip_suffix(suffix)) {
        key.truncate(stem.len());
    }
    key
}

/// A name as rocprofv3 shows it, which is what its regular expressions are written for.
pub(crate) fn without_suffix(name: &str) -> &str {
    [" (.kd)", " [clone .kd]", ".kd"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
}

/// One term of a kernel filter.
#[derive(Clone, Debug)]
pub(crate) struct Term {
    pub(crate) text: String,
    /// Set unless the term is a plain word.
    signature_key: Option<String>,
}

impl Term {
    pub(crate) fn new(text: &str) -> Self {
        let is_signature = text.contains(|c: char| c.is_whitespace() || matches!(c, ',' | '(' | '<'));
        Self { text: text.to_owned(), signature_key: is_signature.then(|| signature_key(text)) }
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        name.contains(&self.text)
            || match &self.signature_key {
                Some(key) => signature_key(name).contains(key),
                // NVIDIA's names, and labels, have no suffix.
                None => self.text.strip_suffix(".kd").is_some_and(|stem| without_suffix(name).ends_with(stem)),
            }
    }
}
