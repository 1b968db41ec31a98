//! Packs a record as its differences from a guess that the reader can make too.
//!
//! Programs loop, so the guess is what followed the last time that the previous record of this kind was seen. Ids and
//! times never repeat, so for them it is the step that is guessed. Every constant here is part of the format.

use rocprof_records::{ApiCall, Body, Completed, Frame, Header, Marker, Submitted};

/// How many of a record's words are guessed, its header included. The rest are stored as they are.
const GUESSED_WORDS: usize = 17;
const CONTEXT_BITS: u32 = 10;

type Words = [u64; GUESSED_WORDS];

/// Why no record could be read.
#[derive(Debug, PartialEq, Eq)]
pub enum Unreadable {
    CutShort,
    Damaged,
}

/// What the records so far say of the next. A writer and its reader keep equal copies.
#[derive(Clone)]
pub struct Guesses {
    /// The last record of each kind, by the kind's low byte.
    last: Vec<Words>,
    /// What came next in each context, with steps in place of its running words.
    next: Vec<Words>,
}

impl Default for Guesses {
    fn default() -> Self {
        Self { last: vec![Words::default(); 1 << u8::BITS], next: vec![Words::default(); 1 << CONTEXT_BITS] }
    }
}

/// The word that best tells a kind's records apart, and a bit for each of its ids and times.
#[inline]
fn habits(kind: u8) -> (usize, u32) {
    match u16::from(kind) {
        Submitted::KIND => (7, 1 << 1 | 1 << 2 | 1 << 11 | 1 << 13),
        Completed::KIND => (0, 1 << 1 | 1 << 2 | 1 << 3),
        ApiCall::KIND => (4, 1 << 1 | 1 << 2 | 1 << 3),
        Marker::KIND => (3, 1 << 1 | 1 << 4),
        _ => (0, 0),
    }
}

// `Words` are too long to be copied or cleared without a call, so these work in place.
impl Guesses {
    #[inline]
    pub fn pack(&mut self, frame: Frame<'_>, out: &mut Vec<u8>) {
        let kind = frame.header().kind() as u8;
        let (last, guess, running) = self.context(kind);
        let (guessed, rest) = frame.words().split_at(frame.words().len().min(GUESSED_WORDS));
        let mut wrong = 0;
        for (at, &word) in guessed.iter().enumerate() {
            let step = word.wrapping_sub(origin(last, running, at));
            wrong |= u64::from(step != guess[at]) << at;
        }
        out.push(kind);
        put_varint(out, wrong);
        for at in set_bits(wrong) {
            let step = guessed[at].wrapping_sub(origin(last, running, at));
            let difference = step.wrapping_sub(std::mem::replace(&mut guess[at], step));
            put_varint(out, difference << 1 ^ (difference as i64 >> 63) as u64);
        }
        last[..guessed.len()].copy_from_slice(guessed);
        rest.iter().for_each(|word| out.extend(word.to_le_bytes()));
    }

    /// Moves the first record of `bytes` to `out`. After an error, only `bytes` has changed.
    #[inline]
    pub fn unpack(&mut self, bytes: &mut &[u8], out: &mut Vec<u64>) -> Result<Header, Unreadable> {
        let (last, steps, running) = self.context(*bytes.split_off_first().ok_or(Unreadable::CutShort)?);
        let mut corrections = *bytes;
        let parts = correct(steps, bytes, u64::wrapping_add).and_then(|()| {
            let words = Header(steps[0]).checked_words().ok_or(Unreadable::Damaged)?;
            let guessed = words.min(GUESSED_WORDS);
            Ok((guessed, bytes.split_off(..8 * (words - guessed)).ok_or(Unreadable::CutShort)?))
        });
        let (guessed, rest) = parts.inspect_err(|_| _ = correct(steps, &mut corrections, u64::wrapping_sub))?;
        out.extend((0..guessed).map(|at| {
            last[at] = steps[at].wrapping_add(origin(last, running, at));
            last[at]
        }));
        out.extend(little_endian(rest));
        Ok(Header(steps[0]))
    }

