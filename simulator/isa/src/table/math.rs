//! The arithmetic behind the tables, where a GPU's corner cases differ from Rust's.

use half::f16;

#[inline(always)]
pub fn pairwise<T: Copy>(a: [T; 2], b: [T; 2], operation: impl Fn(T, T) -> T) -> [T; 2] {
    [operation(a[0], b[0]), operation(a[1], b[1])]
}

#[inline(always)]
pub fn median<T: Ord + Copy>(a: T, b: T, c: T) -> T {
    a.min(b).max(a.max(b).min(c))
}

/// `width` is at most 64.
pub fn bit_field(value: i128, offset: u32, width: u32, signed: bool) -> u64 {
    let field = value >> offset & ((1 << width) - 1);
    let sign = if signed { (1 << width) >> 1 } else { 0 };
    ((field ^ sign) - sign) as u64
}

#[inline(always)]
pub fn first_bit_low(bits: u64) -> u32 {
    if bits == 0 { !0 } else { bits.trailing_zeros() }
}

#[inline(always)]
pub fn first_bit_high(bits: u64) -> u32 {
    if bits == 0 { !0 } else { bits.leading_zeros() }
}

#[inline(always)]
pub fn first_bit_unlike_sign(value: i32) -> u32 {
    first_bit_high(((value ^ value >> 31) as u64) << 32)
}

fn fields(word: u32, width: u32, signed: bool) -> impl Iterator<Item = i64> {
    (0..32 / width).map(move |index| bit_field(word.into(), index * width, width, signed) as i64)
}

#[inline(never)]
pub fn dot(a: u32, b: u32, addend: i64, width: u32, signed: bool) -> i64 {
    fields(a, width, signed).zip(fields(b, width, signed)).map(|(a, b)| a * b).sum::<i64>() + addend
}

#[inline(never)]
pub fn sum_of_differences(a: u32, b: u32, width: u32) -> u32 {
    fields(a, width, false).zip(fields(b, width, false)).map(|(a, b)| a.abs_diff(b) as u32).sum()
}

/// Turns a denormal into zero.
#[inline(always)]
pub fn flush(value: f32) -> f32 {
    if value.abs() < f32::MIN_POSITIVE { 0f32.copysign(value) } else { value }
}

/// The unfused multiply-add, which never keeps denormals.
#[inline(always)]
pub fn mad(a: f32, b: f32, c: f32) -> f32 {
    flush(flush(flush(a) * flush(b)) + flush(c))
}

/// The sine of an angle in whole turns.
#[inline(always)]
pub fn sin_turns(turns: f32) -> f32 {
    let turns = f64::from(turns - turns.round_ties_even());
    sin_of_quarter_turn(if turns.abs() > 0.25 { 0.5f64.copysign(turns) - turns } else { turns })
}

#[inline(always)]
pub fn cos_turns(turns: f32) -> f32 {
    sin_of_quarter_turn(0.25 - f64::from(turns - turns.round_ties_even()).abs())
}

/// Taylor's series to the 13th power, which is exact to a single's precision and, unlike libm, vectorises.
#[inline(always)]
fn sin_of_quarter_turn(turns: f64) -> f32 {
    let angle = turns * std::f64::consts::TAU;
    let mut series = 1.0;
    for divisor in [12.0 * 13.0, 10.0 * 11.0, 8.0 * 9.0, 6.0 * 7.0, 4.0 * 5.0, 2.0 * 3.0] {
        series = 1.0 - angle * angle * (1.0 / divisor) * series;
    }
    (angle * series) as f32
}

/// The 53 bits of 2/π that the `segment`th step of reducing `angle` needs.
#[inline(never)]
pub fn two_over_pi_segment(angle: f64, segment: u32) -> f64 {
    #[rustfmt::skip]
    const FRACTION: [u64; 19] = [
        0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
        0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
        0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
        0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
    ];
    let exponent = angle.biased_exponent();
    let skipped = (segment & 31) as i32 * 53 + (exponent - 1077).max(0);
    let word = |index: i32| u128::from(FRACTION.get(index as usize).copied().unwrap_or(0));
    let bits = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64) >> (128 - 53);
    (bits as f64).scaled(-53 - skipped + if exponent >= 1968 { 128 } else { 0 })
}

