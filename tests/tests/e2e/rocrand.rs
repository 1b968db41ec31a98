//! Debian's unmodified rocRAND tests, as samples of ordinary compiler output.
//!
//! The slowest cases run only when `ROCPROF_TEST_ALL_ROCRAND` is set.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rocprof_sim_isa::{Arch, identify};
use rocprof_tests::{Release, Sandbox};

use crate::execution::profiled;

const TESTS: &str = "usr/libexec/rocm/librocrand1-tests";
const LIBRARY: &str = "usr/lib/x86_64-linux-gnu/librocrand.so.1";

fn runs_everything() -> bool {
    std::env::var_os("ROCPROF_TEST_ALL_ROCRAND").is_some()
}

fn programs(prefix: &str) -> Vec<String> {
    let entries = fs::read_dir(Release::Rocm72.root().join(TESTS)).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.starts_with(prefix)).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Runs the cases that the GoogleTest filter `subset` selects, and says how many passed.
fn passed(model: &str, program: &str, subset: &str) -> usize {
    let filter = format!("--gtest_filter={}", if runs_everything() { "*" } else { subset });
    let run = profiled(model, &Path::new("/").join(TESTS).join(program), &[&filter]);
    run.stdout.lines().filter(|line| line.starts_with("[       OK ]")).count()
}

fn kernel_tests_pass(model: &str) {
    // The `range` cases take seconds each, and so do nearly all of the scrambled generators'.
    let subset = |program: &str| if program.contains("scrambled") { "*.rocrand" } else { "-*_range" };
    let total: usize = programs("test_rocrand_kernel_").iter().map(|name| passed(model, name, subset(name))).sum();
    assert_eq!(total, if runs_everything() { 249 } else { 197 });
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn kernel_tests_pass_on_the_mi210() {
    kernel_tests_pass("mi210");
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn kernel_tests_pass_on_the_mi300x() {
    kernel_tests_pass("mi300x");
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn graph_tests_pass() {
    // Four distributions, each from a pseudo-random and a quasi-random generator.
    let expected = if runs_everything() { 57 } else { 8 };
    assert_eq!(passed("mi210", "test_rocrand_hipgraphs", "*/6:*/10"), expected);
}

/// The code objects for `target` in a file's offload bundles, which are aligned to pages.
fn code_objects(path: &Path, target: &str) -> Vec<Vec<u8>> {
    const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
    let file = File::open(path).unwrap();
    let bytes = |offset: u64, len: u64| {
        let mut bytes = vec![0; len as usize];
        file.read_exact_at(&mut bytes, offset).unwrap();
        bytes
    };
    let number = |offset: u64| u64::from_le_bytes(bytes(offset, 8).try_into().unwrap());
    let pages = (0..file.metadata().unwrap().len() / 4096).map(|page| page * 4096);
    let mut objects = Vec::new();
    for bundle in pages.filter(|&page| bytes(page, 24) == MAGIC) {
        let mut entry = bundle + 32;
        for _ in 0..number(bundle + 24) {
            let [offset, size, name_len] = [0, 8, 16].map(|field| number(entry + field));
            if String::from_utf8(bytes(entry + 24, name_len)).unwrap().contains(target) {
                objects.push(bytes(bundle + offset, size));
            }
            entry += 24 + name_len;
        }
    }
    objects
}

/// The mnemonic and words of a line such as `\tv_mov_b32_e32 v0, 0  // 00001000: 7E000280`.
fn instruction_in(line: &str) -> Option<(String, Vec<u32>)> {
    let (text, comment) = line.strip_prefix('\t')?.split_once("// ")?;
    let mnemonic = text.split(' ').next()?.trim_end_matches("_e32").trim_end_matches("_e64");
    let words = comment.split(' ').skip(1).map_while(|word| u32::from_str_radix(word, 16).ok());
    Some((mnemonic.to_owned(), words.collect()))
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn the_decoder_agrees_with_llvm_on_all_of_rocrand() {
    let root = Release::Rocm72.root();
    let tests = programs(if runs_everything() { "test_" } else { "test_rocrand_kernel_" });
    let files: Vec<PathBuf> =
        tests.iter().map(|name| root.join(TESTS).join(name)).chain([root.join(LIBRARY)]).collect();
    for (arch, target) in [(Arch::Gfx90a, "gfx90a"), (Arch::Gfx942, "gfx942")] {
        let sandbox = Sandbox::new();
        let objects = files.iter().flat_map(|file| code_objects(file, target)).enumerate();
        let mut objdump = sandbox.command("llvm-objdump-22");
        objdump.arg("-d").args(objects.map(|(index, object)| sandbox.write(&format!("{index}.co"), object)));
        let mut objdump = objdump.stdout(Stdio::piped()).spawn().unwrap();

        let (mut instructions, mut mnemonics) = (0, HashSet::new());
        for line in BufReader::new(objdump.stdout.take().unwrap()).lines().map(Result::unwrap) {
            let Some((mnemonic, words)) = instruction_in(&line) else { continue };
            let ours = identify(arch, [words[0], words.get(1).copied().unwrap_or(0)]);
            assert_eq!(ours, Some((mnemonic.clone(), words.len() * 4)), "{target}: {line}");
            mnemonics.insert(mnemonic);
            instructions += 1;
        }
        assert!(objdump.wait().unwrap().success());
        println!("{target}: {instructions} instructions, {} mnemonics", mnemonics.len());
        assert!(instructions > 500_000 && mnemonics.len() > 200);
    }
}
