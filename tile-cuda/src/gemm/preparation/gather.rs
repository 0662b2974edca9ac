//! Copies A to scratch memory, aligned and with its columns in the order of the packed weights' rows.

use bytemuck::{Pod, Zeroable};

use super::pack::lack_of_scratch;
use super::realign::{CACHE_LINE_BYTES, padded_stride};
use crate::copy::{CopyKernel, LoadedCopy};
use crate::gemm::problem::ALIGNMENT_BYTES;
use crate::memory::RawMatrix;
use crate::scratch::{Pool, Scratch};
use crate::weights::PackedWeights;
use crate::{Device, Element, Error, Matrix, MatrixLayout, Result, Stream};

const WORK: &str = "gathering `a` for the groups of `b`";
const ELEMENT_BYTES: usize = size_of::<u16>();

/// What a `Gemm` with packed weights needs on a device to copy A.
pub(in crate::gemm) struct Gatherer {
    name: &'static str,
    pub(in crate::gemm) copy: LoadedCopy,
    device: Device,
    pool: Pool,
}

/// The twin of `tile::detail::GatherParameters`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct GatherParameters {
    source: RawMatrix,
    destination: RawMatrix,
    sources: u64,
    tiles_along: u64,
}

/// The copy of A. Strides count elements, and a size that overflows saturates.
struct Gathered {
    batches: usize,
    stride: usize,
    batch_stride: usize,
    /// With room to align it.
    scratch_bytes: usize,
}

impl Gatherer {
    pub(in crate::gemm) fn new(
        device: &Device,
        name: &'static str,
        (text, kernel): (&str, CopyKernel),
    ) -> Result<Self> {
        Ok(Self {
            name,
            copy: LoadedCopy::new(device, name, text, kernel)?,
            device: device.clone(),
            pool: Pool::of(device)?,
        })
    }

    /// The scratch memory that [`with_gathered`](Self::with_gathered) wants.
    pub(in crate::gemm) fn scratch_bytes<Q, T: Element, L: MatrixLayout>(
        a: Matrix<'_, T, L>,
        b: &PackedWeights<Q, T>,
    ) -> usize {
        Gathered::of(a, b).map_or(0, |copy| copy.scratch_bytes)
    }

    /// Calls `multiply` with a matrix of `b.depth()` columns, whose product with the packed rows is `a` times `b`.
    ///
    /// That is an aligned copy if `b` has a table of sources, or if `a` is unaligned and there is room. Else it is `a`.
    /// The types are those of the spec.
    pub(in crate::gemm) fn with_gathered<Q, T: Element, L: MatrixLayout>(
        &self,
        stream: &Stream,
        scratch: Scratch<'_>,
        a: Matrix<'_, T, L>,
        b: &PackedWeights<Q, T>,
        multiply: impl FnOnce(Matrix<'_, T, L>) -> Result<()>,
    ) -> Result<()> {
        let (m, depth) = (a.rows(), b.depth());
        let Some(copy) = Gathered::of(a, b) else { return multiply(a) };
        if copy.scratch_bytes > isize::MAX as usize / 8 {
            return Err(Error::argument("a gathered copy of `a` is too large to address").about(self.name));
        }
        self.device.id().expect(stream.device.id(), format_args!("the kernel {}", self.name))?;
        let given = if let Scratch::Given(memory) = &scratch { Some(memory.len()) } else { None };
        scratch.lend(&self.pool, stream, copy.scratch_bytes, |memory| {
            let mut memory = match memory {
                Some(memory) => memory,
                None if b.sources().is_none() => return multiply(a),
                None => return Err(lack_of_scratch(WORK, copy.scratch_bytes, given).about(self.name)),
            };
            let address = memory.as_slice().address() as usize;
            let start = address.next_multiple_of(CACHE_LINE_BYTES) - address;
            let place = start..start + copy.scratch_bytes - CACHE_LINE_BYTES;
            let mut memory = memory.reborrow().slice_mut(place)?.cast::<T>()?;
            let Gathered { batches, stride, batch_stride, .. } = copy;
            let mut to = memory.reborrow().strided_matrices_mut::<L>(batches, m, depth, stride, batch_stride)?;

            let (source, destination, sources) = (a.raw(), to.raw(), b.sources().map_or(0, |table| table.address()));
            let parameters = |tiles_along| GatherParameters { source, destination, sources, tiles_along };
            let table = b.sources().map_or_else(|| a.operand("a"), |table| table.operand("b"));
            let operands = [a.operand("a"), table, to.operand("scratch")];
            // SAFETY: the views bound their matrices, which have the kernel's order and the same rows. A table has an
            // entry for each column of the copy, and each is padding or a row of `b`, and so a column of `a`.
            unsafe { self.copy.enqueue_tiles(stream, ("a", destination, L::ORDER), parameters, &operands) }?;
            multiply(memory.as_slice().strided_matrices(a.batches(), m, depth, stride, batch_stride)?)
        })
    }
}

impl Gathered {
    /// `None` if `a` is better multiplied where it is, or does not suit `b`.
    fn of<Q, T: Element, L: MatrixLayout>(a: Matrix<'_, T, L>, b: &PackedWeights<Q, T>) -> Option<Self> {
        let [length, lines] = L::ORDER.lines([a.rows(), b.depth()]);
        let stride = padded_stride(length, T::TYPE);
        let (each, is_shared) = (stride.saturating_mul(lines), a.batch_stride() == 0);
        let batches = if is_shared { a.batches().min(1) } else { a.batches() };
        let len = each.saturating_mul(batches);

        let RawMatrix { data, stride: own_stride, batch_stride, .. } = a.raw();
        let steps = (own_stride | batch_stride) as u64 * ELEMENT_BYTES as u64;
        // Lines that are very short, or overlap, would make a copy far larger than `a`.
        let pays = !(data | steps).is_multiple_of(ALIGNMENT_BYTES) && (1..=2 * a.span()).contains(&len);
        let scratch_bytes = len.saturating_mul(ELEMENT_BYTES).saturating_add(CACHE_LINE_BYTES);
        let copy = Self { batches, stride, batch_stride: if is_shared { 0 } else { each }, scratch_bytes };
        (a.columns() == b.rows() && (b.sources().is_some() || pays)).then_some(copy)
    }
}