#[inline(never)]
pub fn from_half(value: f16) -> f32 {
    value.to_f32()
}

#[inline(never)]
pub fn to_half(value: f32) -> f16 {
    f16::from_f32(value)
}

pub fn to_half_towards_zero(value: f32) -> f16 {
    let nearest = to_half(value);
    f16::from_bits(nearest.to_bits() - u16::from(from_half(nearest).abs() > value.abs()))
}

/// A single has more than twice a half's precision, so rounding twice does no harm here.
#[inline(never)]
pub fn in_single(a: f16, operation: fn(f32) -> f32) -> f16 {
    to_half(operation(from_half(a)))
}

#[inline(never)]
pub fn in_single2(a: f16, b: f16, operation: fn(f32, f32) -> f32) -> f16 {
    to_half(operation(from_half(a), from_half(b)))
}

pub fn mad_half(a: f16, b: f16, c: f16) -> f16 {
    in_single2(in_single2(a, b, |a, b| a * b), c, |product, c| product + c)
}

#[inline(never)]
pub fn fma_half(a: f16, b: f16, c: f16) -> f16 {
    let exact = f64::from(from_half(a) * from_half(b)) + f64::from(from_half(c));
    // Rounding to the odd single keeps the second rounding from meeting a false tie.
    let nearest = exact as f32;
    let truncated = nearest.to_bits() - u32::from(f64::from(nearest).abs() > exact.abs());
    to_half(f32::from_bits(truncated | u32::from(f64::from(nearest) != exact)))
}

#[inline(never)]
pub fn dot_halves(a: [f16; 2], b: [f16; 2], addend: f32) -> f32 {
    let product = |index: usize| f64::from(from_half(a[index]) * from_half(b[index]));
    (product(0) + product(1) + f64::from(addend)) as f32
}

/// What singles and doubles share.
pub trait Float: Sized {
    const MANTISSA_BITS: u32;

    fn biased_exponent(self) -> i32;
    /// `self` times two to the `power`.
    fn scaled(self, power: i32) -> Self;
    /// C's `frexp`.
    fn mantissa_and_exponent(self) -> (Self, i32);
    /// The distance above the floor, always below 1.
    fn fraction(self) -> Self;
    /// These three prefer a number to NaN, and put -0 below +0.
    fn lesser(self, other: Self) -> Self;
    fn greater(self, other: Self) -> Self;
    fn middle(self, second: Self, third: Self) -> Self;
    /// Scales `self`, one of the other two, so that Newton's steps meet no denormal. True if the quotient is scaled.
    fn scale_for_division(self, denominator: Self, numerator: Self) -> (Self, bool);
    /// The last fused step of a division, which also undoes the scaling.
    fn finish_division(self, factor: Self, quotient: Self, scaled: bool) -> Self;
    /// Gives the quotient `self` its sign and its special cases.
    fn fix_up_division(self, denominator: Self, numerator: Self) -> Self;
}