    #[inline]
    fn context(&mut self, kind: u8) -> (&mut Words, &mut Words, u32) {
        let ((key, running), last) = (habits(kind), &mut self.last[usize::from(kind)]);
        let context = (last[key] ^ u64::from(kind) << 56).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - CONTEXT_BITS);
        (last, &mut self.next[context as usize], running)
    }
}

/// Applies a record's differences to `guess`, up to the first that cannot be read.
#[inline]
fn correct(guess: &mut Words, bytes: &mut &[u8], apply: impl Fn(u64, u64) -> u64) -> Result<(), Unreadable> {
    for at in set_bits(take_varint(bytes)?) {
        let (step, zigzag) = (guess.get_mut(at).ok_or(Unreadable::Damaged)?, take_varint(bytes)?);
        *step = apply(*step, zigzag >> 1 ^ (zigzag & 1).wrapping_neg());
    }
    Ok(())
}

/// As [`Guesses::unpack`], for the versions that stored records as they are.
pub fn take_plain(bytes: &mut &[u8], out: &mut Vec<u64>) -> Result<Header, Unreadable> {
    let header = Header(little_endian(bytes).next().ok_or(Unreadable::CutShort)?);
    let words = header.checked_words().ok_or(Unreadable::Damaged)?;
    out.extend(little_endian(bytes.split_off(..8 * words).ok_or(Unreadable::CutShort)?));
    Ok(header)
}

/// What a word's step counts from.
#[inline]
fn origin(last: &Words, running: u32, at: usize) -> u64 {
    if running >> at & 1 == 0 { 0 } else { last[at] }
}

#[inline]
fn little_endian(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes)
}

#[inline]
fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(at)
    })
}

#[inline]
fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline(always)]
fn take_varint(bytes: &mut &[u8]) -> Result<u64, Unreadable> {
    let (mut value, mut shift) = (0, 0);
    while shift < u64::BITS {
        let byte = *bytes.split_off_first().ok_or(Unreadable::CutShort)?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
        shift += 7;
    }
    Err(Unreadable::Damaged)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rocprof_records::frames;

    use super::*;

    fn packed(words: &[u64]) -> Vec<u8> {
        let (mut guesses, mut bytes) = (Guesses::default(), Vec::new());
        frames(words).for_each(|frame| guesses.pack(frame, &mut bytes));
        bytes
    }

    #[test]
    fn a_record_has_the_documented_layout() {
        let mut words = Vec::new();
        for (id, start, end) in [(1, 10, 20), (2, 30, 40), (3, 50, 59)] {
            Completed::at(id, start, end).encode(&[], &mut words);
        }
        // The header is 0x3000c, and the second record is the first in its context. The third ends 1 ns early.
        let header = [0x98, 0x80, 0x18];
        let expected = [&[12, 0b1111][..], &header, &[2, 20, 40, 12, 0b1111], &header, &[2, 40, 40, 12, 0b1000, 1]];
        assert_eq!(packed(&words), expected.concat());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_records_come_back_however_the_bytes_arrive(
            records in prop::collection::vec(
                (
                    prop_oneof![Just(12), Just(15), Just(20), Just(256), 1..0x8000_u64],
                    prop::collection::vec(prop_oneof![0..3_u64, any::<u64>()], 0..24),
                ),
                0..20,
            ),
        ) {
            let frame = |(kind, body): &(u64, Vec<u64>)| [&[kind | (body.len() as u64) << 16], &body[..]].concat();
            let words: Vec<_> = records.iter().flat_map(frame).collect();
            let (bytes, mut guesses, mut unpacked, mut taken) = (packed(&words), Guesses::default(), Vec::new(), 0);
            for end in 1..=bytes.len() {
                match guesses.unpack(&mut &bytes[taken..end], &mut unpacked) {
                    Ok(_) => taken = end,
                    Err(why) => prop_assert_eq!(why, Unreadable::CutShort),
                }
            }
            prop_assert_eq!(unpacked, words);
        }
    }
}
