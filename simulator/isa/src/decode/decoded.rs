//! What the decoder of each encoding returns.

use crate::Class;

pub struct Decoded<A> {
    /// The mnemonic in pieces, so that decoding builds no string.
    pub name: [&'static str; 4],
    pub bytes: u8,
    pub class: Class,
    pub action: A,
}

impl<A> Decoded<A> {
    pub fn map<B>(self, wrap: impl FnOnce(A) -> B) -> Decoded<B> {
        Decoded { name: self.name, bytes: self.bytes, class: self.class, action: wrap(self.action) }
    }
}
