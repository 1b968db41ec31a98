//! Lane-instructions a second, on one core, for a loop of integer and floating-point arithmetic.

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Instant;

use rocprof_sim_isa::{Interpreter, Progress};

#[rustfmt::skip]
const KERNEL: &[u32] = &[
    0xb00403e8,             // s_movk_i32 s4, 1000
    0x7e0202f2,             // v_mov_b32 v1, 1.0
    0x7e040300,             // v_mov_b32 v2, v0
    0xd1cb0001, 0x03c9e101, // v_fma_f32 v1, v1, 0.5, 1.0
    0x68040102,             // v_add_u32 v2, v2, v0
    0x0a060301,             // v_mul_f32 v3, v1, v1
    0x24080483,             // v_lshlrev_b32 v4, 3, v2
    0x2a040504,             // v_xor_b32 v2, v4, v2
    0x02020701,             // v_add_f32 v1, v1, v3
    0x7d920902,             // v_cmp_lt_u32 vcc, v2, v4
    0x000202f2,             // v_cndmask_b32 v1, 1.0, v1, vcc
    0x80848104,             // s_sub_u32 s4, s4, 1
    0xbf078004,             // s_cmp_lg_u32 s4, 0
    0xbf85fff4,             // s_cbranch_scc1 -12
    0xbf810000,             // s_endpgm
];

fn main() {
    let mut interpreter = Interpreter::new(support::CHIP);
    let mut rates: Vec<f64> = (0..15)
        .map(|_| {
            let (mut gpu, mut dispatch) = support::launch(KERNEL, 64 * 256, 256);
            let start = Instant::now();
            assert_eq!(interpreter.run(&mut dispatch, &mut gpu, u64::MAX), Ok(Progress::Finished));
            dispatch.counts().valu_lanes as f64 / start.elapsed().as_secs_f64() / 1e6
        })
        .collect();
    rates.sort_by(f64::total_cmp);
    println!("million vector lane-instructions a second: median {:.0}, best {:.0}", rates[7], rates[14]);
}
