//! Thread maps: which thread touches which element of a tile.

use core::marker::PhantomData;

use generic_array::ArrayLength;
use typenum::{Const, ToUInt, U, U1, Unsigned};

use super::length::{Scaled, Share};
use super::{Computed, Source};
use crate::plan::MapPlan;
use crate::sealed::Sealed;
use crate::violation::{attempt, require};
use crate::{Element, Layout, Violation, proven};

/// Which thread touches which element of a tile. Each kind has the same constants and functions as [`Stripmined`].
///
/// Places are `[contiguous, strided]`: how far along a line of memory, and which line. A thread's *fragment* holds its
/// accesses one after another.
pub trait ThreadMap: Sealed {
    /// The elements of a thread's fragment, as a typenum number.
    type Length: ArrayLength;

    #[doc(hidden)]
    const PLAN: &'static MapPlan;
}

/// The plan, if the fragment's type has its length.
pub(super) const fn sized(plan: Result<MapPlan, Violation>, length: usize) -> Result<MapPlan, Violation> {
    let plan = attempt!(plan);
    let accesses = plan.map.accesses.count();
    require!(
        plan.map.elements() == length,
        "accesses",
        "a thread makes {} accesses; use Accesses<{}>",
        accesses,
        accesses
    );
    Ok(plan)
}

/// Implements [`ThreadMap`], and the items that every kind has.
macro_rules! thread_map {
    (impl[$($generics:tt)*] $map:ty where [$($bounds:tt)*] { type Length = $length:ty; $plan:expr }) => {
        impl<$($generics)*, S> $crate::sealed::Sealed for $map {}

        impl<$($generics)*, S> ThreadMap for $map where $($bounds)* {
            type Length = $length;
            const PLAN: &'static MapPlan = &proven($crate::blocks::thread_map::sized($plan, Self::Length::USIZE));
        }

        impl<$($generics)*, S> $map where $($bounds)* {
            /// Fails to compile unless the map is sound.
            pub const CHECK: () = _ = Self::PLAN;
            /// The tile's `[contiguous, strided]` extent.
            pub const SHAPE: [usize; 2] = Self::PLAN.map.shape;
            /// The threads that share the tile.
            pub const THREADS: usize = Self::PLAN.map.threads.count();
            /// The accesses of each thread.
            pub const ACCESSES: usize = Self::PLAN.map.accesses.count();
            /// The neighbouring elements of an access.
            pub const ELEMENTS_PER_ACCESS: usize = Self::PLAN.map.elements_per_access;
            /// The accesses of a thread to one line.
            pub const CONTIGUOUS_ITERATIONS: usize = Self::PLAN.map.contiguous_iterations().cosize();
            /// The equal parts in which a kernel can move a fragment.
            pub const STEPS: usize = Self::PLAN.steps;

            /// Where an access starts, if there is such a thread and access.
            pub const fn place(thread: usize, access: usize) -> Option<[usize; 2]> {
                let exists = thread < Self::THREADS && access < Self::ACCESSES;
                if exists { Some(Self::PLAN.map.place(thread, access)) } else { None }
            }

            /// Which thread touches each place, and in which access.
            pub fn picture() -> $crate::Picture<'static> where S: $crate::blocks::Named {
                Self::PLAN.picture().named(S::LABEL)
            }
        }

        impl<$($generics)*, S: Source> $map {
            /// The CUDA source of an item of `tile!`.
            pub const CUDA: &'static str = S::CUDA;
        }
    };
}

pub(super) use thread_map;

/// Threads fill a line of an `X` by `Y` tile and then the next, and repeat until the tile is full.
///
/// ```
/// use tile_core::Stripmined;
///
/// type Rows = Stripmined<64, 32, 128, 8>;
/// const _: () = Rows::CHECK;
/// assert_eq!((Rows::ACCESSES, Rows::place(9, 1)), (2, Some([8, 17])));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Stripmined<
    const X: usize,
    const Y: usize,
    const THREADS: usize,
    const PER_ACCESS: usize,
    N = Computed,
    S = (),
>(PhantomData<(N, S)>);

thread_map! {
    impl[const X: usize, const Y: usize, const THREADS: usize, const PER_ACCESS: usize, N]
        Stripmined<X, Y, THREADS, PER_ACCESS, N, S>
    where [N: Share<X, Y, THREADS, PER_ACCESS>] {
        type Length = N::Length;
        MapPlan::stripmined([X, Y], THREADS, PER_ACCESS)
    }
}

/// Each warp has a block of an `X` by `Y` tile, and moves over it with its lanes in a grid of `LANES_X` by `LANES_Y`.
#[derive(Clone, Copy, Debug)]
pub struct WarpRaked<
    const X: usize,
    const Y: usize,
    const THREADS: usize,
    const LANES_X: usize,
    const LANES_Y: usize,
    const PER_ACCESS: usize,
    N = Computed,
    S = (),
>(PhantomData<(N, S)>);

