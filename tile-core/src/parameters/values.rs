//! The values that fields hold. Each has a type in the device headers, whose size the printed struct asserts.

use bytemuck::{Pod, Zeroable};

use super::{Footprint, Parameter};
use crate::Element;
use crate::order::{Major, Order};
use crate::plan::TileGrid;

/// `tile::Matrix`: batches of a matrix, with its types erased. Strides count elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct RawMatrix {
    pub data: u64,
    pub rows: i64,
    pub columns: i64,
    pub stride: i64,
    pub batches: i64,
    /// 0 if there is one batch, which so stands for every batch of the other arguments.
    pub batch_stride: i64,
}

impl RawMatrix {
    /// The same memory as the transpose, whose order is the other way round.
    pub fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, ..self }
    }

    /// The same memory as a row-major matrix: the transpose, if `order` is column-major.
    pub fn as_row_major(self, order: Order) -> Self {
        if order.major == Major::Row { self } else { self.transposed() }
    }

    /// The same memory as a tensor whose first dimension is the batch.
    pub fn as_tensor<const RANK: usize>(self) -> RawTensor<RANK> {
        let Self { data, rows, columns, stride, batches, batch_stride } = self;
        RawTensor { data, rows, columns, stride, leading: [[batches, batch_stride], [1, 0], [1, 0]] }
    }

    /// `[rows, columns]`
    pub fn extent(self) -> [usize; 2] {
        [self.rows as usize, self.columns as usize]
    }
}

impl Parameter for RawMatrix {
    const FOOTPRINT: Footprint = Footprint::MATRIX;

    fn write_to(&self, bytes: &mut [u8]) {
        self.as_tensor::<3>().write_to(bytes);
    }
}

/// `tile::detail::SegmentedMatrix`: an operand that may be interleaved along K, as rows along K with gaps in them.
#[derive(Clone, Copy, Debug)]
pub struct SegmentedMatrix {
    matrix: RawMatrix,
    gap: i64,
}

impl SegmentedMatrix {
    /// With an `interleave` of 1, the matrix is plain and has no gaps.
    pub fn new(matrix: RawMatrix, interleave: usize) -> Self {
        match interleave as i64 {
            1 => Self { matrix, gap: 0 },
            group => Self { matrix: RawMatrix { stride: group, ..matrix }, gap: matrix.stride - group },
        }
    }
}

impl Parameter for SegmentedMatrix {
    const FOOTPRINT: Footprint = Footprint::words(7);

    fn write_to(&self, bytes: &mut [u8]) {
        let (matrix, gap) = bytes.split_at_mut(Footprint::MATRIX.size);
        self.matrix.write_to(matrix);
        self.gap.write_to(gap);
    }
}

impl Parameter for TileGrid {
    const FOOTPRINT: Footprint = Footprint::words(Self::WORDS / 2);

    fn write_to(&self, bytes: &mut [u8]) {
        self.words().write_to(bytes);
    }
}

/// `tile::detail::Tensor`: a matrix for each index of up to three leading dimensions. Strides count elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct RawTensor<const RANK: usize> {
    pub data: u64,
    pub rows: i64,
    pub columns: i64,
    pub stride: i64,
    /// The `[extent, stride]` of each, outermost first. Those past the first `RANK - 2` are ignored.
    pub leading: [[i64; 2]; 3],
}

impl<const RANK: usize> Parameter for RawTensor<RANK> {
    const FOOTPRINT: Footprint = {
        assert!(1 <= RANK && RANK <= 5, "a tensor has 1 to 5 dimensions");
        Footprint::tensor(RANK)
    };

    fn write_to(&self, bytes: &mut [u8]) {
        let [first, second, third] = self.leading;
        let words = [[self.data as i64, self.rows], [self.columns, self.stride], first, second, third];
        bytes.copy_from_slice(&bytemuck::bytes_of(&words)[..Self::FOOTPRINT.size]);
    }
}

/// `tile::detail::TensorMap`: a tensor and a box of the TMA, in a device's own encoding.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(128))]
pub struct TensorMap(pub [u64; 16]);

// SAFETY: it is 128 bytes of integers, with no padding.
unsafe impl Zeroable for TensorMap {}
// SAFETY: as above.
unsafe impl Pod for TensorMap {}

impl Parameter for TensorMap {
    const FOOTPRINT: Footprint = Footprint::TENSOR_MAP;

    fn write_to(&self, bytes: &mut [u8]) {
        bytes.copy_from_slice(bytemuck::bytes_of(self));
    }
}

/// A scalar. A `u64` is also a pointer.
impl<T: Element> Parameter for T {
    const FOOTPRINT: Footprint = Footprint::scalar(T::TYPE);

    fn write_to(&self, bytes: &mut [u8]) {
        let mut storage = [T::Storage::zeroed()];
        self.write(&mut storage, 0);
        bytes.copy_from_slice(bytemuck::bytes_of(&storage[0]));
    }
}

/// An array, or a struct whose fields are all alike.
impl<P: Parameter, const N: usize> Parameter for [P; N] {
    const FOOTPRINT: Footprint = Footprint { size: N * P::FOOTPRINT.size, ..P::FOOTPRINT };

    fn write_to(&self, bytes: &mut [u8]) {
        self.iter().zip(bytes.chunks_exact_mut(P::FOOTPRINT.size)).for_each(|(value, bytes)| value.write_to(bytes));
    }
}
