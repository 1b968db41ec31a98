//! RCCL's collectives.

use rocprof_tests::Sandbox;

use crate::harness::{profiled, program};

#[test]
fn reduces_across_two_processes() {
    let all_reduce = program("all_reduce").link(["-lrccl", "-lamdhip64"]).build();
    let settings = [("ROCPROF_SIM_GPUS", "2"), ("NCCL_SOCKET_IFNAME", "lo"), ("NCCL_RAS_ENABLE", "0")];
    let (run, tables) = profiled(&Sandbox::new(), "", |command| command.envs(settings).arg(all_reduce));
    assert!(run.stdout.ends_with("ok\n"), "{run}");
    assert_eq!(tables.iter().map(|rows| rows.named("ncclDevKernel").len()).collect::<Vec<_>>(), [3, 3]);
}
