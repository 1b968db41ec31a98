//! C++ symbols as text, in bounded time and memory.

use std::fmt;

use rocprof_records::MAX_TAIL_BYTES;

/// Why a symbol stays as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undemangled {
    Unreadable,
    /// Each back-reference can double a name, so a symbol of a few hundred bytes can stand for gigabytes.
    TooLong,
}

pub fn demangled(symbol: &str) -> Result<String, Undemangled> {
    // Kokkos and rocPRIM nest templates deeper than the default limits allow.
    const DEPTH: u32 = 400;
    let parse = cpp_demangle::ParseOptions::default().recursion_limit(DEPTH);
    let print = cpp_demangle::DemangleOptions::default().recursion_limit(DEPTH);
    // A plain `f` would read as the type `float`.
    let parsed = cpp_demangle::Symbol::new_with_options(symbol, &parse).ok().filter(|_| symbol.starts_with("_Z"));
    let mut name = BoundedName::default();
    match parsed.map(|parsed| parsed.structured_demangle(&mut name, &print)) {
        _ if name.overflowed => Err(Undemangled::TooLong),
        Some(Ok(())) => Ok(name.text),
        _ => Err(Undemangled::Unreadable),
    }
}

#[derive(Default)]
struct BoundedName {
    text: String,
    overflowed: bool,
}

impl fmt::Write for BoundedName {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        self.overflowed |= self.text.len() + part.len() > MAX_TAIL_BYTES;
        if self.overflowed { Err(fmt::Error) } else { self.text.write_str(part) }
    }
}
