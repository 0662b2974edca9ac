//! Matrices in device memory: the arguments of kernels.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

use super::{Operand, Slice};
use crate::{Element, Error, MatrixLayout, Result};

/// A matrix that a kernel reads, known to lie within the memory that it borrows.
#[derive(Clone, Copy)]
pub struct Matrix<'a, T, L> {
    /// From its first element to its last.
    elements: Slice<'a, T>,
    extent: [usize; 2],
    stride: usize,
    layout: PhantomData<L>,
}

/// A matrix that a kernel writes, known to lie within the memory that it borrows and not to overlap itself.
pub struct MatrixMut<'a, T, L> {
    matrix: Matrix<'a, T, L>,
}

/// The twin of `tile::Matrix`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct RawMatrix {
    pub(crate) data: u64,
    pub(crate) rows: i64,
    pub(crate) columns: i64,
    pub(crate) stride: i64,
}

// SAFETY: it is four 64-bit integers, with no padding.
unsafe impl Zeroable for RawMatrix {}
// SAFETY: as above.
unsafe impl Pod for RawMatrix {}

/// The most rows or columns. Far more than fit in memory, but an empty matrix or a stride of 0 takes none.
const MAX_EXTENT: u64 = 1 << 48;

/// A stride that is a multiple of this many elements is aligned for any access, even if they are single bits.
const ALIGNED_STRIDE: usize = 128;

impl<'a, T: Element, L: MatrixLayout> Matrix<'a, T, L> {
    pub(super) fn new(elements: Slice<'a, T>, extent: [usize; 2], stride: usize) -> Result<Self> {
        let [rows, columns] = extent;
        if rows.max(columns) as u64 > MAX_EXTENT {
            return Err(Error::argument(format!("a {rows}x{columns} matrix has more than 2^48 rows or columns")));
        }
        let (stride, span) = match L::ORDER.lines(extent) {
            [0, _] | [_, 0] => (0, 0),
            [length, 1] => (length, length as u128),
            [length, lines] => (stride, (lines as u128 - 1) * stride as u128 + length as u128),
        };
        if span > elements.len() as u128 {
            return Err(Error::argument(format!(
                "a {rows}x{columns} matrix with stride {stride} needs {span} elements, but its memory has {}",
                elements.len()
            )));
        }
        Ok(Self { elements: elements.prefix(span as usize), extent, stride, layout: PhantomData })
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.extent[0]
    }

    /// How many columns it has.
    pub fn columns(&self) -> usize {
        self.extent[1]
    }

    /// The elements from the start of one line to the next. With one line this is its length, and with none 0.
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// What a kernel is given. A stride that is never used is replaced by one that passes every test of alignment.
    pub(crate) fn raw(&self) -> RawMatrix {
        let unused = self.elements.is_empty() || L::ORDER.lines(self.extent)[1] == 1;
        let stride = if unused { self.stride.max(1).next_multiple_of(ALIGNED_STRIDE) } else { self.stride };
        let [rows, columns] = self.extent.map(|count| count as i64);
        RawMatrix { data: self.elements.address(), rows, columns, stride: stride as i64 }
    }

    pub(crate) fn operand(&self, name: &'a str) -> Operand<'a> {
        self.elements.operand(name)
    }
}

impl<'a, T: Element, L: MatrixLayout> MatrixMut<'a, T, L> {
    /// `matrix` must be borrowed exclusively.
    pub(super) fn new(matrix: Matrix<'a, T, L>) -> Result<Self> {
        let ([rows, columns], stride, length) = (matrix.extent, matrix.stride, L::packed_stride(matrix.extent));
        if stride < length && !matrix.elements.is_empty() {
            return Err(Error::argument(format!(
                "the lines of a {rows}x{columns} matrix with stride {stride} overlap, so it cannot be written; \
                 use a stride of {length} or more"
            )));
        }
        Ok(Self { matrix })
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.matrix.rows()
    }

    /// How many columns it has.
    pub fn columns(&self) -> usize {
        self.matrix.columns()
    }

    /// The elements from the start of one line to the next. With one line this is its length, and with none 0.
    pub fn stride(&self) -> usize {
        self.matrix.stride
    }

    /// The same matrix, to read.
    pub fn as_matrix(&self) -> Matrix<'_, T, L> {
        self.matrix
    }

    /// A shorter borrow of the same matrix, after which this one can be used again.
    pub fn reborrow(&mut self) -> MatrixMut<'_, T, L> {
        MatrixMut { matrix: self.matrix }
    }

    pub(crate) fn raw(&self) -> RawMatrix {
        self.matrix.raw()
    }

    pub(crate) fn operand<'b>(&'b mut self, name: &'b str) -> Operand<'b> {
        self.matrix.elements.exclusive_operand(name)
    }
}

impl<T: Element, L> fmt::Debug for Matrix<'_, T, L> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [rows, columns] = self.extent;
        write!(formatter, "Matrix({rows}x{columns}, stride {}, {:?})", self.stride, self.elements)
    }
}

impl<T: Element, L> fmt::Debug for MatrixMut<'_, T, L> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("MatrixMut").field(&self.matrix).finish()
    }
}
