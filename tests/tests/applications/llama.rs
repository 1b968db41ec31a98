//! llama.cpp, on a tiny model with random weights.

use std::ffi::OsStr;

use rocprof_tests::{Run, Sandbox};

use crate::harness::{profiled, python};

#[test]
fn says_what_it_says_on_the_cpu() {
    let setup = Sandbox::new();
    let model = setup.path("tiny.gguf");
    python(&mut setup.command("env"), "llama", "tiny_llama").arg(&model).succeed();
    // The prompt has 53 tokens, which is enough for the kernels that multiply whole matrices.
    let words = "-p The_quick_brown_fox_jumps_over_the_lazy_dog_again -n 12 --temp 0 -no-cnv --no-warmup -t 1 -m";
    let arguments: Vec<&OsStr> = words.split(' ').map(OsStr::new).chain([model.as_os_str()]).collect();
    let expected = setup.command("llama-completion").args(&arguments).args(["--device", "none"]).succeed().stdout;
    assert_eq!(expected.matches(" w").count(), 12, "{expected}");
    // Debian builds no kernels for the MI300X.
    for graphs in [true, false] {
        let sandbox = Sandbox::new();
        let (run, tables) = profiled(&sandbox, "--kernel-trace --hip-api", |command| {
            command.envs((!graphs).then_some(("GGML_CUDA_DISABLE_GRAPHS", "1")));
            command.arg("llama-completion").args(&arguments).args(["-ngl", "99"])
        });
        assert_eq!(run.stdout, expected);
        for kernel in ["mul_mat_q<", "mul_mat_vec_q<", "flash_attn"] {
            assert!(!tables[0].named(kernel).is_empty(), "no {kernel}");
        }
        let calls = sandbox.list("out").into_iter().find(|name| name.starts_with("hip_api_trace")).unwrap();
        assert_eq!(sandbox.read(&format!("out/{calls}")).contains("hipGraphLaunch"), graphs);
    }
}
