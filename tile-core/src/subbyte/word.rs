//! Where a packed element lies in its storage.

use bytemuck::Pod;

use super::Subbyte;
use crate::sealed::Sealed;

/// A word that holds packed elements, the first in its lowest bits: `u8`, `u16`, `u32` or `u64`.
pub trait StorageWord: Sealed + Pod + Into<u64> + Send + Sync {
    #[doc(hidden)]
    fn truncate(bits: u64) -> Self;
}

macro_rules! storage_words {
    ($($word:ty),*) => {$(
        impl StorageWord for $word {
            fn truncate(bits: u64) -> Self {
                bits as Self
            }
        }
    )*};
}

storage_words!(u8, u16, u32, u64);

pub(super) const fn elements_per_word<T: Subbyte, W: StorageWord>() -> usize {
    8 * size_of::<W>() / T::TYPE.bits()
}

/// The word that holds element `index`, and the element's place in it.
pub(super) const fn locate<T: Subbyte, W: StorageWord>(index: usize) -> (usize, usize) {
    (index / elements_per_word::<T, W>(), index % elements_per_word::<T, W>())
}

pub(super) fn read<T: Subbyte, W: StorageWord>(words: &[W], index: usize) -> T {
    let (word, place) = locate::<T, W>(index);
    T::from_bits((words[word].into() >> (place * T::TYPE.bits())) as u8)
}

pub(super) fn write<T: Subbyte, W: StorageWord>(words: &mut [W], index: usize, value: T) {
    let (word, place) = locate::<T, W>(index);
    let changed = read::<T, W>(words, index).to_bits() ^ value.to_bits();
    words[word] = W::truncate(words[word].into() ^ (u64::from(changed) << (place * T::TYPE.bits())));
}
