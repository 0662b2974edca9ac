//! The orders in which a matrix lies in memory.
//!
//! Each is a stack of *lines*, `stride` elements apart. A place in it is `[contiguous, strided]`: how far along a line,
//! and which line. Thread maps work in those coordinates, so one map serves every order.

use crate::sealed::Sealed;

/// Which of a matrix's two directions a line follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Major {
    /// A line is a row, or a group of rows.
    Row,
    /// A line is a column, or a group of columns.
    Column,
}

/// A matrix layout as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Order {
    /// The direction of a line.
    pub major: Major,
    /// How many rows or columns a line interleaves; 1 in the plain orders.
    pub interleave: usize,
}

impl Order {
    /// Plain rows.
    pub const ROW_MAJOR: Self = Self { major: Major::Row, interleave: 1 };
    /// Plain columns.
    pub const COLUMN_MAJOR: Self = Self { major: Major::Column, interleave: 1 };

    /// The order in which the same memory holds the transpose.
    pub const fn transposed(self) -> Self {
        Self { major: if matches!(self.major, Major::Row) { Major::Column } else { Major::Row }, ..self }
    }

    /// `[row, column]` as `[along the lines, across them]`, and the reverse.
    pub const fn orient(self, [row, column]: [usize; 2]) -> [usize; 2] {
        match self.major {
            Major::Row => [column, row],
            Major::Column => [row, column],
        }
    }

    /// The length and the number of the lines of a matrix of `[rows, columns]`. A length that overflows saturates.
    pub const fn lines(self, extent: [usize; 2]) -> [usize; 2] {
        let [along, across] = self.orient(extent);
        [along.saturating_mul(self.interleave), across.div_ceil(self.interleave)]
    }

    /// `[row, column]` as `[contiguous, strided]`.
    pub const fn place(self, coordinate: [usize; 2]) -> [usize; 2] {
        let [along, across] = self.orient(coordinate);
        [along * self.interleave + across % self.interleave, across / self.interleave]
    }

    /// `[contiguous, strided]` as `[row, column]`.
    pub const fn coordinate(self, [contiguous, strided]: [usize; 2]) -> [usize; 2] {
        self.orient([contiguous / self.interleave, strided * self.interleave + contiguous % self.interleave])
    }
}

/// An order in which a matrix lies in memory.
pub trait MatrixLayout: Sealed + Copy + Send + Sync + 'static {
    #[doc(hidden)]
    const ORDER: Order;

    /// The stride of a matrix of `[rows, columns]` with no gap between its lines.
    fn packed_stride(extent: [usize; 2]) -> usize {
        Self::ORDER.lines(extent)[0]
    }

    /// The elements in all the lines of a matrix of `[rows, columns]`, gaps included.
    fn capacity(extent: [usize; 2], stride: usize) -> usize {
        Self::ORDER.lines(extent)[1].saturating_mul(stride)
    }

    /// Where the element at `[row, column]` lies.
    fn offset(coordinate: [usize; 2], stride: usize) -> usize {
        let [contiguous, strided] = Self::ORDER.place(coordinate);
        strided * stride + contiguous
    }
}

/// Each row is contiguous.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowMajor;

/// Each column is contiguous.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ColumnMajor;

/// Each group of `K` rows is contiguous, and holds its columns one after another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowMajorInterleaved<const K: usize>;

/// Each group of `K` columns is contiguous, and holds its rows one after another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ColumnMajorInterleaved<const K: usize>;

impl Sealed for RowMajor {}
impl Sealed for ColumnMajor {}
impl<const K: usize> Sealed for RowMajorInterleaved<K> {}
impl<const K: usize> Sealed for ColumnMajorInterleaved<K> {}

impl MatrixLayout for RowMajor {
    const ORDER: Order = Order::ROW_MAJOR;
}

impl MatrixLayout for ColumnMajor {
    const ORDER: Order = Order::COLUMN_MAJOR;
}

impl<const K: usize> MatrixLayout for RowMajorInterleaved<K> {
    const ORDER: Order = interleaved(Major::Row, K);
}

impl<const K: usize> MatrixLayout for ColumnMajorInterleaved<K> {
    const ORDER: Order = interleaved(Major::Column, K);
}

const fn interleaved(major: Major, interleave: usize) -> Order {
    assert!(interleave > 0, "an interleave of 0 holds nothing; use 1 or more");
    Order { major, interleave }
}
