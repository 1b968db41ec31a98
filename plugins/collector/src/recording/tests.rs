//! What a capture holds once it has dropped its old part, by a clock that the tests set.

use rocprof_capture::Reader;
use rocprof_records::{
    Api, ApiCall, BatchEnd, Body, Collective, Communicator, Completed, End, Ending, Frame, GraphNode, Process, Record,
    Submitted, Text, TextId, frames,
};
use rocprof_settings::{FlightRecorder, Nanoseconds, Output};

use super::*;

const WINDOW: u64 = 10;
const LAUNCH: TextId = TextId(1);
const QUERY: TextId = TextId(2);

fn settings(folder: &Path) -> Settings {
    let flight_recorder = Some(FlightRecorder { window: Nanoseconds(WINDOW), ..FlightRecorder::default() });
    let output = Output { directory: Some(folder.into()), ..Output::default() };
    let mut settings = Settings { flight_recorder, output, ..Settings::default() };
    settings.apply_defaults();
    settings
}

fn record(body: impl Body, tail: &str) -> Vec<u64> {
    let mut words = Vec::new();
    body.encode(tail.as_bytes(), &mut words);
    words
}

fn begin(settings: &Settings) -> Recording<'_> {
    let name = |id, name| record(Text { id, ..Text::default() }, name);
    let first =
        [record(Process::default(), ""), name(LAUNCH, "hipLaunchKernel"), name(QUERY, "hipEventQuery")].concat();
    let mut recording = Recording::open(settings, |_, _, _| Vec::new(), &first);
    recording.append(&first);
    recording
}

fn call(function: TextId, correlation: u64) -> Vec<u64> {
    record(ApiCall { function, correlation, ..ApiCall::default() }, "")
}

/// Its call has the next number.
fn launch(id: u64) -> Vec<u64> {
    [record(Submitted { id, correlation: id + 1, ..Submitted::default() }, ""), call(LAUNCH, id + 1)].concat()
}

fn kernel(id: u64) -> Vec<u64> {
    [launch(id), record(Completed::at(id, 1, 2), "")].concat()
}

/// What `pick` finds in the capture as it is on the disk.
fn held(recording: &Recording<'_>, pick: impl Fn(Record<'_>) -> Option<u64>) -> Vec<u64> {
    let (mut reader, mut found) = (Reader::open(recording.saved().unwrap().0).unwrap(), Vec::new());
    while let Some(records) = reader.next_records().unwrap() {
        found.extend(frames(records).filter_map(Frame::decode).filter_map(&pick));
    }
    found
}

fn dispatches(recording: &Recording<'_>) -> Vec<u64> {
    held(recording, |record| if let Record::Submitted(it) = record { Some(it.id) } else { None })
}

fn launch_calls(recording: &Recording<'_>) -> Vec<u64> {
    held(recording, |record| match record {
        Record::ApiCall(call) if call.function == LAUNCH => Some(call.correlation),
        _ => None,
    })
}

#[test]
fn the_capture_holds_between_one_window_and_two_and_forgets_nothing_while_no_kernel_comes() {
    let folder = tempfile::tempdir().unwrap();
    let settings = settings(folder.path());
    let mut recording = begin(&settings);
    for time in 0..7 * WINDOW {
        recording.append(&[kernel(time), record(GraphNode { size: time, ..GraphNode::default() }, "")].concat());
        recording.trim_at(time);
        let ids = dispatches(&recording);
        assert!(ids.iter().copied().eq(ids[0]..=time), "{ids:?}");
        assert!((WINDOW.min(time + 1)..=2 * WINDOW).contains(&(ids.len() as u64)), "{time}: {ids:?}");
    }
    let (before, first) = (dispatches(&recording), dispatches(&recording)[0]);
    let nodes = held(&recording, |record| if let Record::GraphNode(it, _) = record { Some(it.size) } else { None });
    assert!(nodes.into_iter().eq([0].into_iter().chain(first - 1..7 * WINDOW)), "a node keeps its first and last form");
    for time in 7 * WINDOW..20 * WINDOW {
        recording.append(&call(QUERY, 1000 + time));
        recording.trim_at(time);
    }
    assert_eq!(dispatches(&recording), before);

    // What a hang had kept back comes long after its launch, and must not push out what led to it.
    for late in 0..3 {
        recording.append(&launch(7 * WINDOW + late));
        recording.trim_at((20 + 2 * late) * WINDOW);
    }
    assert_eq!(dispatches(&recording), [before, Vec::from_iter(7 * WINDOW..7 * WINDOW + 3)].concat());
}

