use rocprof_records::{CounterValues, Record, frames};

use super::*;

fn storage(words: usize) -> (Cursors, Vec<AtomicU64>) {
    (Cursors::default(), (0..words).map(|_| AtomicU64::new(0)).collect())
}

fn ids(words: &[u64]) -> Vec<u64> {
    let id = |record| match record {
        Some(Record::CounterValues(values, _)) => values.id,
        other => panic!("unexpected {other:?}"),
    };
    frames(words).map(|frame| id(frame.decode())).collect()
}

fn read(ring: Ring) -> Vec<u64> {
    let mut out = Vec::new();
    ring.free(ring.peek(&mut out, usize::MAX, false).unwrap(), 0);
    ids(&out)
}

#[test]
fn a_full_ring_refuses_until_it_is_read() {
    let (cursors, words) = storage(4);
    let ring = Ring::new(&cursors, &words);
    assert_eq!([1, 2, 3].map(|id| ring.write(&CounterValues { id }, &[])), [true, true, false]);
    assert!(matches!(ring.claim_dispatch(&CounterValues::default(), |_| true), Claim::Full));
    assert!(matches!(ring.claim_dispatch(&CounterValues::default(), |_| false), Claim::Declined));
    assert_eq!((read(ring), ring.dispatches()), (vec![1, 2], 1));
    assert!(ring.write(&CounterValues { id: 3 }, &[]));
}

#[test]
fn positions_wrap_without_touching_the_dispatch_count() {
    let (cursors, words) = storage(8);
    for cursor in [&*cursors.head, &cursors.read, &cursors.freed] {
        cursor.store(POSITION_MASK - 1, Relaxed);
    }
    let ring = Ring::new(&cursors, &words);
    for id in 0..5 {
        assert!(ring.write(&CounterValues { id }, &[7; 8]));
        assert_eq!(read(ring), [id]);
    }
    assert_eq!(ring.dispatches(), 0);
}

#[test]
fn dispatches_of_many_threads_arrive_in_order_of_id() {
    let (cursors, words) = storage(4096);
    let ring = Ring::new(&cursors, &words);
    let mut seen = Vec::new();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let mut left = 5000;
                while left > 0 {
                    match ring.claim_dispatch(&CounterValues::default(), |id| id % 2 == 0) {
                        Claim::Granted(id, slot) => slot.fill(&CounterValues { id }, &[]),
                        Claim::Declined => {}
                        Claim::Full => continue,
                    }
                    left -= 1;
                }
            });
        }
        while seen.len() < 10_000 {
            seen.extend(read(ring));
        }
    });
    assert_eq!(seen, (0..20_000).step_by(2).collect::<Vec<_>>());
}

#[test]
fn records_behind_those_of_killed_writers_are_salvaged() {
    let (cursors, words) = storage(16);
    let ring = Ring::new(&cursors, &words);
    let _never_begun = ring.reserve(2);
    let half_written = ring.reserve(2).unwrap().position;
    ring.word(half_written).store(Header::of(&CounterValues::default(), &[]).0 | PENDING, Relaxed);
    ring.word(half_written + 1).store(u64::MAX, Relaxed);
    ring.write(&CounterValues { id: 9 }, &[]);
    assert_eq!(read(ring), []);
    let mut out = Vec::new();
    ring.peek(&mut out, usize::MAX, true).unwrap();
    assert_eq!(ids(&out), [9]);
}

#[test]
fn a_new_reader_frees_what_a_killed_one_had_read() {
    let (cursors, words) = storage(4);
    let ring = Ring::new(&cursors, &words);
    assert_eq!([1, 2].map(|id| ring.write(&CounterValues { id }, &[])), [true; 2]);
    cursors.read.store(77 << POSITION_BITS | 2, Relaxed);
    assert_eq!(ring.take_over(), 77);
    assert!(ring.write(&CounterValues { id: 3 }, &[]));
    assert_eq!(read(ring), [2, 3]);
}

#[test]
fn scribbled_memory_never_yields_a_broken_record() {
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut random = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        state.rotate_left(29) & [u64::MAX, 0x3f, 0x8000_000f_0003_000f][(state >> 40) as usize % 3]
    };
    for _ in 0..20_000 {
        let (cursors, words) = storage(32);
        words.iter().chain([&*cursors.head, &cursors.read, &cursors.freed]).for_each(|w| w.store(random(), Relaxed));
        let (ring, mut out) = (Ring::new(&cursors, &words), Vec::new());
        ring.take_over();
        let _ = ring.peek(&mut out, usize::MAX, true);
        assert_eq!(frames(&out).map(|frame| frame.words().len()).sum::<usize>(), out.len());
    }
}
