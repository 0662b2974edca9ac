//! The plain values that specs resolve to. The checks, the Rust types and the CUDA printer all read these.
//!
//! A plan's fields are open and prove nothing; its `check` does.

mod banks;
mod fragment;
mod map;
mod matrix_load;
mod multiply;
mod places;
mod scheme;
mod shared_tile;
mod tensor_copy;
mod thread_map;
mod tile_iterator;
mod tiling;
mod weights;

pub(crate) use banks::{BANK_BITS, BANKS, Turn};
pub use fragment::FragmentPlan;
pub use map::MapPlan;
pub use matrix_load::MatrixLoadPlan;
pub use multiply::MultiplyPlan;
pub use places::Places;
pub use scheme::{Method, Products, Scheme, Summation};
pub use shared_tile::SharedTilePlan;
pub use tensor_copy::{BoxPlan, DescriptorPlan};
pub use thread_map::ThreadMapPlan;
pub use tile_iterator::TileIteratorPlan;
pub use tiling::Tiling;
pub use weights::{WeightOrder, WeightTile, WeightsPlan};
