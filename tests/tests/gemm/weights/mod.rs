//! 4-bit weights.

mod checkpoints;
mod harness;
mod launches;
mod layer;
mod products;
mod rounding;

pub(crate) use self::products::Planned;
