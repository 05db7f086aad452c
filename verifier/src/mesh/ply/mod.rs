//! Stanford PLY: text, and binary of either byte order.

mod body;
mod header;

pub(super) use body::read;
