//! SOP1, SOP2, SOPC and SOPK.

use super::decoded::Decoded;
use super::operand::{LITERAL, Place, places};
use crate::Arch;
use crate::encoding::{Bits, Family};
use crate::table::{Form, ScalarKernel, Type, scalar};
use crate::wave::{EXEC, SCC};

pub struct Scalar {
    pub kernel: ScalarKernel,
    pub inputs: [Place; 5],
    pub input_count: u8,
    pub destination: u8,
    pub result_words: u8,
    pub sets_scc: bool,
    pub form: Form,
}

pub(super) fn decode(arch: Arch, bits: Bits, family: Family, opcode: u32) -> Option<Decoded<Scalar>> {
    let (first, second, destination) = (bits.field(0, 8), bits.field(8, 8), bits.field(16, 7));
    let (operation, mut numbers) = match family {
        Family::Sop2 => (scalar::sop2(arch, opcode)?, [first, second]),
        Family::Sopc => (scalar::sopc(arch, opcode)?, [first, second]),
        Family::Sop1 => (scalar::sop1(arch, opcode)?, [first, destination]),
        _ => (scalar::sopk(arch, opcode)?, [LITERAL, destination]),
    };
    if operation.form != Form::Plain {
        numbers[1] = EXEC.into();
    }
    let has_literal = family != Family::Sopk && numbers.contains(&LITERAL);
    let literal = if has_literal { bits.literal() } else { bits.signed_field(0, 16) as u32 };

    let (mut inputs, mut count) = ([Place::Constant(0); 5], 0);
    for (index, &kind) in operation.operands.iter().enumerate() {
        let number = if kind == Type::Flag { SCC.into() } else { numbers[index] };
        inputs[count..][..kind.words()].copy_from_slice(&places(number, kind, literal)?[..kind.words()]);
        count += kind.words();
    }
    let action = Scalar {
        kernel: operation.kernel,
        inputs,
        input_count: count as u8,
        destination: destination as u8,
        result_words: operation.result.words() as u8,
        sets_scc: operation.sets_flag,
        form: operation.form,
    };
    let bytes = if has_literal { 8 } else { 4 };
    Some(Decoded { name: [operation.name, "", "", ""], bytes, class: operation.class, action })
}
