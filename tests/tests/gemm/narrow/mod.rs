//! Products of integers, of 8-bit floats and of bits.

mod harness;
mod hazards;
mod specs;
