//! Copies of one argument, which launches take turns with so that none finds its own in L2.

use tile_cuda::{Buffer, Element, Result, Slice, SliceMut, Stream};

/// Each copy is padded to a multiple of this, and so aligned as an allocation of its own would be.
pub(crate) const PITCH_BYTES: usize = 512;

pub(crate) struct Sets<T> {
    buffer: Buffer<T>,
    len: usize,
    pitch: usize,
}

impl<T: Element> Sets<T> {
    pub(crate) fn upload(stream: &Stream, storage: &[T::Storage], count: usize) -> Result<Self> {
        let elements = |bytes: usize| 8 * bytes / T::TYPE.bits();
        let (len, pitch) =
            (elements(size_of_val(storage)), elements(size_of_val(storage).next_multiple_of(PITCH_BYTES)));
        let mut sets = Self { buffer: stream.zeros(pitch * count)?, len, pitch };
        (0..count).try_for_each(|set| stream.upload_into(storage, sets.get_mut(set)?))?;
        Ok(sets)
    }

    pub(crate) fn get(&self, set: usize) -> Result<Slice<'_, T>> {
        self.buffer.slice(set * self.pitch..set * self.pitch + self.len)
    }

    pub(crate) fn get_mut(&mut self, set: usize) -> Result<SliceMut<'_, T>> {
        self.buffer.slice_mut(set * self.pitch..set * self.pitch + self.len)
    }
}
