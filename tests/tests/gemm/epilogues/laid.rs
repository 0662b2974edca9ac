//! A matrix of any element of whole bytes that is kept on both the host and the device.

use std::marker::PhantomData;

use bytemuck::Pod;
use tile_cuda::prelude::*;
use tile_cuda::{Element, MatrixLayout, Result, Slice};

pub(super) struct Laid<T: Element, L> {
    host: Vec<T>,
    device: Buffer<T>,
    /// Batches, rows and columns.
    size: [usize; 3],
    start: usize,
    stride: usize,
    batch_stride: usize,
    layout: PhantomData<L>,
}

impl<T: Element<Storage = T> + Pod, L: MatrixLayout> Laid<T, L> {
    /// Its lines have gaps between them, which `value` fills too.
    pub(super) fn new(stream: &Stream, size: [usize; 3], is_aligned: bool, value: impl FnMut() -> T) -> Result<Self> {
        let [batches, rows, columns] = size;
        let packed = L::packed_stride([rows, columns]);
        let (start, stride) = if is_aligned { (16, packed.next_multiple_of(16) + 16) } else { (1, (packed + 1) | 1) };
        let batch_stride = L::capacity([rows, columns], stride).next_multiple_of(16) + start;
        let host: Vec<_> = std::iter::repeat_with(value).take(start + batches * batch_stride).collect();
        Ok(Self { device: stream.upload(&host)?, host, size, start, stride, batch_stride, layout: PhantomData })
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
        self.host[self.offset([batch % self.size[0], row, column])]
    }

    /// Asserts that each element on the device `is_right`, and that the gaps are as they were.
    pub(super) fn assert(&self, stream: &Stream, case: &str, is_right: impl Fn([usize; 3], T) -> bool) -> Result<()> {
        let (mut found, [batches, rows, columns]) = (stream.download(&self.device)?, self.size);
        for index in 0..batches * rows * columns {
            let place = [index / (rows * columns), index / columns % rows, index % columns];
            let value = std::mem::replace(&mut found[self.offset(place)], self.at(place));
            assert!(is_right(place, value), "{case}, {:?}: {value:?} at {place:?}", self.size);
        }
        let [found, before] = [&found, &self.host].map(|memory| bytemuck::cast_slice::<T, u8>(memory));
        assert!(found == before, "{case}, {:?}: a gap was written", self.size);
        Ok(())
    }

    fn offset(&self, [batch, row, column]: [usize; 3]) -> usize {
        self.start + batch * self.batch_stride + L::offset([row, column], self.stride)
    }
}
