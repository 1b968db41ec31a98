//! `--call-arguments`: what an HSA call was given, and what it returned.
#![allow(unsafe_code)]

use rocprof_recorder::Values;

/// The most that a function has.
const MOST_ARGUMENTS: usize = 10;

/// Arguments or a result. Each is an integer, a pointer or a handle, or is left out for being larger.
pub type Words = [Option<u64>; MOST_ARGUMENTS];

pub trait Tuple: Copy {
    fn words(self) -> Words;
}

macro_rules! tuples {
    ($($type:ident)*) => {
        impl<$($type: Copy),*> Tuple for ($($type,)*) {
            #[allow(non_snake_case)]
            #[cold]
            fn words(self) -> Words {
                let ($($type,)*) = self;
                let (own, mut all): (&[_], Words) = (&[$(word($type)),*], [None; _]);
                all[..own.len()].copy_from_slice(own);
                all
            }
        }
        tuples!(@fewer $($type)*);
    };
    (@fewer $($first:ident $($type:ident)*)?) => { $(tuples!($($type)*);)? };
}
tuples!(A1 A2 A3 A4 A5 A6 A7 A8 A9 A10);

pub fn word<T: Copy>(value: T) -> Option<u64> {
    let (mut word, size) = (0_u64, Some(size_of::<T>()).filter(|size| (1..=8).contains(size))?);
    // SAFETY: it fits, and HSA's types of this size have no padding.
    unsafe { (&raw const value).cast::<u8>().copy_to_nonoverlapping((&raw mut word).cast(), size) };
    Some(word)
}

/// `declaration` is a function's, from its opening bracket on; it is empty if we have none.
#[cold]
pub fn describe(declaration: &str, arguments: Words, result: Option<u64>, values: &mut Values<'_>) {
    // A callback's type has brackets and commas of its own.
    let mut depth = 0;
    let ends_a_part = |letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        matches!((letter, depth), ('(' | ',', 1) | (')', 0))
    };
    let parameters = declaration.split(ends_a_part).filter_map(|part| part.split_once(':'));
    for ((name, type_), word) in parameters.zip(arguments).filter_map(|(parameter, word)| Some((parameter, word?))) {
        add(values, name.trim().trim_end_matches('_'), type_.trim(), word);
    }
    let returned = declaration.rsplit_once("->").map_or("hsa_status_t", |(_, type_)| type_.trim());
    result.inspect(|&word| add(values, "result", returned, word));
}

fn add(values: &mut Values<'_>, name: &str, type_: &str, word: u64) {
    const HANDLES: [&str; 11] =
        ["agent", "signal", "region", "pool", "isa", "executable", "symbol", "object", "reader", "handle", "group"];
    let is_handle = HANDLES.iter().any(|handle| type_.strip_suffix("_t").is_some_and(|stem| stem.ends_with(handle)));
    match type_ {
        "hsa_status_t" if word == 0 => values.text(name, "HSA_STATUS_SUCCESS"),
        "hsa_signal_value_t" | "i64" => values.signed(name, word.cast_signed()),
        _ if type_.ends_with("c_int") && !type_.contains('*') => values.signed(name, word as i32),
        _ if is_handle || type_.contains(['*', '(']) || type_ == "hsa_status_t" => values.address(name, word),
        _ => values.unsigned(name, word),
    };
}
