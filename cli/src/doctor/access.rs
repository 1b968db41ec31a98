//! Whether this user may use an AMD GPU.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::File;
use std::io::ErrorKind;

use rustix::process::{getegid, geteuid, getgroups};

use super::finding::Finding;

const DEVICE: &str = "/dev/kfd";
/// Distributions give the device files to one or the other, and some to both.
const GROUPS: [&str; 2] = ["render", "video"];

pub(super) fn check() -> Vec<Finding> {
    let device = match File::options().read(true).write(true).open(DEVICE) {
        Ok(_) => Finding::good(DEVICE, "opens for reading and writing"),
        Err(error) if error.kind() == ErrorKind::NotFound => Finding::bad(
            DEVICE,
            "does not exist",
            "with an AMD GPU, `sudo modprobe amdgpu`; start a container with --device /dev/kfd --device /dev/dri",
        ),
        Err(error) => Finding::bad(DEVICE, error, "join the groups below, or ask your scheduler for a GPU"),
    };
    let mut own: Vec<u32> = getgroups().unwrap_or_default().iter().map(|group| group.as_raw()).collect();
    own.push(getegid().as_raw());
    let groups = if geteuid().is_root() {
        Finding::good("groups", "root needs neither render nor video")
    } else {
        check_groups(|name| group_id(name).map(|id| own.contains(&id)))
    };
    vec![device, groups]
}

/// `is_member` gives `None` for a group that this machine lacks.
fn check_groups(is_member: impl Fn(&str) -> Option<bool>) -> Finding {
    let missing: Vec<&str> = GROUPS.into_iter().filter(|name| is_member(name) == Some(false)).collect();
    if missing.is_empty() {
        return Finding::good("groups", "you are in render and video, as far as they exist");
    }
    let fix = format!("`sudo usermod -aG {} $USER`, then log in again", missing.join(","));
    Finding::warning("groups", format!("you are not in {}", missing.join(" or ")), fix)
}

fn group_id(name: &str) -> Option<u32> {
    let name = CString::new(name).ok()?;
    // SAFETY: the name is a C string, and no other thread looks up a group before the entry is read.
    unsafe { libc::getgrnam(name.as_ptr()).as_ref().map(|group| group.gr_gid) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_group_of_the_two_is_not_enough() {
        assert_eq!(
            check_groups(|name| Some(name == "render")).fix,
            "`sudo usermod -aG video $USER`, then log in again"
        );
        assert_eq!(check_groups(|_| Some(false)).found, "you are not in render or video");
        assert_eq!(check_groups(|name| (name == "video").then_some(true)).fix, "");
    }
}
