//! Bytes at a chosen alignment.

use core::ops::{Deref, DerefMut};

use crate::sealed::Sealed;

/// An alignment of `BYTES`, as a type.
#[derive(Clone, Copy, Debug)]
pub struct Align<const BYTES: usize>;

/// An [`Align`] that is a power of two from 1 to 4096.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an alignment; use a power of two from 1 to 4096")]
pub trait Alignment: Sealed {
    /// A type that has this alignment and no size.
    #[doc(hidden)]
    type Marker: Copy + core::fmt::Debug + Eq + Send + Sync + 'static;
}

macro_rules! alignments {
    ($($bytes:literal)*) => {$(
        const _: () = {
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            #[repr(align($bytes))]
            pub struct Marker;

            impl Sealed for Align<$bytes> {}

            #[diagnostic::do_not_recommend]
            impl Alignment for Align<$bytes> {
                type Marker = Marker;
            }
        };
    )*};
}

alignments!(1 2 4 8 16 32 64 128 256 512 1024 2048 4096);

/// `LENGTH` bytes at an address that `ALIGNMENT` divides. Its size is `LENGTH` rounded up to a multiple of that.
///
/// ```
/// use tile_core::AlignedStorage;
///
/// let mut storage = AlignedStorage::<100, 64>::new();
/// storage[99] = 7;
/// assert_eq!((storage.len(), size_of_val(&storage), storage.as_ptr().addr() % 64), (100, 128, 0));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct AlignedStorage<const LENGTH: usize, const ALIGNMENT: usize>
where
    Align<ALIGNMENT>: Alignment,
{
    alignment: [<Align<ALIGNMENT> as Alignment>::Marker; 0],
    bytes: [u8; LENGTH],
}

impl<const LENGTH: usize, const ALIGNMENT: usize> AlignedStorage<LENGTH, ALIGNMENT>
where
    Align<ALIGNMENT>: Alignment,
{
    /// Storage full of zeros.
    pub const fn new() -> Self {
        const { assert!(LENGTH > 0, "storage of 0 bytes has no twin in CUDA; use a length of 1 or more") };
        Self { alignment: [], bytes: [0; LENGTH] }
    }
}

impl<const LENGTH: usize, const ALIGNMENT: usize> Default for AlignedStorage<LENGTH, ALIGNMENT>
where
    Align<ALIGNMENT>: Alignment,
{
    fn default() -> Self {
        Self::new()
    }
}

impl<const LENGTH: usize, const ALIGNMENT: usize> Deref for AlignedStorage<LENGTH, ALIGNMENT>
where
    Align<ALIGNMENT>: Alignment,
{
    type Target = [u8; LENGTH];

    fn deref(&self) -> &[u8; LENGTH] {
        &self.bytes
    }
}

impl<const LENGTH: usize, const ALIGNMENT: usize> DerefMut for AlignedStorage<LENGTH, ALIGNMENT>
where
    Align<ALIGNMENT>: Alignment,
{
    fn deref_mut(&mut self) -> &mut [u8; LENGTH] {
        &mut self.bytes
    }
}
