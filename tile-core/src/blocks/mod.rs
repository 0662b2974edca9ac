//! The building blocks as const-generic types. Each holds its plan in a constant, so whatever uses it proves it.
//!
//! An item of `tile!` is an alias of one of these, whose last parameter brings the item's `CUDA`.

// The traits that only size arrays or carry plans appear in public bounds, but cannot be named from outside.
#![allow(unreachable_pub)]

mod fragment_iterator;
mod length;
mod mask;
mod operator;
mod shared_tile;
mod thread_map;
mod tile_iterator;

pub use fragment_iterator::{AccumulatorTile, FragmentIterator, Gaussian, OutputAccumulatorTile, TensorOpPolicy};
pub use length::{Accesses, Computed};
pub use mask::Mask;
pub use operator::{OperandMap, Operator};
pub use shared_tile::SharedTile;
pub use thread_map::{ExplicitMap, InterleavedOutput, MapLayout, OutputOptimal, Stripmined, ThreadMap};
pub use thread_map::{Transposed, WarpRaked};
pub use tile_iterator::{TileIterator, TileLayout};

use crate::Violation;
use crate::violation::require;

/// The default of a const parameter that need not be stated. Any other value is checked.
pub const COMPUTED: usize = usize::MAX;

/// What a [`FragmentIterator`] yields at a step, or what a [`TileIterator`] loads and stores: a `GenericArray`.
pub type Fragment<I> = <I as HasFragment>::Fragment;

pub trait HasFragment {
    type Fragment;
}

/// The text that the macro printed for an item.
pub trait Source {
    /// The item's name.
    const NAME: &'static str;
    /// The item's CUDA, after that of the items that it names.
    const CUDA: &'static str;
}

/// The last parameter of a block: a [`Source`], or `()` in a type that is written by hand.
pub trait Named {
    const LABEL: &'static str;
}

impl Named for () {
    const LABEL: &'static str = "";
}

impl<S: Source> Named for S {
    const LABEL: &'static str = S::NAME;
}

fn check_thread(thread: usize, threads: usize) -> Result<(), Violation> {
    require!(thread < threads, "thread", "thread {} is not among the {} of the thread map", thread, threads);
    Ok(())
}

/// Proves that `storage` reaches element `last`.
fn check_storage<T: crate::Element>(storage: &[T::Storage], last: usize) -> Result<(), Violation> {
    let length = storage.len().saturating_mul(8 * size_of::<T::Storage>() / T::TYPE.bits());
    require!(last < length, "storage", "the storage holds {} elements, but element {} is needed", length, last);
    Ok(())
}
