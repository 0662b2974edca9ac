//! A tile in shared memory, modelled on a host slice.

use core::marker::PhantomData;

use generic_array::GenericArray;

use super::{Named, Source, ThreadMap, check_storage, check_thread};
use crate::plan::SharedTilePlan;
use crate::{Element, Picture, Swizzle, Violation, proven};

/// `Y` lines of `X` elements and `PADDING` more, under the [`Swizzle`] of `BITS`, `BASE` and `SHIFT`.
///
/// An access compiles only through a map that fits the tile. Bank conflicts take an exhaustive search, so only `tile!`
/// looks for them.
///
/// ```
/// use tile_core::{SharedTile, Stripmined, Transposed};
///
/// type Lines = Stripmined<2, 2, 2, 2>;
/// type Stage = SharedTile<u32, 2, 2, 0, 1, 1, 1>;
/// let mut shared = [0; Stage::STORAGE_LENGTH];
/// Stage::store::<Lines>(&mut shared, 0, &[1, 2].into())?;
/// Stage::store::<Lines>(&mut shared, 1, &[3, 4].into())?;
/// assert_eq!(Stage::load::<Transposed<Lines>>(&shared, 1)?[..], [2, 4]);
/// # Ok::<(), tile_core::Violation>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct SharedTile<
    T,
    const X: usize,
    const Y: usize,
    const PADDING: usize = 0,
    const BITS: u32 = 0,
    const BASE: u32 = 0,
    const SHIFT: i32 = 0,
    S = (),
>(PhantomData<(T, S)>);

impl<
    T: Element,
    const X: usize,
    const Y: usize,
    const PADDING: usize,
    const BITS: u32,
    const BASE: u32,
    const SHIFT: i32,
    S,
> SharedTile<T, X, Y, PADDING, BITS, BASE, SHIFT, S>
{
    const PLAN: &'static SharedTilePlan =
        &proven(SharedTilePlan::padded(T::TYPE, [X, Y], PADDING, proven(Swizzle::new(BITS, BASE, SHIFT))));

    /// Fails to compile unless the swizzle is one, and a block has room for the tile.
    pub const CHECK: () = _ = Self::PLAN;
    /// Its `[contiguous, strided]` extent.
    pub const SHAPE: [usize; 2] = Self::PLAN.shape();
    /// The swizzle that was given or found.
    pub const SWIZZLE: Swizzle = Self::PLAN.swizzle;
    /// The shared memory that it takes.
    pub const BYTES: usize = Self::PLAN.bytes();
    /// The length of a host slice that stands for that memory.
    pub const STORAGE_LENGTH: usize = Self::BYTES / size_of::<T::Storage>();

    /// Where the element at `[contiguous, strided]` lies, counted in elements, if the tile has it.
    pub const fn offset(place: [usize; 2]) -> Option<usize> {
        if place[0] < X && place[1] < Y { Some(Self::PLAN.offset(place)) } else { None }
    }

    /// The bank of each place.
    pub fn picture() -> Picture<'static>
    where
        S: Named,
    {
        Self::PLAN.picture().named(S::LABEL)
    }

    /// The tile as it lies across the banks, with the threads of the map `M` that are served at once: the first that
    /// conflict, if any do.
    pub fn access_picture<M: ThreadMap>() -> Picture<'static>
    where
        S: Named,
    {
        const { proven(Self::PLAN.check_map(M::PLAN)) };
        Self::PLAN.access_picture(M::PLAN).named(S::LABEL)
    }

    /// A thread's fragment under the map `M`. Fails if the map has no such thread, or `storage` is too short.
    pub fn load<M: ThreadMap>(storage: &[T::Storage], thread: usize) -> Result<GenericArray<T, M::Length>, Violation> {
        Ok(Self::offsets::<M>(storage, thread)?.map(|offset| T::read(storage, offset)).collect())
    }

    /// Stores a thread's fragment under the map `M`. Fails if the map has no such thread, or `storage` is too short.
    pub fn store<M: ThreadMap>(
        storage: &mut [T::Storage],
        thread: usize,
        fragment: &GenericArray<T, M::Length>,
    ) -> Result<(), Violation> {
        const { assert!(!M::PLAN.repeats, "several threads hold each element of this operand, so it is only read") };
        Self::offsets::<M>(storage, thread)?.zip(fragment).for_each(|(offset, value)| value.write(storage, offset));
        Ok(())
    }

    fn offsets<M: ThreadMap>(
        storage: &[T::Storage],
        thread: usize,
    ) -> Result<impl Iterator<Item = usize> + use<M, T, X, Y, PADDING, BITS, BASE, SHIFT, S>, Violation> {
        const { proven(Self::PLAN.check_map(M::PLAN)) };
        let map = &M::PLAN.map;
        check_thread(thread, map.threads.count())?;
        check_storage::<T>(storage, 8 * Self::BYTES / T::TYPE.bits() - 1)?;
        Ok((0..map.elements()).map(move |index| Self::PLAN.offset(map.element_place(thread, index))))
    }
}

impl<
    T,
    const X: usize,
    const Y: usize,
    const PADDING: usize,
    const BITS: u32,
    const BASE: u32,
    const SHIFT: i32,
    S: Source,
> SharedTile<T, X, Y, PADDING, BITS, BASE, SHIFT, S>
{
    /// The CUDA source of an item of `tile!`.
    pub const CUDA: &'static str = S::CUDA;
}