thread_map! {
    impl[
        const X: usize, const Y: usize, const THREADS: usize, const LANES_X: usize, const LANES_Y: usize,
        const PER_ACCESS: usize, N
    ] WarpRaked<X, Y, THREADS, LANES_X, LANES_Y, PER_ACCESS, N, S>
    where [N: Share<X, Y, THREADS, PER_ACCESS>] {
        type Length = N::Length;
        MapPlan::warp_raked([X, Y], THREADS, [LANES_X, LANES_Y], PER_ACCESS)
    }
}

/// Each warp has its own part of an interleaved `M` by `N` output, and takes 8 rows of one group at a step.
#[derive(Clone, Copy, Debug)]
pub struct InterleavedOutput<
    const M: usize,
    const N: usize,
    const WARP_M: usize,
    const WARP_N: usize,
    const INTERLEAVE: usize,
    const PER_ACCESS: usize,
    S = (),
>(PhantomData<S>);

thread_map! {
    impl[
        const M: usize, const N: usize, const WARP_M: usize, const WARP_N: usize, const INTERLEAVE: usize,
        const PER_ACCESS: usize
    ] InterleavedOutput<M, N, WARP_M, WARP_N, INTERLEAVE, PER_ACCESS, S>
    where [Computed: Share<WARP_M, WARP_N, 32, PER_ACCESS>] {
        type Length = <Computed as Share<WARP_M, WARP_N, 32, PER_ACCESS>>::Length;
        MapPlan::interleaved_output([M, N], [WARP_M, WARP_N], INTERLEAVE, PER_ACCESS)
    }
}

/// A row-major `M` by `N` output of `T`, in steps of 8 rows for each row of warps, with accesses of long lines.
#[derive(Clone, Copy, Debug)]
pub struct OutputOptimal<
    T,
    const M: usize,
    const N: usize,
    const WARP_M: usize,
    const WARP_N: usize,
    const PER_ACCESS: usize,
    const PARTITIONS_K: usize = 1,
    S = (),
>(PhantomData<(T, S)>);

thread_map! {
    impl[
        T, const M: usize, const N: usize, const WARP_M: usize, const WARP_N: usize, const PER_ACCESS: usize,
        const PARTITIONS_K: usize
    ] OutputOptimal<T, M, N, WARP_M, WARP_N, PER_ACCESS, PARTITIONS_K, S>
    where [
        T: Element,
        Const<PARTITIONS_K>: ToUInt,
        Computed: Share<WARP_M, WARP_N, 32, PER_ACCESS, Length: Scaled<U1, U<PARTITIONS_K>>>,
    ] {
        type Length =
            <<Computed as Share<WARP_M, WARP_N, 32, PER_ACCESS>>::Length as Scaled<U1, U<PARTITIONS_K>>>::Length;
        MapPlan::output_optimal([M, N], [WARP_M, WARP_N], PARTITIONS_K, T::TYPE.bits(), PER_ACCESS)
    }
}

/// Names the layout of an [`ExplicitMap`], since a const parameter cannot be one.
pub trait MapLayout {
    /// From `(thread, access)` to the access's first element, counted along each line in turn.
    const LAYOUT: Layout;
}

/// A map of an `X` by `Y` tile that is given as a layout.
///
/// ```
/// use tile_core::{ExplicitMap, Layout, MapLayout, proven};
///
/// struct LinePerThread;
/// impl MapLayout for LinePerThread {
///     const LAYOUT: Layout = proven(Layout::parse("(32,4):(16,4)"));
/// }
/// assert_eq!(ExplicitMap::<LinePerThread, 16, 32, 32, 4>::place(5, 3), Some([12, 5]));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct ExplicitMap<
    L,
    const X: usize,
    const Y: usize,
    const THREADS: usize,
    const PER_ACCESS: usize,
    N = Computed,
    S = (),
>(PhantomData<(L, N, S)>);

thread_map! {
    impl[L, const X: usize, const Y: usize, const THREADS: usize, const PER_ACCESS: usize, N]
        ExplicitMap<L, X, Y, THREADS, PER_ACCESS, N, S>
    where [L: MapLayout, N: Share<X, Y, THREADS, PER_ACCESS>] {
        type Length = N::Length;
        with_threads(MapPlan::explicit([X, Y], &L::LAYOUT, PER_ACCESS), THREADS)
    }
}

const fn with_threads(plan: Result<MapPlan, Violation>, stated: usize) -> Result<MapPlan, Violation> {
    let threads = attempt!(plan).map.threads.count();
    require!(threads == stated, "threads", "the layout has {} threads, not {}; use {}", threads, stated, threads);
    plan
}

/// The elements of map `M` in the same order, in a tile whose lines run the other way. Each is an access of its own.
#[derive(Clone, Copy, Debug)]
pub struct Transposed<M, S = ()>(PhantomData<(M, S)>);

thread_map! {
    impl[M] Transposed<M, S> where [M: ThreadMap] {
        type Length = M::Length;
        M::PLAN.transposed()
    }
}
