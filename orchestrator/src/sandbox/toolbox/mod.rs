//! The toolbox, `trueup/cad`: bash, Python, FreeCAD and `trueup`, put together from this machine with no registry.

mod install;
mod layout;
mod pack;
mod program;

pub use install::{install, install_packages};
pub use layout::{DEFAULT_WORKDIR, Host, Layout, TRUEUP_PATH, chosen_image, skeleton};
pub use pack::{DESKTOP_VARIABLE, Pack};
pub use program::{Withheld, copy_blanked};
