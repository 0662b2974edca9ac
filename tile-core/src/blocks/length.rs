//! The lengths of fragments, which stable Rust can compute only through typenum.

use core::ops::{Div, Mul};

use generic_array::ArrayLength;
use typenum::{Const, Prod, Quot, ToUInt, U, U1};

/// A thread map's fragment length follows from its shape, whose sides must be 1 to 1024 or a larger power of two.
#[derive(Clone, Copy, Debug)]
pub struct Computed;

/// A thread map makes `N` accesses. State this for a side such as 1536, which [`Computed`] cannot take.
#[derive(Clone, Copy, Debug)]
pub struct Accesses<const N: usize>;

/// `Self * Factor / Divisor`.
pub trait Scaled<Factor, Divisor> {
    type Length: ArrayLength;
}

impl<N: Mul<Factor, Output: Div<Divisor, Output: ArrayLength>>, Factor, Divisor> Scaled<Factor, Divisor> for N {
    type Length = Quot<Prod<N, Factor>, Divisor>;
}

/// A thread's share of a tile of `X` by `Y`.
#[diagnostic::on_unimplemented(
    message = "the fragment of a tile of {X} by {Y} over {THREADS} threads cannot be sized",
    note = "for a side above 1024 that is no power of two, state the count: `Accesses<N>` after the other parameters"
)]
pub trait Share<const X: usize, const Y: usize, const THREADS: usize, const PER_ACCESS: usize> {
    type Length: ArrayLength;
}

#[diagnostic::do_not_recommend]
impl<const X: usize, const Y: usize, const THREADS: usize, const PER_ACCESS: usize> Share<X, Y, THREADS, PER_ACCESS>
    for Computed
where
    Const<X>: ToUInt<Output: Scaled<U<Y>, U<THREADS>>>,
    Const<Y>: ToUInt,
    Const<THREADS>: ToUInt,
{
    type Length = <U<X> as Scaled<U<Y>, U<THREADS>>>::Length;
}

#[diagnostic::do_not_recommend]
impl<const X: usize, const Y: usize, const THREADS: usize, const PER_ACCESS: usize, const N: usize>
    Share<X, Y, THREADS, PER_ACCESS> for Accesses<N>
where
    Const<N>: ToUInt<Output: Scaled<U<PER_ACCESS>, U1>>,
    Const<PER_ACCESS>: ToUInt,
{
    type Length = <U<N> as Scaled<U<PER_ACCESS>, U1>>::Length;
}
