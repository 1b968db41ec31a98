//! The words and the JSON.

use rocprof_records::{Runtime, Submitted, Vendor};
use serde_json::json;

use crate::host::{Host, explain};

#[test]
fn json_has_the_keys_that_scripts_rely_on() {
    let mut hosts = [Host::new()];
    (0..3).for_each(|_| _ = hosts[0].at(41).push("load_batch").work(300).pop().launch("gemm", 0, 200).sync(0));
    let json = serde_json::to_value(explain(&mut hosts, None, &["gemm=2x"]).unwrap()).unwrap();
    let values =
        |object: &serde_json::Value, keys: &str| json!(keys.split(' ').map(|key| &object[key]).collect::<Vec<_>>());
    let causes = json!({"compute": 600_000, "host_code": 600_000, "launch": 10_000, "synchronize": 10_000, "dispatch_gap": 8000});
    assert_eq!(values(&json["gpus"][0], "pid rank gpu span causes"), json!([43, null, 2, 1_228_000, causes]));
    let finding = values(&json["findings"][0], "rule saving place rank");
    assert_eq!(finding, json!(["host_bound", 600_000, "load_batch (train.py:41)", null]));
    assert!(json["findings"][0]["text"].as_str().unwrap().starts_with("The GPU waits for the program's own code"));
    assert_eq!(values(&json["what_if"], "measured predicted"), json!([1_228_000, 928_000]));
}

#[test]
fn the_verdict_fits_one_screen_whatever_the_names() {
    let (mut host, name) = (Host::new(), format!("\x1b[2J\n{}", "é".repeat(500)));
    for _ in 0..10 {
        for part in 0..5 {
            host.at(10 + part).push(&format!("{name}{}", "x".repeat(part as usize))).work(1000);
            host.launch(&name, 0, 1000).download(0, 1 << 20, 500, true).pop();
        }
    }
    let explanation = explain(&mut [host], None, &["é=2x"]).unwrap();
    let text = explanation.to_text();
    assert!(explanation.findings.len() > 3 && text.contains("(train.py:1"), "{text}");
    assert!(text.lines().count() <= 30 && text.lines().all(|line| line.chars().count() <= 100), "{text}");
    assert!(!text.contains('\x1b'), "{text}");
}

#[test]
fn the_first_unfinished_kernel_of_each_queue_leads_the_verdict_with_its_line() {
    let mut host = Host::new();
    host.at(7).launch("gemm", 0, 200).push("exchange");
    for (line, name, queue) in [(8, "hold", 5), (9, "behind", 5), (10, "beside", 1)] {
        host.at(line).call("hipLaunchKernel", Some(queue), 0, 0);
        let kernel = Submitted { correlation: host.calls(), gpu: 2, queue, ..host.trace.launch(name) };
        host.trace.add(kernel, &[]);
    }
    let explanation = host.work(1).pop().explain();
    let expected = "The capture ends before these kernels did
  hold had not finished on GPU 2, with 1 behind it. It was launched at exchange (train.py:8).
  beside had not finished on GPU 2, with 0 behind it. It was launched at exchange (train.py:10).

The GPU was busy";
    assert!(explanation.to_text().starts_with(expected), "{}", explanation.to_text());
    let first = &serde_json::to_value(explanation).unwrap()["unfinished"][0];
    assert_eq!(json!([first["kernel"], first["dispatch"], first["line"]]), json!(["hold", 1, 8]));
}

#[test]
fn only_on_nvidia_may_an_unfinished_kernel_have_ended_before_a_fault_behind_it() {
    let doubts = [(Vendor::NVIDIA, 2), (Vendor::NVIDIA, 1), (Vendor::AMD, 2)].map(|(vendor, unfinished)| {
        let mut host = Host::new();
        host.trace.add(Runtime { vendor, ..Runtime::default() }, &[]);
        host.launch("gemm", 0, 200);
        for _ in 0..unfinished {
            let kernel = host.trace.launch("last");
            host.trace.add(kernel, &[]);
        }
        let explanation = host.explain();
        [explanation.unfinished[0].may_precede_fault, explanation.to_text().contains("one of those faulted")]
    });
    assert_eq!(doubts, [[true; 2], [false; 2], [false; 2]]);
}

#[test]
fn a_run_with_no_gpu_work_says_so() {
    assert!(Host::new().call("hipInit", None, 0, 0).explain().to_text().contains("nothing to explain"));
}
