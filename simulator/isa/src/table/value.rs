//! The types of operands. The decoder learns an instruction's shape from the signature in its table row.

use half::f16;

use crate::wave::join;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Nothing,
    /// SCC, or a lane's bit of a mask.
    Flag,
    Int16,
    Int32,
    Unsigned64,
    Signed64,
    F16,
    F32,
    F64,
    PairInt16,
    PairF16,
    PairInt32,
    PairF32,
}

impl Type {
    #[inline(always)]
    pub const fn words(self) -> usize {
        match self {
            Type::Nothing => 0,
            Type::Unsigned64 | Type::Signed64 | Type::F64 | Type::PairInt32 | Type::PairF32 => 2,
            _ => 1,
        }
    }

    pub fn is_16_bit(self) -> bool {
        matches!(self, Type::Int16 | Type::F16)
    }

    pub fn is_single(self) -> bool {
        matches!(self, Type::F32 | Type::PairF32)
    }

    pub fn is_float(self) -> bool {
        self.is_single() || matches!(self, Type::F16 | Type::PairF16 | Type::F64)
    }
}

/// What an operation reads.
pub trait Operand {
    const TYPE: Type;

    /// `next` gives the instruction's input words in order.
    fn load(next: &mut impl FnMut() -> u32) -> Self;
}

/// What an operation gives: a value, a flag, or both.
pub trait Outcome {
    const TYPE: Type;
    const HAS_FLAG: bool;

    /// The low word, the high word and the flag.
    fn split(self) -> [u32; 3];
}

macro_rules! values {
    ($($rust:ty: $type:ident, |$next:ident| $load:expr, |$value:ident| $bits:expr;)*) => {$(
        impl Operand for $rust {
            const TYPE: Type = Type::$type;

            #[inline(always)]
            fn load($next: &mut impl FnMut() -> u32) -> Self {
                $load
            }
        }

        impl Outcome for $rust {
            const TYPE: Type = Type::$type;
            const HAS_FLAG: bool = false;

            #[inline(always)]
            fn split(self) -> [u32; 3] {
                let $value = self;
                let bits = u64::from($bits);
                [bits as u32, (bits >> 32) as u32, 0]
            }
        }
    )*};
}

values! {
    u16: Int16, |next| next() as u16, |value| value;
    i16: Int16, |next| next() as i16, |value| value as u16;
    u32: Int32, |next| next(), |value| value;
    i32: Int32, |next| next() as i32, |value| value as u32;
    u64: Unsigned64, |next| join(next(), next()), |value| value;
    i64: Signed64, |next| join(next(), next()) as i64, |value| value as u64;
    f16: F16, |next| f16::from_bits(next() as u16), |value| value.to_bits();
    f32: F32, |next| f32::from_bits(next()), |value| value.to_bits();
    f64: F64, |next| f64::from_bits(join(next(), next())), |value| value.to_bits();
    [u16; 2]: PairInt16, |next| bytemuck::cast(next()), |value| bytemuck::cast::<_, u32>(value);
    [i16; 2]: PairInt16, |next| bytemuck::cast(next()), |value| bytemuck::cast::<_, u32>(value);
    [f16; 2]: PairF16, |next| <[u16; 2]>::load(next).map(f16::from_bits), |value| value.map(f16::to_bits).split()[0];
    [u32; 2]: PairInt32, |next| [next(), next()], |value| join(value[0], value[1]);
    [f32; 2]: PairF32, |next| [f32::load(next), f32::load(next)], |value| join(value[0].to_bits(), value[1].to_bits());
}

impl Operand for bool {
    const TYPE: Type = Type::Flag;

    #[inline(always)]
    fn load(next: &mut impl FnMut() -> u32) -> Self {
        next() != 0
    }
}

impl Outcome for bool {
    const TYPE: Type = Type::Nothing;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn split(self) -> [u32; 3] {
        [0, 0, self.into()]
    }
}

impl<V: Outcome> Outcome for (V, bool) {
    const TYPE: Type = V::TYPE;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn split(self) -> [u32; 3] {
        let [low, high, _] = self.0.split();
        [low, high, self.1.into()]
    }
}
