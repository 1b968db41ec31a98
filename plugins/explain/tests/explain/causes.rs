//! Where the time went.

use rocprof_explain::Cause::*;
use rocprof_records::{Api, ApiCall, Caveats, Completed, Process, Submitted, Traced};

use crate::host::{Host, causes, explain};

#[test]
fn idle_time_goes_to_what_the_thread_was_doing() {
    let mut host = Host::new();
    host.at(10).launch("a", 0, 100).sync(0);
    host.at(11).push("load").work(300).pop().work(20);
    host.at(12).call("hipMalloc", None, 0, 1504).call("hipModuleLoad", None, 0, 1544);
    host.at(13).launch("a", 0, 200).sync(0).download(0, 8, 30, true).launch("ncclDevKernel_AllReduce(int)", 0, 50);
    let explanation = host.explain();
    // Each wait returns 5 after its kernel. The copy starts 9 into its call, which returns 5 after it.
    let (launches, waits, copy) = (2 * 5, 2 * 5, 9 + 5);
    assert_eq!(
        causes(&explanation, 0),
        [
            (Compute, 300),
            (Collective, 50),
            (Copy, 30),
            (HostCode, 320),
            (Launch, launches),
            (Allocation, 70),
            (BlockingCopy, copy),
            (CodeLoading, 40),
            (Synchronize, waits),
            (DispatchGap, 2 * 4)
        ]
    );
    let gpu = &explanation.gpus[0];
    let places: Vec<_> = gpu.budget.places[&HostCode].iter().map(|it| (&*it.place.text, it.time)).collect();
    assert_eq!(places, [("load (train.py:11)", 300_000), ("main (train.py:12)", 20_000)]);
    assert_eq!((gpu.start_up, gpu.span), (1_009_000, 852_000));
    // With one stream and a wait after each operation, everything is on the critical path.
    assert_eq!(explanation.critical_path.causes, gpu.budget.causes);
}

#[test]
fn computing_hides_a_collective_which_hides_a_copy() {
    let mut host = Host::new();
    // They start 5 apart.
    host.download(0, 8, 300, false).launch("ncclKernel_AllReduce", 1, 200).launch("a", 2, 100);
    assert_eq!(causes(&host.explain(), 0), [(Compute, 100), (Collective, 100), (Copy, 100)]);
}

#[test]
fn waiting_for_another_gpu_or_a_host_function_is_a_dependency() {
    let mut host = Host::new();
    host.launch("a", 0, 10);
    host.gpu = 3;
    host.launch("b", 1, 500).record(7, 1).wait_event(0, 7);
    host.gpu = 2;
    host.launch("a", 0, 10).call("hipLaunchHostFunc", Some(0), 0, 0);
    host.streams.insert(0, host.end_of(0) + 99);
    host.launch("a", 0, 10);
    // The first ends at 1019, the second is launched by 1025, and the other GPU is done at 1514.
    assert_eq!(causes(&host.explain(), 0), [(Compute, 30), (Launch, 6), (Dependency, 489 + 100), (DispatchGap, 1)]);
}

#[test]
fn our_own_time_is_named_and_taken_out_of_predictions() {
    let run = |overhead| {
        let mut host = Host::new();
        host.overhead = overhead;
        (0..10).for_each(|_| _ = host.launch("a", 0, 100).sync(0));
        host
    };
    let explanation = run(30).explain();
    assert_eq!(explanation.gpus[0].budget.causes[&Profiler], 9 * 30_000);
    assert_eq!(explanation.overhead, explanation.wall - run(0).explain().wall);
    assert_eq!(run(30).predict("a=2x"), run(0).predict("a=2x"));
    assert!(explanation.to_text().contains("profiling itself added about 270.00 us (19%)"));
}

#[test]
fn kernels_that_were_serialized_or_left_out_give_no_findings() {
    let mut host = Host::new();
    host.launch("a", 0, 10).sync(0).work(1000);
    let kernel = Submitted { correlation: host.calls() + 1, gpu: host.gpu, ..host.trace.launch("a") };
    let counted = Completed { caveats: Caveats::SERIALIZED, ..Completed::at(kernel.id, 2_100_000, 2_110_000) };
    host.call("hipLaunchKernel", Some(0), 0, 0).trace.add(kernel, &[]).add(counted, &[]);
    host.trace.launch("filtered out");
    host.work(1000).launch("a", 0, 10);
    let explanation = host.explain();
    let expected = [(Compute, 30), (HostCode, 1000), (Launch, 5), (Synchronize, 5), (Profiler, 71), (Unknown, 928)];
    assert_eq!(causes(&explanation, 0), expected);
    assert!(explanation.findings.is_empty() && explanation.to_text().contains("cannot say what to change"));
}

