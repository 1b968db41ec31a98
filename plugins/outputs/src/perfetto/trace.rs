//! Writes one process's tracks and events into a Perfetto trace. It knows nothing of our records.

use std::{io, iter};

use rocprof_plugin_api::Sink;
use rocprof_run::{ProcessInfo, Span, Value};
use rustc_hash::FxHashMap;

use super::protobuf::{Message, annotation, event, interned, metadata, packet, process, trace, track};
use crate::text::Append;

/// Where a process goes in a trace. Several can share one file.
#[derive(Clone, Debug)]
pub struct Placement {
    /// Different for each process in the file, from 1.
    pub sequence: u32,
    pub pid: u32,
    pub name: String,
    /// Nanoseconds added to every time.
    pub shift: i64,
}

impl Placement {
    /// For a trace of this process alone.
    pub fn alone(process: &ProcessInfo) -> Self {
        Self { sequence: 1, pid: process.pid, name: format!("Node: {}", process.host), shift: 0 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Track(u64);

/// Flow ids are global in a trace, so each process's get its sequence in their top bits.
const SEQUENCE_SHIFT: u32 = 44;

/// An event is first described, and then emitted. Its strings are stored once per trace and stay in memory, except
/// where it says `unique`.
pub struct Trace {
    pub sink: Sink,
    /// The event being described, encoded.
    pub fields: Vec<u8>,
    /// The latest time drawn so far, or the start of the process.
    pub latest: u64,
    placement: Placement,
    /// Packets that define tracks and strings. They go out with the next event.
    definitions: Vec<u8>,
    /// By the field number of their table, the ids of strings that the trace has already.
    strings: [FxHashMap<Box<str>, u64>; interned::ANNOTATION_STRINGS as usize + 1],
    tracks: u64,
}

impl Trace {
    pub fn new(sink: Sink, process: &ProcessInfo, placement: Placement) -> Self {
        let latest = Span::new(process.started, process.started).map_or(0, |span| span.start);
        let mut definitions = Vec::new();
        write_packet(&mut definitions, placement.sequence, |out| {
            out.uint(packet::SEQUENCE_FLAGS, packet::FLAG_STATE_CLEARED).nested(packet::TRACK_DESCRIPTOR, |out| {
                out.uint(track::UUID, uuid(placement.sequence, 0)).nested(track::PROCESS, |out| {
                    out.uint(process::PID, placement.pid.into()).string(process::NAME, &placement.name);
                    process.command.iter().for_each(|word| _ = out.string(process::CMDLINE, word));
                    let Some(model) = &process.simulated else { return out };
                    out.string(process::LABELS, &format!("simulated {model}"))
                })
            })
        });
        Self { sink, fields: Vec::new(), latest, placement, definitions, strings: Default::default(), tracks: 0 }
    }

    /// Adds a track for a counter, or else for slices and instants. The viewer shows tracks of one name as one.
    pub fn track(&mut self, name: &str, is_counter: bool) -> Track {
        self.tracks += 1;
        let [id, parent] = [self.tracks, 0].map(|track| uuid(self.placement.sequence, track));
        self.define(packet::TRACK_DESCRIPTOR, |out| {
            out.uint(track::UUID, id).uint(track::PARENT_UUID, parent).string(track::NAME, name);
            if is_counter { out.nested(track::COUNTER, |out| out) } else { out }
        });
        Track(id)
    }

    /// Adds a row to the trace's `metadata` table, with the next event. trace_processor adds a prefix to `name`.
    pub fn metadata(&mut self, name: &str, value: &str) {
        self.define(packet::CHROME_EVENTS, |out| {
            out.nested(metadata::ENTRY, |out| out.string(metadata::NAME, name).string(metadata::STRING_VALUE, value))
        });
    }

    /// Writes the described event and the `end` of its slice, so that the file holds both or neither. A slice must not
    /// overlap another of its track, unless it lies inside it and comes later.
    #[inline]
    pub fn emit(&mut self, track: Track, kind: u64, time: u64, end: Option<u64>) -> io::Result<()> {
        let end = end.map(|end| (end, event::TYPE_SLICE_END, &[][..]));
        self.sink.record(|out| {
            if !self.definitions.is_empty() {
                out.append(&mut self.definitions);
            }
            for (time, kind, fields) in iter::once((time, kind, &self.fields[..])).chain(end) {
                let time = Span::new(time, time).map_or(self.latest, |span| span.start);
                self.latest = self.latest.max(time);
                write_packet(out, self.placement.sequence, |out| {
                    out.uint(packet::TIMESTAMP, time.saturating_add_signed(self.placement.shift));
                    out.uint(packet::SEQUENCE_FLAGS, packet::FLAG_NEEDS_STATE).nested(packet::TRACK_EVENT, |out| {
                        out.uint(event::TYPE, kind).uint(event::TRACK_UUID, track.0).bytes(fields)
                    })
                });
            }
        })
    }

    /// Writes the definitions that no event has taken along, and completes the file.
    pub fn finish(&mut self) -> io::Result<Option<std::path::PathBuf>> {
        self.sink.record(|out| out.append(&mut self.definitions))?;
        self.sink.finish()
    }

    /// Starts describing an event.
    pub fn event(&mut self, category: &str) -> &mut Self {
        let id = self.intern(interned::CATEGORIES, category);
        self.fields.clear();
        self.fields.uint(event::CATEGORY_IIDS, id);
        self
    }

    /// Describes a counter's new value.
    pub fn value(&mut self, value: f64) -> &mut Self {
        self.fields.clear();
        self.fields.fixed(event::DOUBLE_COUNTER_VALUE, value.to_bits());
        self
    }

    pub fn name(&mut self, name: &str) -> &mut Self {
        let id = self.intern(interned::EVENT_NAMES, name);
        self.fields.uint(event::NAME_IID, id);
        self
    }

    pub fn unique_name(&mut self, name: &str) -> &mut Self {
        self.fields.string(event::NAME, name);
        self
    }

    #[inline]
    pub fn number(&mut self, name: &str, value: impl Into<u64>) -> &mut Self {
        self.argument(name, |out| out.uint(annotation::UINT_VALUE, value.into()))
    }

    pub fn fraction(&mut self, name: &str, value: f64) -> &mut Self {
        self.argument(name, |out| out.fixed(annotation::DOUBLE_VALUE, value.to_bits()))
    }

    pub fn text(&mut self, name: &str, value: &str) -> &mut Self {
        let id = self.intern(interned::ANNOTATION_STRINGS, value);
        self.argument(name, |out| out.uint(annotation::STRING_VALUE_IID, id))
    }

    pub fn unique_text(&mut self, name: &str, value: &str) -> &mut Self {
        self.argument(name, |out| out.string(annotation::STRING_VALUE, value))
    }

    #[inline]
    pub fn values(&mut self, values: &[(&str, Value<'_>)]) -> &mut Self {
        values.iter().fold(self, |event, (name, value)| match *value {
            Value::Unsigned(number) => event.number(name, number),
            Value::Signed(number) => {
                event.argument(name, |out| out.uint(annotation::INT_VALUE, number.cast_unsigned()))
            }
            Value::Real(number) => event.fraction(name, number),
            Value::Address(_) => event.unique_text(name, &value.to_string()),
            Value::Text(ref text) => event.text(name, text),
        })
    }

    /// Arrows join the events that share a flow id, in order of time. Ids must differ in their low 44 bits.
    #[inline]
    pub fn flows(&mut self, ids: impl IntoIterator<Item = u64>) {
        for id in ids {
            self.fields.fixed(event::FLOW_IDS, id ^ u64::from(self.placement.sequence) << SEQUENCE_SHIFT);
        }
    }

    #[inline]
    fn argument(&mut self, name: &str, value: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) -> &mut Self {
        let name = self.intern(interned::ANNOTATION_NAMES, name);
        self.fields.nested(event::ANNOTATIONS, |out| value(out.uint(annotation::NAME_IID, name)));
        self
    }

    #[inline]
    fn intern(&mut self, table: u32, text: &str) -> u64 {
        let strings = &mut self.strings[table as usize];
        if let Some(&id) = strings.get(text) {
            return id;
        }
        let id = strings.len() as u64 + 1;
        strings.insert(text.into(), id);
        self.define(packet::INTERNED_DATA, |out| {
            out.nested(table, |out| out.uint(interned::IID, id).string(interned::TEXT, text))
        });
        id
    }

    fn define(&mut self, field: u32, fill: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) {
        write_packet(&mut self.definitions, self.placement.sequence, |out| out.nested(field, fill));
    }
}

/// Short for the first process, since every event names its track.
fn uuid(sequence: u32, track: u64) -> u64 {
    u64::from(sequence - 1) << SEQUENCE_SHIFT | (track + 1)
}

#[inline]
fn write_packet(out: &mut Vec<u8>, sequence: u32, fill: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) {
    out.nested(trace::PACKET, |out| fill(out.uint(packet::SEQUENCE_ID, sequence.into())));
}
