//! Counts, turns and errors, on kernels short enough to work out by hand. `llvm-mc` gave the encodings.

mod support;

use rocprof_sim_isa::{Access, Arch, Chip, Class, Error, Fault, Interpreter, Progress};
use support::{CHIP, DATA, ENTRY, launch};

const END: u32 = 0xbf810000;

#[rustfmt::skip]
const LOOP_THEN_STORE: &[u32] = &[
    0xbe840083,             // s_mov_b32 s4, 3
    0x02020301,             // v_add_f32 v1, v1, v1
    0xd1cc0002, 0x040a0502, // v_fma_f64 v[2:3], v[2:3], v[2:3], v[2:3]
    0x80848104,             // s_sub_u32 s4, s4, 1
    0xbf078004,             // s_cmp_lg_u32 s4, 0
    0xbf85fffa,             // s_cbranch_scc1 -6
    0x24020082,             // v_lshlrev_b32 v1, 2, v0
    0xd81a0000, 0x00000001, // ds_write_b32 v1, v0
    0xbf8a0000,             // s_barrier
    0xc0020140, 0x00000000, // s_load_dword s5, s[0:1], 0
    0xdc708000, 0x00000001, // global_store_dword v1, v0, s[0:1]
    END,
];

fn error_of(kernel: &[u32], workgroup: u32) -> Error {
    let (mut gpu, mut dispatch) = launch(kernel, 64, workgroup);
    Interpreter::new(CHIP).run(&mut dispatch, &mut gpu, 1000).unwrap_err()
}

#[test]
fn counts_are_exact_however_the_run_is_divided() {
    for budget in [1, 7, u64::MAX] {
        // Five workgroups of two waves, and a sixth of 30 work-items.
        let (mut gpu, mut dispatch) = launch(LOOP_THEN_STORE, 530, 100);
        let mut interpreter = Interpreter::new(CHIP);
        while interpreter.run(&mut dispatch, &mut gpu, budget).unwrap() != Progress::Finished {}

        let counts = dispatch.counts();
        assert_eq!(counts.waves, 11);
        let per_wave = [
            (Class::Salu, 7),
            (Class::AddF32, 3),
            (Class::FmaF64, 3),
            (Class::Branch, 3),
            (Class::Int32, 1),
            (Class::Lds, 1),
            (Class::Smem, 1),
            (Class::FlatWrite, 1),
            (Class::Internal, 2),
        ];
        for (class, count) in per_wave {
            assert_eq!(counts[class], count * 11, "{class:?}");
        }
        assert_eq!((counts.instructions(), counts.valu(), counts.valu_lanes), (22 * 11, 7 * 11, 7 * 530));
        let waves: Vec<u64> = dispatch.counts_by_engine().iter().map(|engine| engine.waves).collect();
        assert_eq!(waves, [4, 3, 2, 2]);
        assert!(gpu.data[..100].iter().copied().eq(0..100) && gpu.data[100] == 0);
    }
}

#[test]
fn the_device_sees_global_requests_and_not_lds() {
    let (mut gpu, mut dispatch) = launch(LOOP_THEN_STORE, 5, 3);
    assert_eq!(Interpreter::new(CHIP).run(&mut dispatch, &mut gpu, 1000), Ok(Progress::Finished));
    let expected = [
        (0, Access::Read, vec![DATA]),
        (0, Access::Write, vec![DATA, DATA + 4, DATA + 8]),
        (1, Access::Read, vec![DATA]),
        (1, Access::Write, vec![DATA, DATA + 4]),
    ];
    assert_eq!(gpu.requests, expected);
}

#[test]
fn a_buffer_ends_between_words_and_a_wide_access_is_one_request() {
    #[rustfmt::skip]
    let kernel = [
        0xbe820198,             // s_mov_b64 s[2:3], 24
        0x24020084,             // v_lshlrev_b32_e32 v1, 4, v0
        0xe05c1000, 0x84000401, // buffer_load_dwordx4 v[4:7], v1, s[0:3], 4 offen
        0xdc7c8100, 0x00000401, // global_store_dwordx4 v1, v[4:7], s[0:1] offset:256
        0xbefc00c0,             // s_mov_b32 m0, 64
        0xe0511000, 0x80000001, // buffer_load_dword v1, s[0:3], 0 offen lds
        0x24020082,             // v_lshlrev_b32_e32 v1, 2, v0
        0xd86c0040, 0x02000001, // ds_read_b32 v2, v1 offset:64
        0xdc708200, 0x00000201, // global_store_dword v1, v2, s[0:1] offset:512
        END,
    ];
    let (mut gpu, mut dispatch) = launch(&kernel, 3, 3);
    gpu.data.iter_mut().zip(1..).for_each(|(word, value)| *word = value);
    assert_eq!(Interpreter::new(CHIP).run(&mut dispatch, &mut gpu, 1000), Ok(Progress::Finished));
    assert_eq!(gpu.data[64..76], [2, 3, 4, 5, 6, 0, 0, 0, 0, 0, 0, 0]);
    assert_eq!(gpu.data[128..131], [1, 5, 0]);
    assert_eq!((gpu.requests.len(), &gpu.requests[0]), (4, &(0, Access::Read, vec![DATA + 4, DATA + 20])));
}

