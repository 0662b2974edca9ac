//! The kernel that packs one factor, and the copy that it makes.

use bytemuck::{Pod, Zeroable};
use tile_core::__private::{Major, Order, Products, Scheme};

use super::realign::{CACHE_LINE_BYTES, padded_stride};
use crate::copy::{CopyKernel, LoadedCopy};
use crate::gemm::problem::ALIGNMENT_BYTES;
use crate::memory::{Plane, RawMatrix};
use crate::{Element, Matrix, MatrixLayout, PlanarMatrix, Result, SliceMut, Stream};

/// What the macro says of the kernel that packs a factor.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct PackKernel {
    pub source: &'static str,
    /// Its tile is `[lines, depth]`.
    pub kernel: CopyKernel,
    pub conjugates: bool,
}

/// A or B, with its types erased.
#[derive(Clone, Copy)]
pub struct GemmFactor<'a> {
    /// An interleaved or real factor is both.
    pub(in crate::gemm) planes: [Plane<'a>; 2],
    pub(in crate::gemm) order: Order,
}

/// The twin of `tile::detail::PackParameters`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct PackParameters {
    planes: [RawMatrix; 2],
    views: [[u64; 2]; 2],
    packed: RawMatrix,
    exponents: u64,
    tiles_along: u64,
    pass: u32,
    conjugates: u32,
}

/// The twin of `tile::detail::PackPass`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    ClearExponents,
    FindExponents,
    Pack,
}

/// The packed copy of a factor. Its exponents follow it.
#[derive(Clone, Copy)]
pub(in crate::gemm) struct PackedCopy {
    scheme: Scheme,
    order: Order,
    /// The factor and its copy, each with a row for each line of the copy.
    source: RawMatrix,
    packed: RawMatrix,
    exponents_start: usize,
    /// A multiple of `CACHE_LINE_BYTES`.
    pub(in crate::gemm) bytes: usize,
}

impl<'a, T: Element, L: MatrixLayout> From<Matrix<'a, T, L>> for GemmFactor<'a> {
    fn from(matrix: Matrix<'a, T, L>) -> Self {
        Self { planes: [matrix.plane(); 2], order: L::ORDER }
    }
}

impl<'a, T, L: MatrixLayout> From<PlanarMatrix<'a, T, L>> for GemmFactor<'a> {
    fn from(matrix: PlanarMatrix<'a, T, L>) -> Self {
        Self { planes: matrix.planes, order: L::ORDER }
    }
}

impl GemmFactor<'_> {
    pub(in crate::gemm) fn in_place(&self) -> (RawMatrix, Order) {
        (self.planes[0].matrix, self.order)
    }
}

impl PackedCopy {
    /// That of A (0) or B (1), at address 0. Unless it `is_used` it has no batches. `None` if it is too large.
    pub(in crate::gemm) fn new(scheme: Scheme, which: usize, factor: &GemmFactor<'_>, is_used: bool) -> Option<Self> {
        let order = if scheme.is_packed() { [Order::ROW_MAJOR, Order::COLUMN_MAJOR][which] } else { factor.order };
        let source = factor.planes[0].matrix.lines_as_rows(order);
        let (rows, columns, bits) = (source.rows as usize, source.columns as usize, scheme.stored().bits());
        let is_stacked = scheme.products == Products::Stacked;
        let lines = if is_stacked && rows > 0 { scheme.packed_lines(rows).cosize() } else { rows };
        let length = if columns > 0 { scheme.packed_places(columns).cosize() } else { 0 };
        // The candidates load whole bytes.
        let length = length.next_multiple_of(8usize.div_ceil(bits));
        let stride = padded_stride(length, scheme.stored());
        let batches = if is_used && source.batch_stride != 0 { source.batches as usize } else { usize::from(is_used) };

        let room = |count: usize, size: usize| {
            let bytes = count.checked_mul(batches)?.checked_mul(size).filter(|&bytes| bytes < usize::MAX / 64)?;
            Some(bytes.next_multiple_of(CACHE_LINE_BYTES))
        };
        let exponents_start = room(lines, stride * bits / 8)?;
        let bytes = exponents_start + if scheme.is_scaled { room(rows, size_of::<i32>())? } else { 0 };
        let [rows, columns, stride, batches, batch_stride] =
            [lines, length, stride, batches, if batches > 1 { lines * stride } else { 0 }].map(|count| count as i64);
        let packed = RawMatrix { data: 0, rows, columns, stride, batches, batch_stride };
        Some(Self { scheme, order, source, packed, exponents_start, bytes })
    }

    pub(in crate::gemm) fn at(self, data: u64) -> Self {
        Self { packed: RawMatrix { data, ..self.packed }, ..self }
    }

    /// What the candidates multiply.
    pub(in crate::gemm) fn factor(&self) -> (RawMatrix, Order) {
        (self.packed.lines_as_rows(self.order), self.order)
    }

    /// Where its exponents are, and how many there are in all batches.
    pub(in crate::gemm) fn exponents(&self) -> (u64, usize) {
        (self.packed.data + self.exponents_start as u64, self.source.rows as usize * self.packed.batches as usize)
    }

    /// Queues the kernels that write it.
    ///
    /// # Safety
    ///
    /// It must have been made of `factor` and lie within `scratch`. `kernel` must be the one planned for that factor.
    pub(in crate::gemm) unsafe fn write(
        &self,
        stream: &Stream,
        (kernel, conjugates): (&LoadedCopy, bool),
        (name, factor): (&str, &GemmFactor<'_>),
        scratch: &mut SliceMut<'_, u8>,
    ) -> Result<()> {
        let [re, im] = factor.planes.map(|plane| plane.bytes.operand(name));
        let vector = ALIGNMENT_BYTES as usize * 8 / self.scheme.stored().bits();
        let columns = (self.packed.columns as usize).next_multiple_of(vector) as i64;
        let shared = PackParameters {
            planes: factor.planes.map(|plane| RawMatrix { data: plane.matrix.data, ..self.source }),
            views: [re.range(), im.range()].map(|view| [view.start, view.end]),
            packed: RawMatrix { columns, ..self.packed },
            exponents: self.exponents().0,
            conjugates: conjugates.into(),
            ..PackParameters::zeroed()
        };
        let operands = [re, im, scratch.operand("scratch")];
        let passes = [Pass::ClearExponents, Pass::FindExponents, Pass::Pack];
        passes.into_iter().filter(|&pass| self.scheme.is_scaled || pass == Pass::Pack).try_for_each(|pass| {
            let columns = if pass == Pass::ClearExponents { 1 } else { self.source.columns };
            let tiled = RawMatrix { columns, batches: self.packed.batches, ..self.source };
            let parameters = |tiles_along| PackParameters { tiles_along, pass: pass as u32, ..shared };
            // SAFETY: the kernel reads only within the views, and the macro proved that it writes only the packed
            // matrix and its exponents, for which the caller vouches.
            unsafe { kernel.enqueue_tiles(stream, (name, tiled, Order::ROW_MAJOR), parameters, &operands) }
        })
    }
}

impl RawMatrix {
    /// The matrix, or its transpose if `order`'s lines are columns.
    pub(in crate::gemm) fn lines_as_rows(self, order: Order) -> Self {
        match order.major {
            Major::Row => self,
            Major::Column => Self { rows: self.columns, columns: self.rows, ..self },
        }
    }
}
