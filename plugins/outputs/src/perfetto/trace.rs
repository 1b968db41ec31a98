//! Writes one process's tracks and events into a Perfetto trace. It knows nothing of our records.

use std::io;
use std::path::PathBuf;

use rocprof_plugin_api::Sink;
use rocprof_run::{ProcessInfo, Span};
use rustc_hash::FxHashMap;

use super::protobuf::{Message, annotation, event, interned, metadata, packet, process, trace, track};

/// Where a process goes in a trace. Several can follow each other in one file.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Track(u64);

/// The encoded fields of an event, which [`Trace::describe`] fills.
pub type Fields = Vec<u8>;

/// Flow ids are global in a trace, so each process's get its sequence in their top bits.
const SEQUENCE_SHIFT: u32 = 44;

pub struct Trace {
    sink: Sink,
    placement: Placement,
    /// Packets that define tracks and strings. They go out with the next event.
    definitions: Vec<u8>,
    /// For each of the four tables, the ids of strings that the trace has already.
    strings: [FxHashMap<Box<str>, u64>; 4],
    tracks: u64,
    latest: u64,
}

#[derive(Clone, Copy)]
enum Table {
    Categories,
    EventNames,
    ArgumentNames,
    ArgumentValues,
}

impl Trace {
    pub fn new(sink: Sink, process: &ProcessInfo, placement: Placement) -> Self {
        let latest = Span::new(process.started, process.started).map_or(0, |span| span.start);
        let mut definitions = Vec::new();
        write_packet(&mut definitions, placement.sequence, |out| {
            out.uint(packet::SEQUENCE_FLAGS, packet::FLAG_STATE_CLEARED).nested(packet::TRACK_DESCRIPTOR, |out| {
                out.uint(track::UUID, uuid(placement.sequence, 0)).nested(track::PROCESS, |out| {
                    out.uint(process::PID, placement.pid.into()).string(process::NAME, &placement.name);
                    for word in &process.command {
                        out.string(process::CMDLINE, word);
                    }
                    if let Some(model) = &process.simulated {
                        out.string(process::LABELS, &format!("simulated {model}"));
                    }
                });
            });
        });
        Self { sink, placement, definitions, strings: Default::default(), tracks: 0, latest }
    }

    /// The latest time drawn so far, or the start of the process.
    pub fn latest(&self) -> u64 {
        self.latest
    }

    /// Adds a track for slices and instants. The viewer shows tracks of one name as one.
    pub fn track(&mut self, name: &str) -> Track {
        self.add_track(name, false)
    }

    pub fn counter_track(&mut self, name: &str) -> Track {
        self.add_track(name, true)
    }

    /// Appends to the description of an event.
    #[inline]
    pub fn describe<'a>(&'a mut self, fields: &'a mut Fields) -> Description<'a> {
        Description { trace: self, fields }
    }

    /// It must not overlap another slice of its track, unless it lies inside it and comes later.
    #[inline]
    pub fn slice(&mut self, track: Track, span: Span, fields: &[u8]) -> io::Result<()> {
        self.emit(track, &[(span.start, event::TYPE_SLICE_BEGIN, fields), (span.end, event::TYPE_SLICE_END, &[])])
    }

    pub fn begin(&mut self, track: Track, time: u64, fields: &[u8]) -> io::Result<()> {
        self.emit(track, &[(time, event::TYPE_SLICE_BEGIN, fields)])
    }

    pub fn end(&mut self, track: Track, time: u64, fields: &[u8]) -> io::Result<()> {
        self.emit(track, &[(time, event::TYPE_SLICE_END, fields)])
    }

    pub fn instant(&mut self, track: Track, time: u64, fields: &[u8]) -> io::Result<()> {
        self.emit(track, &[(time, event::TYPE_INSTANT, fields)])
    }

    pub fn counter(&mut self, track: Track, time: u64, value: f64) -> io::Result<()> {
        let mut fields = Fields::new();
        fields.fixed(event::DOUBLE_COUNTER_VALUE, value.to_bits());
        self.emit(track, &[(time, event::TYPE_COUNTER, &fields)])
    }

    /// Adds a row to the trace's `metadata` table, with the next event. trace_processor adds a prefix to `name`.
    pub fn metadata(&mut self, name: &str, value: &str) {
        write_packet(&mut self.definitions, self.placement.sequence, |out| {
            out.nested(packet::CHROME_EVENTS, |out| {
                out.nested(metadata::ENTRY, |out| {
                    out.string(metadata::NAME, name).string(metadata::STRING_VALUE, value);
                });
            });
        });
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }

