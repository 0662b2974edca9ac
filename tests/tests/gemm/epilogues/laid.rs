//! A matrix of any element that is kept on both the host and the device.

use std::marker::PhantomData;

use bytemuck::Zeroable;
use tile_cuda::prelude::*;
use tile_cuda::{Element, MatrixLayout, Result, Slice};

pub(super) struct Laid<T: Element, L> {
    host: Vec<T::Storage>,
    device: Buffer<T>,
    /// Batches, rows and columns.
    size: [usize; 3],
    start: usize,
    stride: usize,
    batch_stride: usize,
    layout: PhantomData<L>,
}

impl<T: Element, L: MatrixLayout> Laid<T, L> {
    /// Its lines have gaps between them, which `value` fills too.
    pub(super) fn new(stream: &Stream, size: [usize; 3], is_aligned: bool, value: impl FnMut() -> T) -> Result<Self> {
        let [batches, rows, columns] = size;
        let packed = L::packed_stride([rows, columns]);
        let per_storage = 8usize.div_ceil(T::TYPE.bits());
        let unit = 16 * per_storage;
        let (start, stride) =
            if is_aligned { (unit, packed.next_multiple_of(unit) + unit) } else { (per_storage, (packed + 1) | 1) };
        let batch_stride = L::capacity([rows, columns], stride).next_multiple_of(unit) + start;
        let len = start + batches * batch_stride;
        let (mut host, mut device) = (vec![T::Storage::zeroed(); len / per_storage], stream.zeros(len)?);
        (0..len).zip(std::iter::repeat_with(value)).for_each(|(index, value)| value.write(&mut host, index));
        stream.upload_into(&host, &mut device)?;
        Ok(Self { device, host, size, start, stride, batch_stride, layout: PhantomData })
    }

    pub(super) fn view(&self) -> Result<Matrix<'_, T, L>> {
        let [batches, rows, columns] = self.size;
        self.device.slice(self.start..)?.strided_matrices(batches, rows, columns, self.stride, self.batch_stride)
    }

    pub(super) fn view_mut(&mut self) -> Result<MatrixMut<'_, T, L>> {
        let ([batches, rows, columns], memory) = (self.size, self.device.slice_mut(self.start..)?);
        memory.strided_matrices_mut(batches, rows, columns, self.stride, self.batch_stride)
    }

    /// Its first line.
    pub(super) fn vector(&self) -> Result<Slice<'_, T>> {
        self.device.slice(self.start..self.start + L::packed_stride([self.size[1], self.size[2]]))
    }

    /// What the element was at first. One batch stands for all.
    pub(super) fn at(&self, [batch, row, column]: [usize; 3]) -> T {
        T::read(&self.host, self.offset([batch % self.size[0], row, column]))
    }

    /// Asserts that each element on the device `is_right`, and that the gaps are as they were.
    pub(super) fn assert(&self, stream: &Stream, case: &str, is_right: impl Fn([usize; 3], T) -> bool) -> Result<()> {
        let (mut found, [batches, rows, columns]) = (stream.download(&self.device)?, self.size);
        for index in 0..batches * rows * columns {
            let place = [index / (rows * columns), index / columns % rows, index % columns];
            let value = T::read(&found, self.offset(place));
            self.at(place).write(&mut found, self.offset(place));
            assert!(is_right(place, value), "{case}, {:?}: {value:?} at {place:?}", self.size);
        }
        let [found, before] = [&found, &self.host].map(|memory| bytemuck::cast_slice::<_, u8>(memory));
        assert!(found == before, "{case}, {:?}: a gap was written", self.size);
        Ok(())
    }

    fn offset(&self, [batch, row, column]: [usize; 3]) -> usize {
        self.start + batch * self.batch_stride + L::offset([row, column], self.stride)
    }
}
