//! Every row of the tables in `tests/tables`, or in `TILE_REFERENCE_DIR` when that is set, against the Rust types;
//! and the laws of the algebra on layouts that no table holds.

mod layout;
mod layout_algebra;
mod layout_laws;
mod mma_fragments;
mod subbyte;
mod table;
