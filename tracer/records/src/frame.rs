//! How a record is laid out in 64-bit words: a header, the fixed part, then trailing bytes padded with zeros.

use bytemuck::Pod;

/// The most bytes that can follow a record, and so the longest name or message.
pub const MAX_TAIL_BYTES: usize = 1 << 20;

/// The fixed part of one kind of record.
pub trait Body: Pod {
    const KIND: u16;

    /// Its words up to the last that is not zero, since a reader fills in the rest.
    #[inline]
    fn words(&self) -> &[u64] {
        let words: &[u64] = bytemuck::cast_slice(std::slice::from_ref(self));
        // Reading a word that was just written in two halves would stall the processor.
        let halves: &[u32] = bytemuck::cast_slice(words);
        &words[..=halves.iter().rposition(|&half| half != 0).unwrap_or(0) / 2]
    }

    /// Appends the whole record to `out`. A tail is cut at [`MAX_TAIL_BYTES`].
    fn encode(&self, tail: &[u8], out: &mut Vec<u64>) {
        let header = Header::of(self, tail);
        out.push(header.0);
        out.extend_from_slice(self.words());
        out.extend(header.tail_words(tail));
    }
}

/// A record's first word. Bits 0-15 hold its kind, which is never 0; bits 16-31 the words in its fixed
/// part; bits 32-62 the bytes in its tail. Bit 63 is left to the transport.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header(pub u64);

impl Header {
    #[inline]
    pub fn of<B: Body>(body: &B, tail: &[u8]) -> Self {
        let tail_bytes = tail.len().min(MAX_TAIL_BYTES) as u64;
        Self(u64::from(B::KIND) | (body.words().len() as u64) << 16 | tail_bytes << 32)
    }

    #[inline]
    pub fn kind(self) -> u16 {
        self.0 as u16
    }

    /// The length of the whole record, or `None` if no writer makes such a header.
    #[inline]
    pub fn checked_words(self) -> Option<usize> {
        (self.kind() != 0 && self.tail_bytes() <= MAX_TAIL_BYTES).then(|| self.words())
    }

    #[inline]
    pub fn words(self) -> usize {
        1 + self.fixed_words() + self.tail_bytes().div_ceil(8)
    }

    /// As much of `tail` as this header announces, as padded words.
    #[inline]
    pub fn tail_words(self, tail: &[u8]) -> impl Iterator<Item = u64> {
        tail[..self.tail_bytes()].chunks(8).map(|chunk| {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            u64::from_le_bytes(word)
        })
    }

    #[inline]
    fn fixed_words(self) -> usize {
        usize::from((self.0 >> 16) as u16)
    }

    #[inline]
    fn tail_bytes(self) -> usize {
        (self.0 >> 32) as usize
    }
}

/// One whole encoded record.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a>(&'a [u64]);

impl<'a> Frame<'a> {
    /// The record at the start of `words`, if it is whole and its header is valid.
    #[inline]
    pub fn first(words: &'a [u64]) -> Option<Self> {
        words.get(..Header(*words.first()?).checked_words()?).map(Self)
    }

    #[inline]
    pub fn header(self) -> Header {
        Header(self.0[0])
    }

    #[inline]
    pub fn words(self) -> &'a [u64] {
        self.0
    }

    /// Its fixed part as a `B`, whose fields are zero where the record has none.
    #[inline]
    pub fn body<B: Pod>(self) -> B {
        let (mut body, fixed) = (B::zeroed(), &self.0[1..=self.header().fixed_words()]);
        // Going word by word keeps the body in registers, which a copy of varying length would not.
        for (at, bytes) in bytemuck::bytes_of_mut(&mut body).as_chunks_mut().0.iter_mut().enumerate() {
            *bytes = fixed.get(at).map_or(0, |word| *word).to_ne_bytes();
        }
        body
    }

    pub(crate) fn tail(self) -> &'a [u8] {
        &bytemuck::cast_slice(&self.0[1 + self.header().fixed_words()..])[..self.header().tail_bytes()]
    }
}

/// The records in `words`, up to the first that is cut short or damaged.
pub fn frames(mut words: &[u64]) -> impl Iterator<Item = Frame<'_>> {
    std::iter::from_fn(move || {
        let frame = Frame::first(words)?;
        words = &words[frame.0.len()..];
        Some(frame)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Completed, Record, Text, TextId};

    #[test]
    fn a_record_has_the_documented_layout() {
        let mut words = Vec::new();
        Text { id: TextId(7), ..Text::default() }.encode(b"abcdefghi", &mut words);
        assert_eq!(words, [0x9_0001_0003, 7, 0x6867_6665_6463_6261, 0x69]);
        let decoded = Frame::first(&words).unwrap().decode();
        assert_eq!(decoded, Some(Record::Text(Text { id: TextId(7), ..Text::default() }, b"abcdefghi")));
    }

    #[test]
    fn records_of_other_releases_are_padded_cut_or_skipped() {
        let (shorter, longer, unknown) = ([0x1_000c, 5], [0x5_000c, 5, 6, 7, 0, 99], [0x1_7fff, 1]);
        let words = [&shorter[..], &unknown, &longer].concat();
        let decoded: Vec<_> = frames(&words).map(Frame::decode).collect();
        let completed = |start, end| Some(Record::Completed(Completed { id: 5, start, end, ..Completed::default() }));
        assert_eq!(decoded, [completed(0, 0), None, completed(6, 7)]);
    }

    #[test]
    fn cut_and_damaged_records_end_the_stream() {
        for words in [&[0x4_000c, 1, 2][..], &[0, 0], &[u64::MAX, 0]] {
            assert_eq!(frames(words).count(), 0);
        }
    }
}
