"""Reads a capture's records, and writes them unpacked, as docs/captures.md describes."""

import collections
import struct
import zlib
from collections.abc import Iterator

WORD = (1 << 64) - 1
GUESSED_WORDS, BLOCK_WORDS, END = 17, 8192, 2
# For each kind, the word that tells its records apart, and its ids and times.
HABITS = {
    15: (7, [1, 2, 11, 13]),
    12: (0, [1, 2, 3]),
    20: (4, [1, 2, 3]),
    22: (3, [1, 4]),
}


def varint(data: Iterator[int]) -> int:
    byte = next(data)
    return byte if byte < 0x80 else byte - 0x80 | varint(data) << 7


def records(capture: bytes) -> Iterator[bytes]:
    """Those of a whole capture of version 3."""
    assert capture.startswith(b"RPRSCAP\n\3"), capture[:16]
    lasts: dict[int, list[int]] = collections.defaultdict(lambda: [0] * GUESSED_WORDS)
    guesses: dict[int, list[int]] = collections.defaultdict(lambda: [0] * GUESSED_WORDS)
    data, in_block = iter(capture[16:-8]), 0
    for kind in data:
        (key, running), last = HABITS.get(kind, (0, [])), lasts[kind]
        guess = guesses[((last[key] ^ kind << 56) * 0x9E3779B97F4A7C15 & WORD) >> 54]
        wrong = varint(data)
        for at in (at for at in range(GUESSED_WORDS) if wrong >> at & 1):
            zigzag = varint(data)
            guess[at] = guess[at] + (zigzag >> 1 ^ -(zigzag & 1)) & WORD
        words = 1 + (guess[0] >> 16 & 0xFFFF) + ((guess[0] >> 32) + 7) // 8
        guessed = min(words, GUESSED_WORDS)
        for at in range(guessed):
            last[at] = guess[at] + (last[at] if at in running else 0) & WORD
        rest = bytes(next(data) for _ in range(8 * (words - guessed)))
        yield struct.pack(f"<{guessed}Q", *last[:guessed]) + rest
        in_block += words
        if in_block >= BLOCK_WORDS and kind != END:
            in_block, _seal = 0, [next(data) for _ in range(8)]


def fixed_parts(capture: bytes, wanted: int) -> Iterator[bytes]:
    for record in records(capture):
        kind, words = struct.unpack_from("<HH", record)
        if kind == wanted:
            yield record[8 : 8 + 8 * words] + bytes(256)


def without_host(capture: bytes) -> bytes:
    """The capture in version 2, which needs no packing, with a neutral host name."""
    first, *others = records(capture)
    _, words, size = struct.unpack_from("<HHI", first)
    text = b"gpu-host\0" + first[8 + 8 * words :][:size].partition(b"\0")[2]
    first = first[:4] + struct.pack("<I", len(text)) + first[8 : 8 + 8 * words] + text
    out, block = b"RPRSCAP\n" + struct.pack("<Q", 2), b""
    for record in [first + bytes(-len(text) % 8), *others]:
        block += record
        is_last = struct.unpack_from("<H", record)[0] == END
        if is_last or len(block) >= 8 * BLOCK_WORDS:
            tag = b"\0\0\xe0\xfc" if is_last else b"\0\0\xb1\xfc"
            out, block = out + block + tag + struct.pack("<I", zlib.crc32(block)), b""
    return out
