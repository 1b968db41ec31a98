//! llama.cpp, on a tiny model with random weights. Debian builds it for the MI210, but not for the MI300X.

use std::process::Command;

use rocprof_tests::{Run, Sandbox};

use crate::harness::{profiled, python};

/// The prompt has 53 tokens, which is enough for the kernels that multiply whole matrices.
const ARGUMENTS: &str = "-p The_quick_brown_fox_jumps_over_the_lazy_dog_again --temp 0 -no-cnv --no-warmup -t 1 -m";
const TOKENS: usize = 8;

fn with_model() -> Sandbox {
    let sandbox = Sandbox::new();
    python(&mut sandbox.command("env"), "llama", "tiny_llama").arg("tiny.gguf").succeed();
    sandbox
}

fn llama<'a>(command: &'a mut Command, setup: &Sandbox) -> &'a mut Command {
    command.arg("llama-completion").args(ARGUMENTS.split(' ')).arg(setup.path("tiny.gguf"));
    command.args(["-n", &TOKENS.to_string()])
}

#[test]
fn says_what_it_says_on_the_cpu() {
    let setup = with_model();
    let expected = llama(&mut setup.command("env"), &setup).args(["--device", "none"]).succeed().stdout;
    assert_eq!(expected.matches(" w").count(), TOKENS, "{expected}");
    for graphs in [true, false] {
        let sandbox = Sandbox::new();
        let (run, tables) = profiled(&sandbox, "--kernel-trace --hip-api", |command| {
            llama(command.envs((!graphs).then_some(("GGML_CUDA_DISABLE_GRAPHS", "1"))), &setup).args(["-ngl", "99"])
        });
        assert_eq!(run.stdout, expected);
        for kernel in ["mul_mat_q<", "mul_mat_vec_q<", "flash_attn"] {
            assert!(!tables[0].named(kernel).is_empty(), "no {kernel}");
        }
        let calls = sandbox.list("out").into_iter().find(|name| name.starts_with("hip_api_trace")).unwrap();
        assert_eq!(sandbox.read(&format!("out/{calls}")).contains("hipGraphLaunch"), graphs);
    }
}

/// The program is stripped, and all its work is done in installed libraries.
#[test]
fn the_verdict_names_its_functions_and_its_slow_kernel() {
    let sandbox = with_model();
    let mut command = sandbox.profiler("--explain -d out");
    command.env("ROCPROF_SIM_SKIP", "flash_attn_ext_vec=100ms; .");
    let run = llama(&mut command, &sandbox).args(["-ngl", "99", "--ignore-eos"]).succeed();
    run.says("The kernel flash_attn_ext_vec leaves").says("a larger batch").says("ggml_backend_sched_graph_compute");
    assert!(!run.stderr.contains("llama-completion+0x"), "{run}");
}
