//! The `Profile` message of pprof's `profile.proto`, compressed with gzip.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use rocprof_run::{NO_STACK, Run, StackTime};
use rustc_hash::FxHashMap;

use crate::protobuf::Message;

mod profile {
    pub const SAMPLE_TYPE: u32 = 1;
    pub const SAMPLE: u32 = 2;
    pub const MAPPING: u32 = 3;
    pub const LOCATION: u32 = 4;
    pub const FUNCTION: u32 = 5;
    pub const STRING: u32 = 6;
    pub const TIME: u32 = 9;
}

mod value_type {
    pub const TYPE: u32 = 1;
    pub const UNIT: u32 = 2;
}

mod sample {
    pub const LOCATION_ID: u32 = 1;
    pub const VALUE: u32 = 2;
}

mod mapping {
    pub const FILE: u32 = 5;
    /// `has_functions`, `has_filenames`, `has_line_numbers` and `has_inline_frames`.
    pub const IS_NAMED: [u32; 4] = [7, 8, 9, 10];
}

mod location {
    pub const MAPPING_ID: u32 = 2;
    pub const LINE: u32 = 4;
}

mod line {
    pub const FUNCTION_ID: u32 = 1;
    pub const NUMBER: u32 = 2;
}

mod function {
    pub const NAME: u32 = 2;
    pub const FILE: u32 = 4;
}

/// In a mapping, a location and a function.
const ID: u32 = 1;
/// Everything lies in one mapping, which tells pprof not to look for names itself.
const THE_MAPPING: u64 = 1;

#[derive(Default)]
struct Profile {
    message: Vec<u8>,
    strings: FxHashMap<String, u64>,
    functions: FxHashMap<[u64; 2], u64>,
    locations: FxHashMap<(u64, u32), u64>,
}

pub fn encode(run: &Run, times: &[StackTime]) -> io::Result<Vec<u8>> {
    let mut profile = Profile::default();
    profile.string("");
    // Viewers show the last type first.
    for names in [["operations", "count"], ["gpu", "nanoseconds"]] {
        let [name, unit] = names.map(|name| profile.string(name));
        profile.message.nested(profile::SAMPLE_TYPE, |it| it.uint(value_type::TYPE, name).uint(value_type::UNIT, unit));
    }
    let program = profile.string(run.process.command.first().map_or("", String::as_str));
    profile.message.uint(profile::TIME, run.process.started_wall).nested(profile::MAPPING, |it| {
        it.uint(ID, THE_MAPPING).uint(mapping::FILE, program);
        mapping::IS_NAMED.into_iter().fold(it, |it, field| it.uint(field, 1))
    });
    for time in times {
        let frames = run.stacks.frames(time.stack);
        let mut locations = vec![profile.location(&format!("[GPU] {}", time.work), "", 0)];
        locations
            .extend(frames.iter().map(|it| profile.location(&it.short_function(), &it.file, it.line.unwrap_or(0))));
        locations.extend(frames.is_empty().then(|| profile.location(NO_STACK, "", 0)));
        profile.message.nested(profile::SAMPLE, |it| {
            locations.iter().for_each(|&id| _ = it.uint(sample::LOCATION_ID, id));
            it.uint(sample::VALUE, time.operations).uint(sample::VALUE, time.nanoseconds)
        });
    }
    let mut compressed = GzEncoder::new(Vec::new(), Compression::fast());
    compressed.write_all(&profile.message)?;
    compressed.finish()
}

impl Profile {
    fn string(&mut self, text: &str) -> u64 {
        let next = self.strings.len() as u64;
        *self.strings.entry(text.to_owned()).or_insert_with(|| {
            self.message.string(profile::STRING, text);
            next
        })
    }

    fn location(&mut self, name: &str, file: &str, line: u32) -> u64 {
        let (key @ [name, file], next) = ([name, file].map(|text| self.string(text)), self.functions.len() as u64 + 1);
        let function = *self.functions.entry(key).or_insert_with(|| {
            self.message.nested(profile::FUNCTION, |it| {
                it.uint(ID, next).uint(function::NAME, name).uint(function::FILE, file)
            });
            next
        });
        let next = self.locations.len() as u64 + 1;
        *self.locations.entry((function, line)).or_insert_with(|| {
            self.message.nested(profile::LOCATION, |it| {
                it.uint(ID, next).uint(location::MAPPING_ID, THE_MAPPING);
                it.nested(location::LINE, |it| it.uint(line::FUNCTION_ID, function).uint(line::NUMBER, line.into()))
            });
            next
        })
    }
}
