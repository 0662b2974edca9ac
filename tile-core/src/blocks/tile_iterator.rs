//! One thread's share of a tile of a matrix.

use core::fmt;
use core::marker::PhantomData;

use generic_array::GenericArray;

use super::mask::Masked;
use super::{COMPUTED, Fragment, HasFragment, Mask, Named, Source, ThreadMap, check_storage, check_thread};
use crate::order::Order;
use crate::plan::TileIteratorPlan;
use crate::violation::{attempt, require};
use crate::{ColumnMajorInterleaved, Element, Layout, MatrixLayout, Picture, TensorNCxHWx, Violation, proven};

/// A layout that a [`TileIterator`] walks: that of a matrix, or [`TensorNCxHWx`], seen as a row of channels for each of
/// its `n * h * w` pixels.
pub trait TileLayout: Addressing<Self::Extent, Self::Stride> {
    /// `[rows, columns]`, or `[n, h, w, c]`.
    type Extent: Copy + fmt::Debug;
    /// One stride, or the tensor's three.
    type Stride: Copy + fmt::Debug;
}

pub trait Addressing<Extent, Stride> {
    const LINES: Order;
    const IS_TENSOR: bool;

    /// The `[rows, columns]`, unless they or an offset would overflow.
    fn matrix_extent(extent: Extent, stride: Stride) -> Option<[usize; 2]>;

    fn element_offset(coordinate: [usize; 2], extent: Extent, stride: Stride) -> usize;
}

impl<L: MatrixLayout> TileLayout for L {
    type Extent = [usize; 2];
    type Stride = usize;
}

impl<L: MatrixLayout> Addressing<[usize; 2], usize> for L {
    const LINES: Order = L::ORDER;
    const IS_TENSOR: bool = false;

    fn matrix_extent(extent: [usize; 2], stride: usize) -> Option<[usize; 2]> {
        let [length, lines] = L::ORDER.lines(extent);
        (lines.saturating_sub(1).checked_mul(stride)?.checked_add(length)? < usize::MAX).then_some(extent)
    }

    fn element_offset(coordinate: [usize; 2], _: [usize; 2], stride: usize) -> usize {
        L::offset(coordinate, stride)
    }
}

impl<const K: usize> TileLayout for TensorNCxHWx<K> {
    type Extent = [usize; 4];
    type Stride = [usize; 3];
}

impl<const K: usize> Addressing<[usize; 4], [usize; 3]> for TensorNCxHWx<K> {
    const LINES: Order = ColumnMajorInterleaved::<K>::ORDER;
    const IS_TENSOR: bool = true;

    fn matrix_extent([n, h, w, c]: [usize; 4], [row, group, image]: [usize; 3]) -> Option<[usize; 2]> {
        let spans = [(n, image), (h, row), (w, K), (c.div_ceil(K), group)];
        spans.into_iter().try_fold(0usize, |sum, (count, stride)| sum.checked_add(count.checked_mul(stride)?))?;
        Some([n.checked_mul(h)?.checked_mul(w)?, c])
    }

    fn element_offset([pixel, channel]: [usize; 2], [_, h, w, _]: [usize; 4], stride: [usize; 3]) -> usize {
        Self::offset([pixel / w / h, pixel / w % h, pixel % w, channel], stride)
    }
}

/// Loads and stores one thread's share, under the map `M`, of a tile of `T` that lies in the layout `L`.
///
/// The tile may lie anywhere. Elements outside the extent, or under a cleared bit of the [`Mask`], load as zero and are
/// not stored. Storage is a slice of `T`, or of bytes if `T` is smaller than one.
///
/// ```
/// use tile_core::{RowMajor, Stripmined, TileIterator};
///
/// type Load = TileIterator<Stripmined<4, 2, 2, 2>, i32, RowMajor>;
/// let matrix = [1, 2, 3, 4, 5, 6];
/// let mut second_thread = Load::new([2, 3], 3, 1, [0, 0])?;
/// assert_eq!(second_thread.load(&matrix)?[..], [3, 0, 6, 0]);
/// second_thread.advance([1, -1]);
/// assert_eq!(second_thread.load(&matrix)?[..], [5, 6, 0, 0]);
/// # Ok::<(), tile_core::Violation>(())
/// ```
pub struct TileIterator<M, T, L: TileLayout, const MASK_COUNT: usize = COMPUTED, S = ()> {
    extent: L::Extent,
    stride: L::Stride,
    matrix_extent: [usize; 2],
    thread: usize,
    /// Wide enough that no program lives to overflow it.
    origin: [i128; 2],
    mask: Mask<Self>,
    parts: PhantomData<(M, T, S)>,
}

const fn checked(plan: TileIteratorPlan, tensor: bool, stated: usize) -> Result<TileIteratorPlan, Violation> {
    let mask_count = if stated == COMPUTED { plan.mask_count } else { stated };
    let plan = TileIteratorPlan { tensor, mask_count, ..plan };
    attempt!(plan.check());
    Ok(plan)
}

impl<M: ThreadMap, T: Element, L: TileLayout, const COUNT: usize, S> TileIterator<M, T, L, COUNT, S> {
    const PLAN: &'static TileIteratorPlan =
        &proven(checked(TileIteratorPlan::new(*M::PLAN, T::TYPE, L::LINES), L::IS_TENSOR, COUNT));
    const MASK_BITS: &'static Layout = &Self::PLAN.map.map.contiguous_iterations();

