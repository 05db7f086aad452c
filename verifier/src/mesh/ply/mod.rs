//! Stanford PLY: text, and binary of either byte order.

mod body;
mod header;
mod usual;

pub(super) use body::read;
