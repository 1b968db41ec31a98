//! Checks the shipped ring under every interleaving and memory ordering: `scripts/check-ring`.
#![cfg(loom)]

use loom::sync::atomic::AtomicU64;
use loom::thread;
use rocprof_records::{CounterValues, Record, frames};
use rocprof_transport::{Claim, Cursors, Ring};

fn ring(words: usize) -> Ring<'static> {
    let words = (0..words).map(|_| AtomicU64::new(0)).collect::<Vec<_>>().leak();
    Ring::new(Box::leak(Box::new(Cursors::default())), words)
}

fn read(ring: Ring, seen: &mut Vec<u64>) {
    let mut words = Vec::new();
    ring.free(ring.peek(&mut words, usize::MAX, false).unwrap(), 0);
    seen.extend(frames(&words).map(|frame| match frame.decode() {
        Some(Record::CounterValues(values, _)) => values.id,
        other => panic!("torn record {other:?}"),
    }));
}

fn model(test: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(test);
}

#[test]
fn two_writers_reach_a_concurrent_reader_whole_and_in_order() {
    model(|| {
        let ring = ring(4);
        let submit = move || match ring.claim_dispatch(&CounterValues::default(), |_| true) {
            Claim::Granted(id, slot) => slot.fill(&CounterValues { id: id + 100 }, &[]),
            _ => panic!("the ring has room for both"),
        };
        let writers = [thread::spawn(submit), thread::spawn(submit)];
        let mut seen = Vec::new();
        read(ring, &mut seen);
        writers.into_iter().for_each(|writer| writer.join().unwrap());
        read(ring, &mut seen);
        assert_eq!(seen, [100, 101]);
    });
}

#[test]
fn words_are_reused_only_after_the_reader_is_done_with_them() {
    model(|| {
        let ring = ring(2);
        assert!(ring.write(&CounterValues { id: 1 }, &[]));
        let writer = thread::spawn(move || ring.write(&CounterValues { id: 2 }, &[]));
        let mut seen = Vec::new();
        read(ring, &mut seen);
        read(ring, &mut seen);
        let written = writer.join().unwrap();
        read(ring, &mut seen);
        assert_eq!(seen, if written { vec![1, 2] } else { vec![1] });
    });
}
