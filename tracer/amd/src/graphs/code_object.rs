//! Reads kernels' arguments from the metadata of a code object, trusting nothing in it.

use object::LittleEndian;
use object::elf::{FileHeader64, NoteType};
use object::read::elf::{FileHeader, ProgramHeader};
use serde::Deserialize;

const NT_AMDGPU_METADATA: NoteType = NoteType(32);

/// One of the arguments that the program passes; the runtime's hidden ones are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Argument {
    pub offset: u32,
    pub size: u32,
    pub is_pointer: bool,
}

/// Each kernel's symbol and arguments. Empty if the metadata cannot be read.
pub fn kernel_arguments(image: &[u8]) -> Vec<(&str, Vec<Argument>)> {
    let kernels = metadata(image).into_iter().flat_map(|metadata| metadata.kernels);
    kernels.map(|kernel| (kernel.symbol, kernel.passed_arguments())).collect()
}

/// The parts that we need of what LLVM's `AMDGPUUsage` describes as code object metadata, version 3 and later.
#[derive(Deserialize)]
struct Metadata<'a> {
    #[serde(rename = "amdhsa.kernels", borrow)]
    kernels: Vec<KernelMetadata<'a>>,
}

#[derive(Deserialize)]
struct KernelMetadata<'a> {
    #[serde(rename = ".symbol")]
    symbol: &'a str,
    #[serde(rename = ".kernarg_segment_size")]
    buffer_size: u32,
    #[serde(rename = ".args", default, borrow)]
    arguments: Vec<ArgumentMetadata<'a>>,
}

#[derive(Deserialize)]
struct ArgumentMetadata<'a> {
    #[serde(rename = ".offset")]
    offset: u32,
    #[serde(rename = ".size")]
    size: u32,
    #[serde(rename = ".value_kind")]
    kind: &'a str,
}

impl KernelMetadata<'_> {
    /// Stops at an argument that lies outside the kernel's buffer, since these places are read without a check.
    fn passed_arguments(&self) -> Vec<Argument> {
        let passed = self.arguments.iter().map_while(|&ArgumentMetadata { offset, size, kind }| {
            let is_passed = !kind.starts_with("hidden_") && offset.checked_add(size)? <= self.buffer_size;
            is_passed.then_some(Argument { offset, size, is_pointer: kind == "global_buffer" })
        });
        passed.collect()
    }
}

/// A loaded image starts as its file does, with the headers and notes.
fn metadata(image: &[u8]) -> Option<Metadata<'_>> {
    let segments = FileHeader64::<LittleEndian>::parse(image).ok()?.program_headers(LittleEndian, image).ok()?;
    let notes = segments.iter().filter_map(|segment| segment.notes(LittleEndian, image).ok()?);
    let mut notes = notes.flat_map(|notes| notes.map_while(Result::ok));
    let note = notes.find(|note| note.name() == b"AMDGPU" && note.n_type(LittleEndian) == NT_AMDGPU_METADATA)?;
    rmp_serde::from_slice(note.desc()).ok()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::*;

    const KINDS: [&str; 3] = ["by_value", "global_buffer", "hidden_none"];

    /// A code object with the kernel `k.kd`, spelled out from the ELF and MessagePack specifications. Each
    /// argument is an offset, a size and an index into [`KINDS`].
    fn image(buffer_size: u32, arguments: &[(u32, u32, usize)]) -> Vec<u8> {
        let text = |text: &str| [&[0xa0 | text.len() as u8], text.as_bytes()].concat();
        let number = |key, value: u32| [text(key), vec![0xce], value.to_be_bytes().into()].concat();
        let mut pack = [vec![0x81], text("amdhsa.kernels"), vec![0x91, 0x83], text(".symbol"), text("k.kd")].concat();
        pack.extend([number(".kernarg_segment_size", buffer_size), text(".args")].concat());
        pack.push(0x90 | arguments.len() as u8);
        for &(offset, size, kind) in arguments {
            pack.push(0x83);
            pack.extend([number(".offset", offset), number(".size", size)].concat());
            pack.extend([text(".value_kind"), text(KINDS[kind])].concat());
        }
        let note = [[7, pack.len() as u32, 32].map(u32::to_le_bytes).as_flattened(), b"AMDGPU\0\0", &pack].concat();
        let header = [0x1_0102_464c_457f, 0, 0x1_00e0_0003, 0, 64, 0, 0x38_0040 << 32, 1];
        let segment = [4, 120, 0, 0, note.len() as u64, note.len() as u64, 4];
        [header.map(u64::to_le_bytes).as_flattened(), segment.map(u64::to_le_bytes).as_flattened(), &note].concat()
    }

    #[test]
    fn arguments_outside_the_buffer_are_left_out() {
        let first = Argument { offset: 0, size: 8, is_pointer: true };
        for (offset, size) in [(8, 5), (u32::MAX, 1), (8, u32::MAX)] {
            assert_eq!(kernel_arguments(&image(12, &[(0, 8, 1), (offset, size, 0)])), [("k.kd", vec![first])]);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(8),
            failure_persistence: None,
            ..ProptestConfig::with_cases(1000)
        })]

        #[test]
        fn passed_arguments_are_read_back(passed in vec((0..4000_u32, 1..=96_u32, 0..2_usize), 0..14)) {
            let expected = passed.iter().map(|&(offset, size, kind)| Argument { offset, size, is_pointer: kind == 1 });
            let image = image(4096, &[&passed[..], &[(4088, 8, 2)]].concat());
            prop_assert_eq!(kernel_arguments(&image), [("k.kd", expected.collect())]);
        }

        #[test]
        fn damage_never_places_an_argument_outside_the_buffer(
            changes in vec(any::<(Index, u8)>(), 1..4),
            cut in any::<Index>(),
        ) {
            let mut image = image(16, &[(0, 8, 1), (8, 4, 0), (12, 4, 0)]);
            prop_assert_eq!(kernel_arguments(&image[..cut.index(image.len())]), []);
            changes.iter().for_each(|(place, byte)| *place.get_mut(&mut image) = *byte);
            let buffer_size = metadata(&image).and_then(|it| Some(it.kernels.first()?.buffer_size)).unwrap_or(0);
            for Argument { offset, size, .. } in kernel_arguments(&image).into_iter().flat_map(|kernel| kernel.1) {
                prop_assert!(u64::from(offset) + u64::from(size) <= u64::from(buffer_size));
            }
        }
    }
}
