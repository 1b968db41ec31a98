//! A call's arguments and result, as every output shows them.

use std::borrow::Cow;
use std::fmt;

use rocprof_records::{ApiCall, Argument, CallArguments, TextId, ValueKind};
use rustc_hash::FxHashMap;

use crate::ProcessInfo;

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Unsigned(u64),
    Signed(i64),
    Real(f64),
    Address(u64),
    Text(Cow<'a, str>),
}

impl Value<'_> {
    /// A C type that holds it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Unsigned(_) => "uint64_t",
            Self::Signed(_) => "int64_t",
            Self::Real(_) => "double",
            Self::Address(_) => "void*",
            Self::Text(_) => "const char*",
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsigned(number) => write!(f, "{number}"),
            Self::Signed(number) => write!(f, "{number}"),
            Self::Real(number) => write!(f, "{number}"),
            Self::Address(address) => write!(f, "{address:#x}"),
            Self::Text(text) => f.write_str(text),
        }
    }
}

/// Such as `size=64, result=hipSuccess`.
pub fn arguments_text(arguments: &[(&str, Value<'_>)]) -> String {
    arguments.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(", ")
}

/// For each thread, those of its latest call that had any, with that call's id.
#[derive(Debug, Default)]
pub(crate) struct LatestArguments(FxHashMap<u32, (u64, Vec<Argument>)>);

impl LatestArguments {
    pub fn learn(&mut self, record: CallArguments, tail: &[u8]) {
        self.0.insert(record.thread, (record.correlation, Argument::all(tail).collect()));
    }

    #[inline]
    pub fn of<'a>(&self, call: &ApiCall, process: &'a ProcessInfo) -> Vec<(&'a str, Value<'a>)> {
        let read = |&Argument { value, name, kind }: &Argument| {
            let value = match kind {
                ValueKind::SIGNED => Value::Signed(value.cast_signed()),
                ValueKind::REAL => Value::Real(f64::from_bits(value)),
                ValueKind::ADDRESS => Value::Address(value),
                ValueKind::TEXT => Value::Text(process.text(TextId(value as u32)).into()),
                _ => Value::Unsigned(value),
            };
            (process.text(name), value)
        };
        match self.0.get(&call.thread) {
            Some((correlation, arguments)) if *correlation == call.correlation => arguments.iter().map(read).collect(),
            _ => Vec::new(),
        }
    }
}
