//! The fast route for unaligned factors: each is first copied, in its own order, to aligned scratch memory.

use tile_core::__private::Order;

use super::Preparer;
use crate::copy::{CopyKernel, LoadedCopy};
use crate::gemm::LoadedGemm;
use crate::gemm::problem::ALIGNMENT_BYTES;
use crate::scratch::{Pool, Scratch};
use crate::{Device, Element, ElementType, Matrix, MatrixLayout, Result, SliceMut, Stream};

/// Where a copy starts, and each of its lines unless they are shorter.
pub(in crate::gemm) const CACHE_LINE_BYTES: usize = 128;
/// A product pays for the copies' launches if it has this many multiply-adds, or is this deep.
const PAYING_WORK: u128 = 1 << 22;
const PAYING_DEPTH: usize = 128;

/// What a `Gemm` needs on a device to take the route.
pub(in crate::gemm) struct Realigner {
    pub(in crate::gemm) copy: LoadedCopy,
    pool: Pool,
}

/// The copy of a factor. Strides count elements.
#[derive(Clone, Copy)]
struct Packing {
    batches: usize,
    stride: usize,
    batch_stride: usize,
    bytes: usize,
}

/// The copies of A and of B. A factor that is aligned has none.
struct Copies([Option<Packing>; 2]);

impl LoadedGemm {
    fn realigner(&self) -> Option<&Realigner> {
        match &*self.preparer {
            Preparer::Realign(realigner) if !self.prefers_first => Some(realigner),
            _ => None,
        }
    }

    /// The scratch memory that a launch with these factors wants.
    pub fn scratch_bytes<T: Element, A: MatrixLayout, B: MatrixLayout>(
        &self,
        a: Matrix<'_, T, A>,
        b: Matrix<'_, T, B>,
    ) -> usize {
        self.realigner().and(Copies::of(a, b)).map_or(0, |copies| copies.scratch_bytes())
    }

    /// Calls `multiply` with aligned copies of the factors, where those pay and have room, or else with the factors.
    pub fn with_aligned<T: Element, A: MatrixLayout, B: MatrixLayout>(
        &self,
        stream: &Stream,
        scratch: Scratch<'_>,
        a: Matrix<'_, T, A>,
        b: Matrix<'_, T, B>,
        multiply: impl FnOnce(Matrix<'_, T, A>, Matrix<'_, T, B>) -> Result<()>,
    ) -> Result<()> {
        let Some((realigner, copies)) = self.realigner().zip(Copies::of(a, b)) else { return multiply(a, b) };
        scratch.lend(&realigner.pool, stream, copies.scratch_bytes(), |memory| {
            let Some(mut memory) = memory else { return multiply(a, b) };
            let [for_a, for_b] = copies.places(memory.as_slice().address() as usize);
            realigner.pack(stream, "a", a, for_a, memory.reborrow())?;
            realigner.pack(stream, "b", b, for_b, memory.reborrow())?;
            multiply(packed(a, for_a, &memory)?, packed(b, for_b, &memory)?)
        })
    }
}

impl Copies {
    /// Those of these factors, if they need any and that pays.
    fn of<T: Element, A: MatrixLayout, B: MatrixLayout>(a: Matrix<'_, T, A>, b: Matrix<'_, T, B>) -> Option<Self> {
        let sizes = [a.batches().max(b.batches()), a.rows(), b.columns(), a.columns()];
        let work = sizes.into_iter().fold(1, |work: u128, size| work.saturating_mul(size as u128));
        let packings = [Packing::of(a)?, Packing::of(b)?];
        let pays = work >= PAYING_WORK || work > 0 && a.columns() >= PAYING_DEPTH;
        (pays && packings.iter().any(Option::is_some)).then_some(Self(packings))
    }

    /// With room to align each copy.
    fn scratch_bytes(&self) -> usize {
        self.0.iter().flatten().map(|packing| packing.bytes + CACHE_LINE_BYTES).sum()
    }

