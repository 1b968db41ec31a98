//! Programs whose calls are made by a library, as llama.cpp's and JAX's are.

use rocprof_explain::{KernelTime, Rule};
use rocprof_records::{Api, Direction, Submitted};

use crate::host::{CALL, Host, LATENCY, findings};

#[test]
fn host_code_before_a_call_with_no_stack_has_the_line_of_the_next() {
    let mut host = Host::new();
    for _ in 0..10 {
        host.work(1000).record_without_stack().at(1).launch("a", 0, 100).at(2).sync(0).record_without_stack();
    }
    let explanation = host.explain();
    assert_eq!(findings(&explanation)[0], (Rule::HostBound, "main (train.py:1)", 9 * 1000));
    assert!(explanation.findings[0].text.contains("after train.py:2 and before train.py:1"));
    // No frame is PyTorch's.
    assert!(!explanation.to_text().contains("PyTorch"));
}

#[test]
fn one_long_compilation_is_not_averaged_over_the_steps_around_it() {
    let mut host = Host::new();
    (0..10).for_each(|step| _ = host.work(if step == 4 { 90_000 } else { 1000 }).at(1).launch("a", 0, 100).sync(0));
    let explanation = host.explain();
    let place = "main (train.py:1)";
    assert_eq!(findings(&explanation)[..2], [(Rule::HostBound, place, 90_000), (Rule::HostBound, place, 8 * 1000)]);
    assert!(explanation.findings[0].text.contains("runs only once"));
}

#[test]
fn waits_in_a_row_are_one_stop_and_those_for_uploads_have_their_own_remedy() {
    for (direction, remedy) in [(Direction::HOST_TO_DEVICE, "Join those"), (Direction::DEVICE_TO_HOST, "the result")] {
        let mut host = Host::new();
        for _ in 0..20 {
            let copy = Submitted { bytes: 4, direction, ..host.trace.copy(Api::HIP, "Copy") };
            host.operation(copy, host.calls() + 1, 0, host.now + CALL + LATENCY, 20);
            host.at(1).call("hipMemcpyAsync", Some(0), 0, 0).sync(0).sync(0).sync(0);
        }
        let finding = host.explain().findings.remove(0);
        assert!(finding.text.contains("stops here 20 times") && finding.remedy.contains(remedy), "{finding:?}");
    }
}

#[test]
fn a_counted_kernel_is_listed_with_its_own_time_even_if_the_run_never_waits_for_it() {
    let mut explanation = Host::new().launch("awaited", 0, 1000).explain();
    let roofline = Some("memory-bound".into());
    explanation.kernels.push(KernelTime { short_name: "beside".into(), total: 500, roofline, ..KernelTime::default() });
    let text = explanation.to_text();
    assert!(text.contains("awaited") && text.contains("500 ns  beside: memory-bound"), "{text}");
}