macro_rules! float {
    ($float:ident, $bits:ident, division_scale: $scale:literal, near_overflow: $near_overflow:literal) => {
        impl Float for $float {
            const MANTISSA_BITS: u32 = $float::MANTISSA_DIGITS - 1;

            #[inline(always)]
            fn biased_exponent(self) -> i32 {
                (self.abs().to_bits() >> Self::MANTISSA_BITS) as i32
            }

            #[inline(always)]
            fn scaled(self, power: i32) -> Self {
                const BIAS: i32 = $float::MAX_EXP - 1;
                let two_to = |power: i32| $float::from_bits(((power + BIAS) as $bits) << Self::MANTISSA_BITS);
                // The remainder is applied first and the extreme factors last, so only one step rounds.
                let down = 1 - BIAS;
                let last = power.clamp(down, BIAS);
                let second = (power - last).clamp(down, BIAS);
                let first = (power - last - second).clamp(down, BIAS);
                self * two_to(first) * two_to(second) * two_to(last)
            }

            #[inline(always)]
            fn mantissa_and_exponent(self) -> (Self, i32) {
                let denormal = self.abs() < $float::MIN_POSITIVE;
                let normal = if denormal { self * (1u128 << 64) as $float } else { self };
                let exponent = normal.biased_exponent() - ($float::MAX_EXP - 2) - if denormal { 64 } else { 0 };
                let mantissa = $float::from_bits(normal.to_bits() & !$float::INFINITY.to_bits() | $float::to_bits(0.5));
                if self == 0.0 || !self.is_finite() { (self, 0) } else { (mantissa, exponent) }
            }

            #[inline(always)]
            fn fraction(self) -> Self {
                let fraction = self - self.floor();
                if fraction == 1.0 { 1.0 - $float::EPSILON / 2.0 } else { fraction }
            }

            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                if self == other { $float::from_bits(self.to_bits() | other.to_bits()) } else { self.min(other) }
            }

            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                if self == other { $float::from_bits(self.to_bits() & other.to_bits()) } else { self.max(other) }
            }

            #[inline(always)]
            fn middle(self, second: Self, third: Self) -> Self {
                let (low, high) = (self.lesser(second), self.greater(second));
                let any_nan = self.is_nan() || second.is_nan() || third.is_nan();
                if any_nan { low.lesser(third) } else { low.greater(high.lesser(third)) }
            }

            #[inline(always)]
            fn scale_for_division(self, denominator: Self, numerator: Self) -> (Self, bool) {
                let (up, down) = ($float::scaled(1.0, $scale), $float::scaled(1.0, -$scale));
                let only = |operand: Self, factor: Self| if self == operand { factor } else { 1.0 };
                let tiny_reciprocal = denominator.abs() > $float::MIN_POSITIVE.recip();
                let tiny_quotient = (numerator / denominator).abs() < $float::MIN_POSITIVE;
                let (factor, scaled) = if numerator == 0.0 || denominator == 0.0 {
                    ($float::NAN, false)
                } else if numerator.biased_exponent() - denominator.biased_exponent() >= $near_overflow {
                    (only(denominator, up), true)
                } else if denominator.biased_exponent() == 0 {
                    (up, false)
                } else if tiny_reciprocal {
                    (if tiny_quotient { only(denominator, down) } else { down }, tiny_quotient)
                } else if tiny_quotient {
                    (only(numerator, up), true)
                } else {
                    (if numerator.biased_exponent() <= $float::MANTISSA_DIGITS as i32 { up } else { 1.0 }, false)
                };
                (self * factor, scaled)
            }

            #[inline(always)]
            fn finish_division(self, factor: Self, quotient: Self, scaled: bool) -> Self {
                let (up, down) = ($float::scaled(1.0, $scale), $float::scaled(1.0, -$scale));
                let sum = self.mul_add(factor, quotient);
                if !scaled {
                    return sum;
                } else if quotient.abs() >= 1.0 {
                    return sum * up;
                }
                // A GPU rounds once. A tie between two denormals that the first rounding made is broken by its error.
                let tie = (sum - sum * down * up).abs() == $float::from_bits(1) * up / 2.0;
                let error = self.mul_add(factor, quotient - sum);
                let nudged = if error > 0.0 { sum.next_up() } else { sum.next_down() };
                down * if tie && error != 0.0 { nudged } else { sum }
            }

            #[inline(always)]
            fn fix_up_division(self, denominator: Self, numerator: Self) -> Self {
                let ordinary = |value: Self| value.is_finite() && value != 0.0;
                let exact = numerator / denominator;
                let usable = ordinary(denominator) && ordinary(numerator) && ordinary(exact);
                if usable { self.copysign(exact) } else { exact }
            }
        }
    };
}

float!(f32, u32, division_scale: 64, near_overflow: 96);
float!(f64, u64, division_scale: 128, near_overflow: 768);