    /// Each copy, and the byte at which it starts in the scratch memory at `address`.
    fn places(&self, address: usize) -> [Option<(Packing, usize)>; 2] {
        let mut end = 0;
        self.0.map(|packing| {
            let (packing, start) = (packing?, (address + end).next_multiple_of(CACHE_LINE_BYTES) - address);
            end = start + packing.bytes;
            Some((packing, start))
        })
    }
}

impl Packing {
    /// `Some(None)` if it needs no copy, and `None` if a copy would be more than twice its size.
    fn of<T: Element, L: MatrixLayout>(matrix: Matrix<'_, T, L>) -> Option<Option<Self>> {
        let (raw, vector) = (matrix.raw(), 8 * ALIGNMENT_BYTES as usize / T::TYPE.bits());
        if raw.data.is_multiple_of(ALIGNMENT_BYTES) && ((raw.stride | raw.batch_stride) as usize).is_multiple_of(vector)
        {
            return Some(None);
        }
        let [length, lines] = L::ORDER.lines([matrix.rows(), matrix.columns()]);
        let stride = padded_stride(length, T::TYPE);
        let batches = if matrix.batch_stride() == 0 { 1 } else { matrix.batches() };
        let batch_stride = stride.checked_mul(lines)?;
        let len = batch_stride.checked_mul(batches).filter(|&len| len <= 2 * matrix.span())?;
        Some(Some(Self { batches, stride, batch_stride, bytes: len * T::TYPE.bits() / 8 }))
    }
}

impl Realigner {
    pub(in crate::gemm) fn new(device: &Device, name: &str, (text, kernel): (&str, CopyKernel)) -> Result<Self> {
        Ok(Self { copy: LoadedCopy::new(device, name, text, kernel)?, pool: Pool::of(device)? })
    }

    fn pack<T: Element, L: MatrixLayout>(
        &self,
        stream: &Stream,
        name: &str,
        factor: Matrix<'_, T, L>,
        place: Option<(Packing, usize)>,
        memory: SliceMut<'_, u8>,
    ) -> Result<()> {
        let Some((Packing { batches, stride, batch_stride, bytes }, start)) = place else { return Ok(()) };
        let memory = memory.slice_mut(start..start + bytes)?.cast::<T>()?;
        let mut copy =
            memory.strided_matrices_mut::<L>(batches, factor.rows(), factor.columns(), stride, batch_stride)?;
        // The one kernel copies rows, and columns are the rows of the transpose.
        let lines = [factor.raw(), copy.raw()].map(|matrix| matrix.lines_as_rows(L::ORDER));
        // SAFETY: the views bound their matrices, which are of one size, with elements as wide as the kernel's.
        unsafe { self.copy.enqueue(stream, lines, Order::ROW_MAJOR, &[factor.operand(name), copy.operand("scratch")]) }
    }
}

/// The stride of a copy's lines of `length` elements.
pub(in crate::gemm) fn padded_stride(length: usize, element: ElementType) -> usize {
    let [vector, line] = [ALIGNMENT_BYTES as usize, CACHE_LINE_BYTES].map(|bytes| 8 * bytes / element.bits());
    length.next_multiple_of(if length < line { vector } else { line })
}

/// The factor's copy, if it has one, or else the factor.
fn packed<'a, T: Element, L: MatrixLayout>(
    factor: Matrix<'a, T, L>,
    place: Option<(Packing, usize)>,
    memory: &'a SliceMut<'_, u8>,
) -> Result<Matrix<'a, T, L>> {
    let Some((Packing { batches, stride, batch_stride, .. }, start)) = place else { return Ok(factor) };
    let (memory, batch_stride) =
        (memory.as_slice().slice(start..)?.cast()?, if batches == 1 { 0 } else { batch_stride });
    memory.strided_matrices(factor.batches(), factor.rows(), factor.columns(), stride, batch_stride)
}
