//! The instruction set: one row for each opcode, with its name, its class for counting and its meaning.
//!
//! Opcodes, names and meanings are those of AMD's CDNA 2 and CDNA 3 instruction set manuals.

mod compare;
mod float;
mod integer;
mod math;
pub mod matrix;
pub mod memory;
pub mod missing;
mod packed;
pub mod scalar;
pub mod special;
mod value;

pub use compare::comparison_name;
pub use integer::saturating;
pub use math::{flush, from_half, to_half};
pub use value::{Operand, Outcome, Type};

use crate::simd::{Inputs, Outputs};
use crate::{Arch, Class};

/// Vector opcodes are numbered as in the VOP3 encoding, where the short encodings start here.
pub const VOP2_BASE: u32 = 0x100;
pub const VOP1_BASE: u32 = 0x140;
pub const VOP3_BASE: u32 = 0x1c0;
pub const VOP3P_BASE: u32 = 0x380;

/// The input words of a scalar operation: two 64-bit values and SCC at most.
pub type ScalarInputs = [u32; 5];
pub type ScalarKernel = fn(&ScalarInputs) -> [u32; 3];
pub type VectorKernel = fn(&Inputs, &mut Outputs);

/// An arithmetic operation.
#[derive(Clone, Copy)]
pub struct Operation<Kernel> {
    pub name: &'static str,
    pub class: Class,
    pub form: Form,
    pub operands: &'static [Type],
    pub result: Type,
    pub sets_flag: bool,
    pub kernel: Kernel,
}

/// How operands are found, where their types do not say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// The second operand and the result are EXEC, and the destination gets its old value.
    SaveExec,
    /// The second operand is EXEC, and the result goes there as well as to the destination.
    WriteExec,
    /// The second operand is the literal.
    LiteralFactor,
    /// The third operand is the literal.
    LiteralAddend,
    /// The third operand is the low four bits of the opcode.
    Compare,
    /// The third operand is the lane's number.
    LaneNumber,
    /// Each operand is a single or a half, as `op_sel_hi` says.
    Mixed,
    /// As `Mixed`, and the result goes to the high half.
    MixedHigh,
    AccumulationRead,
    AccumulationWrite,
    AccumulationMove,
}

pub fn vector(arch: Arch, opcode: u32) -> Option<Operation<VectorKernel>> {
    [compare::table, integer::table, float::table, packed::table].iter().find_map(|table| table(arch, opcode))
}

/// Defines a function from an opcode to its operation. A row is
/// `opcode [if Arch] => name Class [Form] (operands) -> result = meaning;`.
macro_rules! operations {
    ($visibility:vis fn $table:ident -> $kernel:ident; $(
        $opcode:pat $(if $only:ident)? => $name:ident $class:ident $($form:ident)?
        ($($operand:ident: $type:ty),*) -> $result:ty = $meaning:expr;
    )*) => {
        $visibility fn $table(_arch: $crate::Arch, opcode: u32) -> Option<super::Operation<super::$kernel>> {
            use super::{Form, Operand, Operation, Outcome};
            Some(match opcode {
                $($opcode $(if _arch == $crate::Arch::$only)? => Operation {
                    name: stringify!($name),
                    class: $crate::Class::$class,
                    form: [$(Form::$form,)? Form::Plain][0],
                    operands: &[$(<$type as Operand>::TYPE),*],
                    result: <$result as Outcome>::TYPE,
                    sets_flag: <$result as Outcome>::HAS_FLAG,
                    kernel: super::kernel!($kernel ($($operand: $type),*) -> $result = $meaning),
                },)*
                _ => return None,
            })
        }
    };
}

macro_rules! kernel {
    (ScalarKernel ($($operand:ident: $type:ty),*) -> $result:ty = $meaning:expr) => {
        |inputs| {
            let mut used = 0;
            let mut next = || { used += 1; inputs[used - 1] };
            $(let $operand = <$type>::load(&mut next);)*
            <$result as Outcome>::split($meaning)
        }
    };
    (VectorKernel ($($operand:ident: $type:ty),*) -> $result:ty = $meaning:expr) => {
        |inputs, outputs| $crate::simd::each_lane::<$result>(inputs, outputs, #[inline(always)] |inputs, lane| {
            let mut used = 0;
            let mut next = || { used += 1; inputs[used - 1][lane] };
            $(let $operand = <$type>::load(&mut next);)*
            $meaning
        })
    };
}

use {kernel, operations};