    pub fn finish(&mut self) -> io::Result<Option<PathBuf>> {
        self.sink.record(|out| out.append(&mut self.definitions))?;
        self.sink.finish()
    }

    /// Writes `events`, each a time, a type and fields, so that the file holds all of them or none.
    #[inline]
    fn emit(&mut self, track: Track, events: &[(u64, u64, &[u8])]) -> io::Result<()> {
        self.sink.record(|out| {
            if !self.definitions.is_empty() {
                out.append(&mut self.definitions);
            }
            for &(time, kind, fields) in events {
                let time = Span::new(time, time).map_or(self.latest, |span| span.start);
                self.latest = self.latest.max(time);
                write_packet(out, self.placement.sequence, |out| {
                    out.uint(packet::TIMESTAMP, time.saturating_add_signed(self.placement.shift));
                    out.uint(packet::SEQUENCE_FLAGS, packet::FLAG_NEEDS_STATE).nested(packet::TRACK_EVENT, |out| {
                        out.uint(event::TYPE, kind).uint(event::TRACK_UUID, track.0).extend_from_slice(fields);
                    });
                });
            }
        })
    }

    fn add_track(&mut self, name: &str, is_counter: bool) -> Track {
        self.tracks += 1;
        let sequence = self.placement.sequence;
        let id = uuid(sequence, self.tracks);
        write_packet(&mut self.definitions, sequence, |out| {
            out.nested(packet::TRACK_DESCRIPTOR, |out| {
                out.uint(track::UUID, id).uint(track::PARENT_UUID, uuid(sequence, 0)).string(track::NAME, name);
                if is_counter {
                    out.nested(track::COUNTER, |_| {});
                }
            });
        });
        Track(id)
    }

    #[inline]
    fn intern(&mut self, table: Table, text: &str) -> u64 {
        const FIELDS: [u32; 4] =
            [interned::CATEGORIES, interned::EVENT_NAMES, interned::ANNOTATION_NAMES, interned::ANNOTATION_STRINGS];
        let strings = &mut self.strings[table as usize];
        if let Some(&id) = strings.get(text) {
            return id;
        }
        let id = strings.len() as u64 + 1;
        strings.insert(text.into(), id);
        write_packet(&mut self.definitions, self.placement.sequence, |out| {
            out.nested(packet::INTERNED_DATA, |out| {
                out.nested(FIELDS[table as usize], |out| {
                    out.uint(interned::IID, id).string(interned::TEXT, text);
                });
            });
        });
        id
    }
}

/// Short for the first process, since every event names its track.
fn uuid(sequence: u32, track: u64) -> u64 {
    u64::from(sequence - 1) << SEQUENCE_SHIFT | (track + 1)
}

#[inline]
fn write_packet(out: &mut Vec<u8>, sequence: u32, fill: impl FnOnce(&mut Vec<u8>)) {
    out.nested(trace::PACKET, |out| fill(out.uint(packet::SEQUENCE_ID, sequence.into())));
}

/// Fills an event's [`Fields`]. Strings are stored once per trace and stay in memory, except where it says `unique`.
pub struct Description<'a> {
    trace: &'a mut Trace,
    fields: &'a mut Fields,
}

impl Description<'_> {
    pub fn name(&mut self, name: &str) -> &mut Self {
        self.fields.uint(event::NAME_IID, self.trace.intern(Table::EventNames, name));
        self
    }

    pub fn unique_name(&mut self, name: &str) -> &mut Self {
        self.fields.string(event::NAME, name);
        self
    }

    pub fn category(&mut self, category: &str) -> &mut Self {
        self.fields.uint(event::CATEGORY_IIDS, self.trace.intern(Table::Categories, category));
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
        let id = self.trace.intern(Table::ArgumentValues, value);
        self.argument(name, |out| out.uint(annotation::STRING_VALUE_IID, id))
    }

    pub fn unique_text(&mut self, name: &str, value: &str) -> &mut Self {
        self.argument(name, |out| out.string(annotation::STRING_VALUE, value))
    }

    /// Arrows join the events that share a flow id, in order of time. Ids must differ in their low 44 bits.
    #[inline]
    pub fn flows(&mut self, ids: impl IntoIterator<Item = u64>) -> &mut Self {
        for id in ids {
            self.fields.fixed(event::FLOW_IDS, id ^ u64::from(self.trace.placement.sequence) << SEQUENCE_SHIFT);
        }
        self
    }

    #[inline]
    fn argument(&mut self, name: &str, value: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) -> &mut Self {
        let name = self.trace.intern(Table::ArgumentNames, name);
        self.fields.nested(event::ANNOTATIONS, |out| {
            value(out.uint(annotation::NAME_IID, name));
        });
        self
    }
}