#[test]
fn an_unfinished_kernel_and_its_call_outlast_more_rows_than_can_wait_for_it() {
    const ROWS: u64 = 150_000;
    let folder = tempfile::tempdir().unwrap();
    let settings = settings(folder.path());
    let mut recording = begin(&settings);
    recording.append(&launch(0));
    for time in 0..ROWS / 1000 {
        recording.append(&(1..=1000).flat_map(|id| kernel(1000 * time + id)).collect::<Vec<_>>());
        recording.trim_at(time);
    }
    let ids = dispatches(&recording);
    assert!(ids[0] == 0 && ids[1] > ROWS / 2 && ids[1..].iter().copied().eq(ids[1]..=ROWS));
    assert!(launch_calls(&recording).into_iter().eq(ids.iter().map(|id| id + 1)));

    let path = recording.saved().unwrap().0.to_owned();
    recording.append(&record(End { submitted: ROWS + 1, ending: Ending::EXITED, ..End::default() }, ""));
    let (live, replayed) = (recording.finish(), crate::replay(&path, Columns::default(), |_| Vec::new()).unwrap());
    for Outcome { run, report, errors } in [live, replayed] {
        assert_eq!((run.completeness.recorded, run.completeness.unfinished), (ROWS, 1));
        assert!(errors.is_empty() && report.warnings.is_empty(), "{errors:?} {report:?}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_launch_whose_kernel_is_yet_to_be_told_of_outlasts_the_calls_after_it() {
    let folder = tempfile::tempdir().unwrap();
    let settings = settings(folder.path());
    let mut recording = begin(&settings);
    recording.append(&[kernel(0), call(LAUNCH, 2), call(QUERY, 3)].concat());
    for time in 0..2 {
        recording.replace_capture(time).unwrap();
    }
    assert_eq!((dispatches(&recording), launch_calls(&recording)), (vec![], vec![2]));
}

#[test]
fn a_cuda_launch_outlasts_the_kernels_of_other_threads_and_its_own_graphs_first() {
    const GRAPH_LAUNCH: TextId = TextId(3);
    let folder = tempfile::tempdir().unwrap();
    let settings = settings(folder.path());
    let mut recording = begin(&settings);
    recording.append(&record(Text { id: GRAPH_LAUNCH, ..Text::default() }, "cudaGraphLaunch"));
    // Each call with its thread, and whether a kernel of it has ended.
    let calls = [(LAUNCH, 7, true), (LAUNCH, 7, false), (GRAPH_LAUNCH, 8, true), (LAUNCH, 9, false), (LAUNCH, 6, true)];
    for (correlation, (function, thread, ends)) in (1..).zip(calls) {
        recording.append(&record(ApiCall { function, correlation, thread, api: Api::CUDA, ..ApiCall::default() }, ""));
        if ends {
            let kernel = Submitted { id: correlation, correlation, thread, ..Submitted::default() };
            recording.append(&[record(kernel, ""), record(Completed::at(correlation, 1, 2), "")].concat());
        }
    }
    for time in 0..3 {
        recording.replace_capture(time).unwrap();
    }
    assert_eq!(
        held(&recording, |it| if let Record::ApiCall(it) = it { Some(it.correlation) } else { None }),
        [2, 3, 4]
    );
}

#[test]
fn the_collectives_that_say_how_far_a_rank_has_come_outlast_the_others() {
    let folder = tempfile::tempdir().unwrap();
    let settings = settings(folder.path());
    let mut recording = begin(&settings);
    // Each batch with its communicator, and whether its call returns and its kernel ends.
    for (batch, id, returns, ends) in [
        (1, 7, true, true),
        (2, 7, true, true),
        (3, 8, true, false),
        (4, 8, false, true),
        (5, 8, true, true),
        (6, 8, true, true),
    ] {
        let communicator = Communicator { id, rank: 0, ranks: 2 };
        recording.append(&record(Collective { batch, communicator, sequence: 1, ..Collective::default() }, ""));
        // A finished kernel waits for an earlier one, so the unfinished one comes last.
        if ends {
            let id = batch.into();
            recording.append(
                &[record(Submitted { id, batch, ..Submitted::default() }, ""), record(Completed::at(id, 1, 2), "")]
                    .concat(),
            );
        }
        if returns {
            recording.append(&record(BatchEnd { batch, result: 0 }, ""));
        }
    }
    recording.append(&record(Submitted { id: 9, batch: 3, ..Submitted::default() }, ""));
    for time in 0..2 {
        recording.replace_capture(time).unwrap();
    }
    let entered = held(&recording, |it| if let Record::Collective(it) = it { Some(it.batch.into()) } else { None });
    let returned = held(&recording, |it| if let Record::BatchEnd(it) = it { Some(it.batch.into()) } else { None });
    assert_eq!((entered, returned), (vec![2, 3, 4, 6], vec![2, 3, 6]));
}

/// Writing them all at once would keep the ring waiting until it overflowed.
#[test]
fn a_large_capture_is_not_trimmed_while_rows_wait_in_it() {
    const ROWS: u64 = 100_000;
    let folder = tempfile::tempdir().unwrap();
    let settings = Settings {
        output: Output { directory: Some(folder.path().into()), ..Output::default() },
        ..Settings::default()
    };
    let mut recording = begin(&settings);
    // Records of a kind that nobody knows take room and nothing else.
    let padding = [&[0x7fff | 16 << 16][..], &[0; 16]].concat().repeat(1 << 16);
    (0..32).for_each(|_| recording.append(&padding));
    let (submit, complete) =
        (|id| record(Submitted { id, ..Submitted::default() }, ""), |id| record(Completed::at(id, 1, 2), ""));
    let behind = (1..ROWS).flat_map(|id| [submit(id), complete(id)]);
    recording.append(&[submit(0)].into_iter().chain(behind).chain([complete(0)]).flatten().collect::<Vec<_>>());
    while !recording.is_caught_up() {
        recording.advance();
    }
    let length = |recording: &Recording<'_>| recording.saved().unwrap().1;
    let whole = length(&recording);
    recording.trim();
    assert!(recording.run().completeness.recorded < ROWS / 2 && length(&recording) == whole);
    while recording.advance() {}
    recording.trim();
    assert!(recording.run().completeness.recorded == ROWS && length(&recording) < 1000);
}
