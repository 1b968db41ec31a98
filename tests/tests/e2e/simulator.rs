//! The simulated GPU by itself, under programs that check their own results.

use std::process::Command;

use rocprof_tests::{Finished, Run, Sandbox, hip};

fn on_device(sandbox: &Sandbox, mode: &str) -> Command {
    let mut command = sandbox.unprofiled(hip("simulated_device"));
    command.arg(mode).env("ROCPROF_SIM_GPUS", "2").env("HIP_SKIP_ABORT_ON_GPU_ERROR", "0");
    command
}

fn run(mode: &str) -> Finished {
    on_device(&Sandbox::new(), mode).run()
}

const WORKING_MODES: [&str; 8] =
    ["pool", "copies", "rectangles", "registered", "shared", "scratch", "two-gpus", "out-of-memory"];

#[test]
fn copies_registered_memory_scratch_and_peers_give_right_results() {
    for mode in WORKING_MODES {
        let run = run(mode);
        assert_eq!(run.stdout, "ok\n", "{mode}: {run}");
    }
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn the_mi300x_gives_the_same_results() {
    for mode in WORKING_MODES {
        assert_eq!(on_device(&Sandbox::new(), mode).env("ROCPROF_SIM_MODEL", "mi300x").succeed().stdout, "ok\n");
    }
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn a_buffer_keeps_its_contents_at_a_new_address() {
    assert_eq!(on_device(&Sandbox::new(), "remapped").succeed().stdout, "ok\n");
}

#[test]
fn managed_memory_is_shared_with_kernels_and_remembers_advice() {
    assert_eq!(Sandbox::new().unprofiled(hip("managed")).succeed().stdout, "ok\n");
}

#[test]
fn memory_can_be_registered_without_shared_virtual_memory() {
    assert_eq!(on_device(&Sandbox::new(), "registered").env("HSA_USE_SVM", "0").succeed().stdout, "ok\n");
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn processes_share_memory_by_either_kind_of_handle() {
    for legacy in ["0", "1"] {
        assert_eq!(
            on_device(&Sandbox::new(), "shared").env("HSA_ENABLE_IPC_MODE_LEGACY", legacy).succeed().stdout,
            "ok\n"
        );
    }
}

#[test]
fn ordinary_tools_can_walk_the_drivers_files() {
    let script = "test -d /sys/class/kfd/kfd/topology/nodes/1 && test -s /sys/class/kfd/kfd/topology/nodes/1/properties \
                  && test -c /dev/kfd && test -L /sys/class/drm/card0 && ! test -e /sys/class/drm/card1 \
                  && readlink /sys/class/drm/card0/device && cat /sys/class/pci_bus/0000:10/../../0000:10:00.0/vendor";
    let run = Sandbox::new().unprofiled("sh").args(["-c", script]).succeed();
    assert_eq!(run.stdout, "/sys/devices/pci0000:10/0000:10:00.0\n0x1002\n");
}

#[test]
fn a_kernel_can_call_the_host_to_print() {
    assert_eq!(run("printf").stdout, "lane 0 says hello\nlane 1 says hello\nok\n");
}

#[test]
fn each_process_that_dispatches_has_its_own_log_and_leaves_nothing_else() {
    let sandbox = Sandbox::new();
    on_device(&sandbox, "forks").env("TMPDIR", sandbox.path("")).succeed();
    let adds = |name: &String| sandbox.read(&format!("device/{name}")).matches("\t_Z3addPii.kd\t").count();
    let mut adds: Vec<_> = sandbox.list("device").iter().map(adds).collect();
    adds.sort();
    assert_eq!(adds, [1, 2]);
    assert_eq!(sandbox.list(""), ["device"]);
}

#[test]
fn the_log_holds_what_was_launched_and_lag_stretches_it() {
    let sandbox = Sandbox::new();
    on_device(&sandbox, "plain").env("ROCPROF_SIM_LAG_NS", "3000000").succeed();
    let log = sandbox.device_log().program_kernels();
    let add = log.row(0);
    let columns = ["node", "kernel", "grid", "workgroup", "waves"].map(|column| add.text(column));
    assert_eq!((log.len(), columns), (1, ["1", "_Z3addPii.kd", "64", "64", "1"]));
    assert!(add.number("vmem") >= 2 && add.number("end_ns") - add.number("start_ns") >= 3_000_000);
    // The second argument, after the pointer, is 2.
    assert_eq!(&add.text("kernarg")[16..24], "02000000");
}

#[test]
fn chosen_kernels_are_skipped_and_take_their_durations_while_the_rest_run() {
    let sandbox = Sandbox::new();
    let rules = r" ^void scale<2>\(=30ms; _Z5scaleILi3 = 0.06 S ;;scale<[23]>=20s; scale<5>";
    // Of the factors 2, 3, 5 and 7, only the last is applied.
    assert_eq!(on_device(&sandbox, "scales").env("ROCPROF_SIM_SKIP", rules).succeed().stdout, "7\nok\n");
    let log = sandbox.device_log().program_kernels();
    assert_eq!(
        log.numbers("instructions").iter().map(|&count| count > 0).collect::<Vec<_>>(),
        [false, false, false, true]
    );
    let ms = |index| (log.row(index).number("end_ns") - log.row(index).number("start_ns")) / 1_000_000;
    assert!((30..20_000).contains(&ms(0)) && (60..20_000).contains(&ms(1)), "{} and {} ms", ms(0), ms(1));
}

#[test]
fn a_bad_skip_rule_is_named_and_leaves_no_gpu() {
    let cases = [
        ("add=5", "must end in a duration"),
        ("add=-1s", "must end in"),
        ("=1ms", "no pattern"),
        ("add(", "unclosed group"),
    ];
    for (rules, why) in cases {
        let run = on_device(&Sandbox::new(), "plain").env("ROCPROF_SIM_SKIP", rules).run();
        assert!(!run.says("in ROCPROF_SIM_SKIP").says(why).status.success());
    }
}

#[test]
fn a_trap_is_reported_as_the_hardware_would() {
    assert!(!run("trap").says("in kernel _Z4trapv.kd").says("HSA_STATUS_ERROR_EXCEPTION").status.success());
}

#[test]
fn another_gpus_memory_faults_without_peer_access() {
    assert!(!run("other-gpus-memory").says("Memory access fault by GPU node-2").status.success());
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn each_gpu_has_its_own_right_to_write() {
    assert!(!run("read-only-peer").says("Memory access fault by GPU node-2").says("read-only page").status.success());
}

#[test]
fn a_bad_setting_is_named_and_leaves_no_gpu() {
    for (name, value) in [("ROCPROF_SIM_MODEL", "h100"), ("ROCPROF_SIM_GPUS", "0"), ("ROCPROF_SIM_LAG_NS", "1ms")] {
        let run = on_device(&Sandbox::new(), "plain").env(name, value).run();
        assert!(!run.says(&format!("{name} is {value:?}, but must be")).status.success());
    }
}