    /// Fails to compile unless the map is sound and suits the element, the layout and the mask.
    pub const CHECK: () = _ = Self::PLAN;
    /// The tile's `[rows, columns]`.
    pub const SHAPE: [usize; 2] = Self::PLAN.shape();
    /// The threads that share the tile.
    pub const THREADS: usize = Self::PLAN.map.map.threads.count();
    /// The accesses of each thread.
    pub const ACCESSES: usize = Self::PLAN.map.map.accesses.count();
    /// The neighbouring elements of an access.
    pub const ELEMENTS_PER_ACCESS: usize = Self::PLAN.map.map.elements_per_access;
    /// The bits of the mask: one for each access along a line, and at least 8.
    pub const MASK_COUNT: usize = Self::PLAN.mask_count;

    /// For one thread, at the tile whose first element is the `[row, column]` of `origin`.
    ///
    /// Fails if the map has no such thread, or if an offset inside the extent would overflow.
    pub fn new(extent: L::Extent, stride: L::Stride, thread: usize, origin: [isize; 2]) -> Result<Self, Violation> {
        check_thread(thread, Self::THREADS)?;
        let matrix_extent = L::matrix_extent(extent, stride);
        require!(matrix_extent.is_some(), "extent", "with this extent and stride, offsets exceed {}", usize::MAX);
        let (matrix_extent, origin) = (matrix_extent.unwrap_or_default(), origin.map(|at| at as i128));
        Ok(Self { extent, stride, matrix_extent, thread, origin, mask: Mask::new(), parts: PhantomData })
    }

    /// Which thread touches each row and column of the tile, and in which access.
    pub fn picture() -> Picture<'static>
    where
        S: Named,
    {
        Self::PLAN.picture().named(S::LABEL)
    }

    /// Moves the tile by `[rows, columns]`.
    pub fn advance(&mut self, [rows, columns]: [isize; 2]) {
        self.origin = [self.origin[0] + rows as i128, self.origin[1] + columns as i128];
    }

    /// For each element of the fragment, its offset in memory if it is accessed.
    pub fn offsets(&self) -> impl ExactSizeIterator<Item = Option<usize>> {
        (0..Self::ACCESSES * Self::ELEMENTS_PER_ACCESS).map(|index| {
            let coordinate = Self::PLAN.locate(self.thread, index, self.origin, self.matrix_extent)?;
            let enabled = self.mask.get(Self::MASK_BITS.offset(index / Self::ELEMENTS_PER_ACCESS));
            enabled.then(|| L::element_offset(coordinate, self.extent, self.stride))
        })
    }

    /// The thread's fragment. Fails if `storage` ends before an element that is read.
    pub fn load(&self, storage: &[T::Storage]) -> Result<Fragment<Self>, Violation> {
        self.check_reach(storage)?;
        Ok(self.offsets().map(|offset| offset.map_or(T::default(), |offset| T::read(storage, offset))).collect())
    }

    /// Stores the thread's fragment. Fails, with nothing stored, if `storage` ends before an element that is written.
    pub fn store(&self, storage: &mut [T::Storage], fragment: &Fragment<Self>) -> Result<(), Violation> {
        const { assert!(!M::PLAN.repeats, "several threads hold each element of this operand, so it is only read") };
        self.check_reach(storage)?;
        for (offset, value) in self.offsets().zip(fragment) {
            if let Some(offset) = offset {
                value.write(storage, offset);
            }
        }
        Ok(())
    }

    /// The mask.
    pub fn mask(&self) -> Mask<Self> {
        self.mask
    }

    /// Replaces the mask.
    pub fn set_mask(&mut self, mask: Mask<Self>) {
        self.mask = mask;
    }

    /// Stops every access.
    pub fn clear_mask(&mut self) {
        self.mask.clear();
    }

    /// Allows every access that lies inside the extent.
    pub fn enable_mask(&mut self) {
        self.mask.enable();
    }

    fn check_reach(&self, storage: &[T::Storage]) -> Result<(), Violation> {
        self.offsets().flatten().max().map_or(Ok(()), |last| check_storage::<T>(storage, last))
    }
}

impl<M, T, L: TileLayout, const COUNT: usize, S: Source> TileIterator<M, T, L, COUNT, S> {
    /// The CUDA source of an item of `tile!`.
    pub const CUDA: &'static str = S::CUDA;
}

impl<M: ThreadMap, T, L: TileLayout, const COUNT: usize, S> HasFragment for TileIterator<M, T, L, COUNT, S> {
    type Fragment = GenericArray<T, M::Length>;
}

impl<M: ThreadMap, T: Element, L: TileLayout, const COUNT: usize, S> Masked for TileIterator<M, T, L, COUNT, S> {
    const COUNT: usize = Self::MASK_COUNT;
}

impl<M, T, L: TileLayout, const COUNT: usize, S> Clone for TileIterator<M, T, L, COUNT, S> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<M, T, L: TileLayout, const COUNT: usize, S> fmt::Debug for TileIterator<M, T, L, COUNT, S> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { thread, origin, extent, stride, .. } = self;
        write!(formatter, "TileIterator(thread {thread} at {origin:?} in {extent:?} with stride {stride:?})")
    }
}
