//! Matrices of any element on a device, with NaN in every gap. Each type is named for the view that it gives.

use std::marker::PhantomData;

use tile_cuda::{Buffer, Complex, Complex64, Element, MatrixLayout, MatrixMut, Result, Stream, bf16, f16};

use super::subject::Lines;
use crate::harness::{Host, Placing};

pub(super) trait Number: Element<Storage = Self> {
    /// A real number drops the imaginary part.
    fn nearest(value: Complex64) -> Self;
    fn widen(self) -> Complex64;
}

macro_rules! numbers {
    ($($type:ident: $round:expr),*) => {$(
        impl Number for $type {
            fn nearest(value: Complex64) -> Self {
                $round(value.re)
            }

            fn widen(self) -> Complex64 {
                Complex::new(self.into(), 0.0)
            }
        }

        impl Number for Complex<$type> {
            fn nearest(value: Complex64) -> Self {
                Self::new($round(value.re), $round(value.im))
            }

            fn widen(self) -> Complex64 {
                Complex::new(self.re.into(), self.im.into())
            }
        }
    )*};
}

numbers!(f16: f16::from_f64, bf16: bf16::from_f64, f32: |value| value as f32, f64: f64::from);

pub(super) const NAN: Complex64 = Complex::new(f64::NAN, f64::NAN);

pub(super) struct Matrix<T, L> {
    size: [usize; 3],
    host: Host<T>,
    buffer: Buffer<T>,
    layout: PhantomData<L>,
}

impl<T: Number, L: MatrixLayout> Matrix<T, L> {
    pub(super) fn new(
        stream: &Stream,
        size: [usize; 3],
        placing: Placing,
        value: impl Fn(usize, usize, usize) -> Complex64,
    ) -> Result<Self> {
        let host = Host::among::<L>(T::nearest(NAN), size, placing, |batch, i, j| T::nearest(value(batch, i, j)));
        Ok(Self { size, buffer: stream.upload(&host.memory)?, host, layout: PhantomData })
    }

    pub(super) fn view(&self) -> Result<tile_cuda::Matrix<'_, T, L>> {
        let ([batches, rows, columns], Host { start, stride, batch_stride, .. }) = (self.size, &self.host);
        self.buffer.slice(*start..)?.strided_matrices(batches, rows, columns, *stride, *batch_stride)
    }

    pub(super) fn view_mut(&mut self) -> Result<MatrixMut<'_, T, L>> {
        let ([batches, rows, columns], Host { start, stride, batch_stride, .. }) = (self.size, &self.host);
        self.buffer.slice_mut(*start..)?.strided_matrices_mut(batches, rows, columns, *stride, *batch_stride)
    }

    /// Its rows. Panics if a gap was written to.
    pub(super) fn download(&self, stream: &Stream) -> Result<Lines> {
        let ([batches, rows, columns], Host { start, stride, batch_stride, .. }) = (self.size, &self.host);
        let mut memory = stream.download(&self.buffer)?;
        let take = |index: usize| {
            let (batch, place) = (index / columns / rows, [index / columns % rows, index % columns]);
            std::mem::replace(&mut memory[start + batch * batch_stride + L::offset(place, *stride)], T::nearest(NAN))
        };
        let values = (0..batches * rows * columns).map(take).map(T::widen).collect();
        assert!(memory.iter().all(|gap| gap.widen().re.is_nan()), "a gap of D, of {:?}, was written to", self.size);
        Ok(Lines { size: self.size, values })
    }
}

/// `Complex<T>` has `T` as its part.
pub(super) trait Parted {
    type Part: Number;
}

impl<T: Number> Parted for Complex<T> {
    type Part = T;
}

pub(super) struct PlanarMatrix<T: Parted, L>([Matrix<T::Part, L>; 2]);

impl<T: Number, L: MatrixLayout> PlanarMatrix<Complex<T>, L>
where
    Complex<T>: Element,
{
    pub(super) fn new(
        stream: &Stream,
        size: [usize; 3],
        placing: Placing,
        value: impl Fn(usize, usize, usize) -> Complex64,
    ) -> Result<Self> {
        let re = Matrix::new(stream, size, placing, &value)?;
        Ok(Self([re, Matrix::new(stream, size, placing, |batch, i, j| value(batch, i, j).im.into())?]))
    }

    pub(super) fn view(&self) -> Result<tile_cuda::PlanarMatrix<'_, Complex<T>, L>> {
        tile_cuda::PlanarMatrix::new(self.0[0].view()?, self.0[1].view()?)
    }
}
