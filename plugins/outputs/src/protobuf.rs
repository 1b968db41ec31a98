//! The protobuf wire format, appended in one pass.

const VARINT: u32 = 0;
const FIXED_64: u32 = 1;
const LENGTH_DELIMITED: u32 = 2;

/// Appends fields to a message.
pub trait Message {
    fn uint(&mut self, field: u32, value: u64) -> &mut Self;
    fn fixed(&mut self, field: u32, value: u64) -> &mut Self;
    fn string(&mut self, field: u32, value: &str) -> &mut Self;
    fn nested(&mut self, field: u32, fill: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self;
}

impl Message for Vec<u8> {
    #[inline]
    fn uint(&mut self, field: u32, value: u64) -> &mut Self {
        varint(self, (field << 3 | VARINT).into());
        varint(self, value);
        self
    }

    #[inline]
    fn fixed(&mut self, field: u32, value: u64) -> &mut Self {
        varint(self, (field << 3 | FIXED_64).into());
        self.extend_from_slice(&value.to_le_bytes());
        self
    }

    fn string(&mut self, field: u32, value: &str) -> &mut Self {
        varint(self, (field << 3 | LENGTH_DELIMITED).into());
        varint(self, value.len() as u64);
        self.extend_from_slice(value.as_bytes());
        self
    }

    #[inline]
    fn nested(&mut self, field: u32, fill: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        varint(self, (field << 3 | LENGTH_DELIMITED).into());
        // Most lengths take one byte. A longer one pushes the message along.
        let mut position = self.len();
        self.push(0);
        fill(self);
        let mut length = self.len() - position - 1;
        while length >= 0x80 {
            self[position] = length as u8 | 0x80;
            (position, length) = (position + 1, length >> 7);
            self.insert(position, 0);
        }
        self[position] = length as u8;
        self
    }
}

#[inline]
fn varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
