//! Checks on saved files, read as plain data. Nothing in a file is run, and FreeCAD is not needed.

mod bytes;
mod check;
mod declaration;
mod expectation;
mod fcstd;
mod pointer;
mod view;
mod words;
mod xml;

pub(crate) use bytes::{locate, stays_within};
pub use check::{FileCheck, Finding};
