//! 4-bit weights.

mod checkpoints;
mod layer;
mod rounding;
