//! What RCCL or NCCL has the GPU do while it sets itself up. That is no work of the program's, so it has no rows.

use super::role::Role;
use super::rows::{Call, Site};

/// For each site, whether its operations are such work: those of a call that makes or destroys a communicator, and
/// those of a thread that gives the GPU work only while another is inside the library. `calls` are in order of start.
pub(super) fn sites_of(calls: &[Call], sites: &[Site], is_librarys: &[bool], threads: usize) -> Vec<bool> {
    let (mut is_programs, mut inside_until) = (vec![false; threads], 0);
    for call in calls {
        let site = &sites[call.site as usize];
        if is_librarys[call.site as usize] {
            (is_programs[site.thread as usize], inside_until) = (true, call.span.end.max(inside_until));
        } else if site.role.submits() && call.span.start >= inside_until {
            is_programs[site.thread as usize] = true;
        }
    }
    sites.iter().map(|site| site.role == Role::Connect || !is_programs[site.thread as usize]).collect()
}