#[test]
fn a_trace_of_kernels_alone_names_the_flags_that_it_lacks() {
    let mut host = Host::of(Process { pid: 43, traced: Traced::KERNELS, ..Process::default() }, 0);
    host.trace.kernel("a", 1000, 3000).kernel("b", 10_000, 14_000);
    let explanation = host.explain();
    assert_eq!(causes(&explanation, 0), [(Compute, 6), (Unknown, 7)]);
    let text = explanation.to_text();
    assert!(["--hip-trace", "--launch-stacks", "--explain"].iter().all(|flag| text.contains(flag)), "{text}");
    assert!(!text.contains("nothing to fix"), "{text}");
    assert_eq!(host.predict("a=2x"), 12);
}

#[test]
fn a_call_inside_another_is_part_of_it() {
    let mut host = Host::new();
    host.launch("a", 0, 10).sync(0);
    let function = host.trace.text("cuLaunchKernel");
    let inner =
        ApiCall { start: 1_025_000, end: 1_028_000, correlation: 99, function, thread: 43, ..ApiCall::default() };
    let kernel = host.trace.launch("a");
    host.trace.add(ApiCall { api: Api::CUDA, ..inner }, &[]);
    host.call("cudaLaunchKernel", Some(0), 0, 0).operation(kernel, 99, 0, 1033, 10);
    assert_eq!(causes(&host.explain(), 0), [(Compute, 20), (Launch, 5), (Synchronize, 5), (DispatchGap, 4)]);
}

#[test]
fn a_range_is_explained_by_itself_with_the_work_that_it_launched() {
    let mut host = Host::new();
    host.launch("set_up", 0, 1000);
    for step in 0..20 {
        host.push(&format!("step {step}")).launch("a", 0, 100).pop();
    }
    host.sync(0).push("save").work(500).pop();
    let mut hosts = [host];
    let steps = explain(&mut hosts, Some("step #"), &["a=2x"]).unwrap();
    assert_eq!(causes(&steps, 0), [(Compute, 2000), (DispatchGap, 20)]);
    assert_eq!(steps.what_if.map(|it| (it.measured, it.predicted)), Some((2_020_000, 1_020_000)));
    assert_eq!(causes(&explain(&mut hosts, Some("step 7"), &[]).unwrap(), 0), [(Compute, 100), (DispatchGap, 1)]);
    assert_eq!(causes(&explain(&mut hosts, Some("save"), &[]).unwrap(), 0), [(HostCode, 500)]);
    let error = explain(&mut hosts, Some("stop"), &[]).unwrap_err();
    assert_eq!(error, "no range is called 'stop': there are 'save', 'step #'");
}

#[test]
fn work_of_a_thread_with_no_range_belongs_to_the_thread_that_waits_for_it() {
    let mut host = Host::new();
    for _ in 0..5 {
        host.push("forward").launch("f", 0, 10).pop().push("backward").work(10).thread = 44;
        host.launch("b", 0, 300).launch("b", 0, 300).work(10).thread = 43;
        host.pop().sync(0);
    }
    let explanation = host.explain();
    let gpu = &explanation.gpus[0];
    assert_eq!((gpu.kernels, gpu.kernels_in_ranges), (15, 15));
    let largest = &gpu.budget.places[&Compute][0];
    assert_eq!((&*largest.place.text, largest.time), ("backward", 3_000_000));
    // The other thread's launches move with the main thread's.
    assert_eq!(host.predict("b=3x"), explanation.wall / 1000 - 2000);
}

#[test]
fn a_thread_that_works_beside_another_does_not_take_its_range() {
    let mut host = Host::new();
    host.push("solve");
    for _ in 0..5 {
        let start = host.now;
        host.launch("a", 0, 100).sync(0);
        let end = std::mem::replace(&mut host.now, start + 20);
        host.thread = 44;
        host.launch("b", 1, 10);
        (host.now, host.thread) = (end, 43);
    }
    let gpu = &host.explain().gpus[0];
    assert_eq!((gpu.kernels, gpu.kernels_in_ranges), (10, 5));
}
