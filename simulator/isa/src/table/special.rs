//! Instructions that are not arithmetic on lanes: control flow, scalar loads and moves between lanes.

use crate::encoding::Family;
use crate::wave::{EXEC, SCC, VCC};
use crate::{Arch, Class};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Special {
    /// Memory is always coherent and instructions complete at once, so waits and cache control do nothing.
    Nothing,
    End,
    Branch,
    /// Branches if this pair of scalar registers is zero, or if it is not.
    BranchIf {
        register: u8,
        zero: bool,
    },
    Call,
    GetPc,
    SetPc,
    SwapPc,
    Barrier,
    GridBarrierInit,
    GridBarrier,
    Sleep,
    SendMessage,
    Trap,
    GetRegister,
    SetRegister,
    SetRegisterToLiteral,
    IndexOn,
    IndexOff,
    SetIndex,
    SetIndexMode,
    MoveFromRelative {
        words: u8,
    },
    MoveToRelative {
        words: u8,
    },
    /// Reads the device's 100 MHz clock times this.
    Clock {
        multiplier: u8,
    },
    ScalarLoad {
        words: u8,
    },
    ReadFirstLane,
    ReadLane,
    WriteLane,
    Swap,
    Swizzle,
    Permute,
    BackwardPermute,
}

pub fn table(arch: Arch, family: Family, opcode: u32) -> Option<(&'static str, Class, Special)> {
    use Class::{Internal, Lds, Message, OtherValu, Salu, Smem};
    use Family::{Ds, Mubuf, Smem as Scalar, Sop1, Sopc, Sopk, Sopp, Valu};
    use Special::*;
    Some(match (family, opcode) {
        (Sopk, 17) => ("s_getreg_b32", Salu, GetRegister),
        (Sopk, 18) => ("s_setreg_b32", Salu, SetRegister),
        (Sopk, 20) => ("s_setreg_imm32_b32", Salu, SetRegisterToLiteral),
        (Sopk, 21) => ("s_call_b64", Salu, Call),
        (Sop1, 28) => ("s_getpc_b64", Salu, GetPc),
        (Sop1, 29) => ("s_setpc_b64", Salu, SetPc),
        (Sop1, 30) => ("s_swappc_b64", Salu, SwapPc),
        (Sop1, 42) => ("s_movrels_b32", Salu, MoveFromRelative { words: 1 }),
        (Sop1, 43) => ("s_movrels_b64", Salu, MoveFromRelative { words: 2 }),
        (Sop1, 44) => ("s_movreld_b32", Salu, MoveToRelative { words: 1 }),
        (Sop1, 45) => ("s_movreld_b64", Salu, MoveToRelative { words: 2 }),
        (Sop1, 50) => ("s_set_gpr_idx_idx", Salu, SetIndex),
        (Sopc, 17) => ("s_set_gpr_idx_on", Salu, IndexOn),
        (Sopp, 0) => ("s_nop", Internal, Nothing),
        (Sopp, 1) => ("s_endpgm", Internal, End),
        (Sopp, 2) => ("s_branch", Class::Branch, Branch),
        (Sopp, 3) => ("s_wakeup", Internal, Nothing),
        (Sopp, 4) => ("s_cbranch_scc0", Class::Branch, BranchIf { register: SCC, zero: true }),
        (Sopp, 5) => ("s_cbranch_scc1", Class::Branch, BranchIf { register: SCC, zero: false }),
        (Sopp, 6) => ("s_cbranch_vccz", Class::Branch, BranchIf { register: VCC, zero: true }),
        (Sopp, 7) => ("s_cbranch_vccnz", Class::Branch, BranchIf { register: VCC, zero: false }),
        (Sopp, 8) => ("s_cbranch_execz", Class::Branch, BranchIf { register: EXEC, zero: true }),
        (Sopp, 9) => ("s_cbranch_execnz", Class::Branch, BranchIf { register: EXEC, zero: false }),
        (Sopp, 10) => ("s_barrier", Internal, Barrier),
        (Sopp, 12) => ("s_waitcnt", Internal, Nothing),
        (Sopp, 14) => ("s_sleep", Internal, Sleep),
        (Sopp, 15) => ("s_setprio", Internal, Nothing),
        (Sopp, 16) => ("s_sendmsg", Message, SendMessage),
        (Sopp, 18) => ("s_trap", Internal, Trap),
        (Sopp, 19) => ("s_icache_inv", Internal, Nothing),
        (Sopp, 20) => ("s_incperflevel", Internal, Nothing),
        (Sopp, 21) => ("s_decperflevel", Internal, Nothing),
        (Sopp, 22) => ("s_ttracedata", Internal, Nothing),
        (Sopp, 28) => ("s_set_gpr_idx_off", Salu, IndexOff),
        (Sopp, 29) => ("s_set_gpr_idx_mode", Salu, SetIndexMode),
        (Scalar, 0) => ("s_load_dword", Smem, ScalarLoad { words: 1 }),
        (Scalar, 1) => ("s_load_dwordx2", Smem, ScalarLoad { words: 2 }),
        (Scalar, 2) => ("s_load_dwordx4", Smem, ScalarLoad { words: 4 }),
        (Scalar, 3) => ("s_load_dwordx8", Smem, ScalarLoad { words: 8 }),
        (Scalar, 4) => ("s_load_dwordx16", Smem, ScalarLoad { words: 16 }),
        (Scalar, 32) => ("s_dcache_inv", Smem, Nothing),
        (Scalar, 33) => ("s_dcache_wb", Smem, Nothing),
        (Scalar, 34) => ("s_dcache_inv_vol", Smem, Nothing),
        (Scalar, 35) => ("s_dcache_wb_vol", Smem, Nothing),
        // The shader clocks of an MI210 and an MI300X are 1.7 and 2.1 GHz.
        (Scalar, 36) => ("s_memtime", Smem, Clock { multiplier: if arch == Arch::Gfx90a { 17 } else { 21 } }),
        (Scalar, 37) => ("s_memrealtime", Smem, Clock { multiplier: 1 }),
        (Valu, 0x140) => ("v_nop", OtherValu, Nothing),
        (Valu, 0x142) => ("v_readfirstlane_b32", OtherValu, ReadFirstLane),
        (Valu, 0x191) => ("v_swap_b32", OtherValu, Swap),
        (Valu, 0x289) => ("v_readlane_b32", OtherValu, ReadLane),
        (Valu, 0x28a) => ("v_writelane_b32", OtherValu, WriteLane),
        (Ds, 20) => ("ds_nop", Lds, Nothing),
        (Ds, 61) => ("ds_swizzle_b32", Lds, Swizzle),
        (Ds, 62) => ("ds_permute_b32", Lds, Permute),
        (Ds, 63) => ("ds_bpermute_b32", Lds, BackwardPermute),
        (Ds, 153) => ("ds_gws_init", Internal, GridBarrierInit),
        (Ds, 157) => ("ds_gws_barrier", Internal, GridBarrier),
        (Mubuf, 40) => ("buffer_wbl2", Internal, Nothing),
        (Mubuf, 41) => (if arch == Arch::Gfx90a { "buffer_invl2" } else { "buffer_inv" }, Internal, Nothing),
        (Mubuf, 62) if arch == Arch::Gfx90a => ("buffer_wbinvl1", Internal, Nothing),
        (Mubuf, 63) if arch == Arch::Gfx90a => ("buffer_wbinvl1_vol", Internal, Nothing),
        _ => return None,
    })
}
