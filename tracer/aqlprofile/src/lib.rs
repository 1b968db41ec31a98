//! AMD's aqlprofile library, which knows each GPU's counter registers and writes the packets that program them.
//!
//! It is found at run time. Both the profiled process and the check that precedes it come through here.

mod abi;
mod library;
mod profile;
mod survey;

pub use library::{Aqlprofile, LINK_NAME, open as open_rocm_library};
pub use profile::{Packets, Profile};
pub use survey::Survey;
