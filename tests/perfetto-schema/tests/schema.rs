//! Our field numbers and wire types are those of Google's schema.

use std::fs;

use perfetto_protos::trace::Trace;
use perfetto_protos::track_event::track_event::Type;
use protobuf::reflect::{ReflectFieldRef, ReflectValueRef};
use protobuf::{Message, MessageDyn};
use rocprof_collector::Recording;
use rocprof_records::{Acquired, MarkerKind, Resource, Traced};
use rocprof_settings::{PluginChoice, Settings};
use rocprof_test_traces::{Stream, every_kind};

fn trace_of(words: &[u64]) -> Trace {
    let (folder, mut settings) = (tempfile::tempdir().unwrap(), Settings::default());
    settings.output.directory = Some(folder.path().into());
    settings.output.plugins = vec![PluginChoice::Perfetto];
    let outcome = Recording::of(&settings, rocprof_outputs::open, words);
    Trace::parse_from_bytes(&fs::read(&outcome.report.files[0]).unwrap()).unwrap()
}

/// Lists each field as `Message.field=value`, and fails on one that the schema does not know.
fn list_fields(message: &dyn MessageDyn, fields: &mut Vec<String>) {
    let descriptor = message.descriptor_dyn();
    assert_eq!(message.unknown_fields_dyn().iter().count(), 0, "unknown fields in {}", descriptor.name());
    for field in descriptor.fields() {
        let values: Vec<_> = match field.get_reflect(message) {
            ReflectFieldRef::Optional(value) => value.value().into_iter().collect(),
            ReflectFieldRef::Repeated(values) => values.into_iter().collect(),
            ReflectFieldRef::Map(_) => Vec::new(),
        };
        for value in values {
            match value {
                ReflectValueRef::Message(inner) => list_fields(&*inner, fields),
                plain => fields.push(format!("{}.{}={plain}", descriptor.name(), field.name())),
            }
        }
    }
}

fn assert_holds(trace: &Trace, expected: &[&str]) {
    let mut fields = Vec::new();
    list_fields(trace, &mut fields);
    for field in expected {
        assert!(fields.iter().any(|found| found == field), "{field} is not in {fields:#?}");
    }
}

#[test]
fn every_kind_of_record_is_written_in_known_fields() {
    let trace = trace_of(&every_kind());
    assert_holds(
        &trace,
        &[
            "ProcessDescriptor.pid=42",
            "ProcessDescriptor.process_name=Node: node",
            "ProcessDescriptor.cmdline=./app",
            "ProcessDescriptor.process_labels=simulated mi210",
            "TrackDescriptor.name=Dev 1 Queue 2",
            "TracePacket.timestamp=2500",
            "TrackEvent.name=inner",
            "EventCategory.name=KERNELS",
            "EventName.name=axpy",
            "DebugAnnotationName.name=GRD",
            "DebugAnnotation.uint_value=1024",
            "DebugAnnotation.string_value=a queue is untraced",
            "ChromeMetadata.name=rocprof-rs.simulated",
        ],
    );
    let events = || trace.packet.iter().map(|packet| packet.track_event());
    let count = |kind| events().filter(|event| event.type_() == kind).count();
    // 4 kernels, 4 calls, 3 activities and 4 ranges; a mark, an unfinished kernel and 3 notes.
    assert_eq!([Type::TYPE_SLICE_BEGIN, Type::TYPE_SLICE_END, Type::TYPE_INSTANT].map(count), [15, 15, 5]);
}

#[test]
fn counters_and_long_messages_are_written_in_known_fields() {
    let mut stream = Stream::new(Traced::MARKERS | Traced::MEMORY);
    stream
        .add(Acquired { time: 200, device_bytes: 4096, resource: Resource::DEVICE_MEMORY, ..Default::default() }, &[]);
    // Around the sizes at which the length of a name, an event or a packet takes another byte.
    let names: Vec<_> = (50..130).chain(16_300..16_390).map(|length| "x".repeat(length)).collect();
    for name in &names {
        stream.marker(MarkerKind::MARK, name, 300, 0);
    }
    let trace = trace_of(&stream.end());
    assert_holds(&trace, &["TrackEvent.double_counter_value=4096"]);
    let mut counters = trace.packet.iter().map(|it| it.track_descriptor()).filter(|track| track.counter.is_some());
    assert_eq!(counters.next().unwrap().name(), "Device 0 Memory (bytes)");
    let events = trace.packet.iter().map(|packet| packet.track_event());
    assert!(events.filter(|event| event.has_name()).map(|event| event.name()).eq(&names));
}
