//! Checked plans to source. Nothing here can fail.

pub(crate) mod cuda;
mod explanation;
pub(crate) mod rust;
