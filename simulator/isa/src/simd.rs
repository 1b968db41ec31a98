//! Loops over a wave's lanes, compiled for AVX2 as well as for any CPU and chosen at run time.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};

use crate::table::Outcome;
use crate::wave::{Row, halves, lanes_in};

/// The most 32-bit words that an operation reads: three doubles and a flag.
pub const MAX_INPUTS: usize = 7;

pub type Inputs<'a> = [&'a Row; MAX_INPUTS];

#[derive(Default)]
pub struct Outputs {
    /// The lanes that must be computed.
    pub wanted: u64,
    pub words: [Row; 2],
    /// All ones or zero in each lane.
    pub flags: Row,
}

static HAS_AVX2: AtomicBool = AtomicBool::new(false);

pub fn detect_cpu() {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;
        let found = has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt");
        HAS_AVX2.store(found, Ordering::Relaxed);
    }
}

/// Calls `work`, which must be `#[inline(always)]` to gain anything, with the best instructions that the CPU has.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt"))]
    unsafe fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    // SAFETY: `detect_cpu` found these features.
    if HAS_AVX2.load(Ordering::Relaxed) { unsafe { with_avx2(work) } } else { work() }
}

/// Computes each half of the wave that has a wanted lane, whole: no operation has side effects, and a loop without
/// branches vectorises.
#[inline(always)]
pub fn each_lane<O: Outcome>(inputs: &Inputs, outputs: &mut Outputs, operation: impl Fn(&Inputs, usize) -> O) {
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt"))]
    unsafe fn with_avx2<O: Outcome>(inputs: &Inputs, outputs: &mut Outputs, operation: impl Fn(&Inputs, usize) -> O) {
        let [low, high] = halves(outputs.wanted);
        for half in usize::from(low == 0)..1 + usize::from(high != 0) {
            for lane in 0..32 {
                let lane = half % 2 * 32 + lane;
                outputs.set(lane, operation(inputs, lane));
            }
        }
    }
    // Shared by all operations of a type, to keep the build short.
    #[inline(never)]
    fn portable<O: Outcome>(inputs: &Inputs, outputs: &mut Outputs, operation: &dyn Fn(&Inputs, usize) -> O) {
        lanes_in(outputs.wanted).for_each(|lane| outputs.set(lane, operation(inputs, lane)));
    }
    if HAS_AVX2.load(Ordering::Relaxed) {
        // SAFETY: `detect_cpu` found these features.
        unsafe { with_avx2(inputs, outputs, operation) }
    } else {
        portable(inputs, outputs, &operation)
    }
}

impl Outputs {
    #[inline(always)]
    fn set<O: Outcome>(&mut self, lane: usize, outcome: O) {
        let [low, high, flag] = outcome.split();
        if O::TYPE.words() > 0 {
            self.words[0][lane] = low;
        }
        if O::TYPE.words() > 1 {
            self.words[1][lane] = high;
        }
        if O::HAS_FLAG {
            self.flags[lane] = flag.wrapping_neg();
        }
    }
}