#[test]
fn workgroups_that_wait_for_each_other_finish() {
    #[rustfmt::skip]
    let wait_for_forty = [
        0x7e020280,             // v_mov_b32 v1, 0
        0x7e040281,             // v_mov_b32 v2, 1
        0xdd088000, 0x00000201, // global_atomic_add v1, v2, s[0:1]
        0xdc518000, 0x03000001, // global_load_dword v3, v1, s[0:1] glc
        0x7d9806a8,             // v_cmp_gt_u32 vcc, 40, v3
        0xbf87fffc,             // s_cbranch_vccnz -4
        END,
    ];
    let (mut gpu, mut dispatch) = launch(&wait_for_forty, 40, 1);
    assert_eq!(Interpreter::new(CHIP).run(&mut dispatch, &mut gpu, 50_000_000), Ok(Progress::Finished));
    assert_eq!(gpu.data[0], 40);
}

#[test]
fn sleeping_waves_fill_the_gpu_and_then_let_the_device_rest() {
    // s_sleep 1; s_branch -2
    let (mut gpu, mut dispatch) = launch(&[0xbf8e0001, 0xbf82fffe], 1000 * 256, 256);
    assert_eq!(Interpreter::new(CHIP).run(&mut dispatch, &mut gpu, u64::MAX), Ok(Progress::Waiting));
    assert_eq!(dispatch.counts().waves, u64::from(CHIP.compute_units) * 32);
}

#[test]
fn code_replaced_at_the_same_address_is_decoded_again() {
    let mut interpreter = Interpreter::new(CHIP);
    let mut run = |kernel| {
        let (mut gpu, mut dispatch) = launch(kernel, 1, 1);
        interpreter.run(&mut dispatch, &mut gpu, 10)
    };
    assert_eq!(run(&[END]), Ok(Progress::Finished));
    assert_eq!(run(&[0xbf920002]), Err(Error { pc: ENTRY, fault: Fault::Trap(2) }));
}

#[test]
fn what_cannot_run_is_named_with_its_address() {
    let cases: [(&[u32], &str); 3] = [
        // s_nop 0; v_cubeid_f32 v0, v0, v1, v0
        (&[0xbf800000, 0xd1c40000, 0x04020300], "v_cubeid_f32 [D1C40000 04020300] at pc 0x100104"),
        // v_mov_b32 v200, 0
        (
            &[0x7f900280, END],
            "v_mov_b32 [7F900280 BF810000] with a register that the kernel does not have at pc 0x100100",
        ),
        // s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 1; v_add_f32 v1, v1, v1
        (
            &[0xba000801, 1, 0x02020301, END],
            "v_add_f32 [02020301 BF810000] in a rounding mode other than to nearest at pc 0x100108",
        ),
    ];
    for (kernel, message) in cases {
        assert_eq!(error_of(kernel, 64).to_string(), format!("unsupported instruction {message}"));
    }
}

#[test]
fn bad_addresses_and_sizes_are_faults() {
    // v_mov_b32 v1, 0; global_store_dword v1, v0, s[0:1] offset:-4
    let fault = Fault::Memory { address: DATA - 4, access: Access::Write };
    assert_eq!(error_of(&[0x7e020280, 0xdc709ffc, 1, END], 64), Error { pc: ENTRY + 4, fault });
    // s_branch 0x1000
    let pc = ENTRY + 4 + 0x4000;
    assert_eq!(error_of(&[0xbf821000], 64), Error { pc, fault: Fault::Memory { address: pc, access: Access::Fetch } });
    for workgroup in [0, 1025] {
        assert!(matches!(error_of(&[END], workgroup).fault, Fault::InvalidDispatch(_)));
    }
}

#[test]
fn random_words_never_panic() {
    let mut state = 0x2545_f491_4f6c_dd1d_u64;
    let mut random = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 32) as u32
    };
    for arch in [Arch::Gfx90a, Arch::Gfx942] {
        let mut interpreter = Interpreter::new(Chip { arch, ..CHIP });
        let mut finished = 0;
        for _ in 0..100_000 {
            let (mut gpu, mut dispatch) = launch(&[random(), random(), END, END], 64, 64);
            finished += u32::from(interpreter.run(&mut dispatch, &mut gpu, 20) == Ok(Progress::Finished));
        }
        assert!(finished > 100, "only {finished} random kernels were valid");
    }
}
