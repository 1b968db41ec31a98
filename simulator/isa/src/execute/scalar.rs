//! The scalar ALU.

use crate::decode::scalar::Scalar;
use crate::table::Form;
use crate::wave::{EXEC, SCC, Wave, join};

#[inline(always)]
pub fn execute(wave: &mut Wave, instruction: &Scalar) {
    let mut inputs = [0; 5];
    for (input, place) in inputs.iter_mut().zip(&instruction.inputs).take(instruction.input_count.into()) {
        *input = place.uniform(wave);
    }
    let [low, high, scc] = (instruction.kernel)(&inputs);
    match (instruction.result_words, instruction.form) {
        (0, _) => {}
        (1, _) => wave.set_sgpr(instruction.destination, low),
        (_, Form::Plain) => wave.set_sgpr_pair(instruction.destination, join(low, high)),
        (_, form) => {
            let saved = if form == Form::SaveExec { wave.exec() } else { join(low, high) };
            wave.set_sgpr_pair(instruction.destination, saved);
            wave.set_sgpr_pair(EXEC, join(low, high));
        }
    }
    if instruction.sets_scc {
        wave.set_sgpr(SCC, scc);
    }
}
