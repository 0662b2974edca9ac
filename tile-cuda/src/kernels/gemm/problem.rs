//! One launch's sizes and matrices, as a candidate is given them.

use tile_core::__private::{Order, RawMatrix, Scheme};

use super::groups::Groups;
use super::inputs::{GemmInput, Inputs, expect_batches};
use super::operand::{GemmOperand, NAMES, SCALE_NAMES};
use super::spec::{GemmCandidate, Loads};
use crate::{Element, ElementType, Error, MatrixLayout, MatrixMut, Result};

/// Vector loads and the TMA both need rows or columns that start on a multiple of this.
pub(super) const ALIGNMENT_BYTES: usize = 16;
/// The TMA's coordinates are signed 32-bit numbers, which count at most 64 bits each, and a cluster's tile may reach
/// past the matrix.
const MAX_TMA_EXTENT: i64 = 1 << 30;
const MAX_TMA_STRIDE_BYTES: u64 = (1 << 40) - 1;

/// Its sizes agree. A product with packed weights is computed as its transpose, so there the weights are A.
#[derive(Clone, Copy)]
pub(super) struct Problem {
    /// What the operands hold.
    pub(super) element: ElementType,
    /// A and B, or the copies that stand for them.
    pub(super) operands: [(RawMatrix, Order); 2],
    /// Whether the TMA must round each to TF32.
    pub(super) rounds: [bool; 2],
    /// Whether the caller's A, and B, is f32 that was not packed, although the spec has kernels to pack it.
    pub(super) needs_splitting: [bool; 2],
    /// If only A was, the caller's B and its element. The operand then has the extent that a packed copy would.
    pub(super) unpacked: Option<(RawMatrix, ElementType)>,
    /// If present, they are what the kernel reads for A, which only has their extent.
    pub(super) weights: Option<Weights>,
    /// Whether A is the transpose of what the caller gave as B.
    pub(super) is_transposed: bool,
    /// Whether it has two sets of weights, and the second of them unless they are packed together.
    pub(super) is_gated: bool,
    pub(super) up: Option<RawMatrix>,
    /// These two are as the caller gave them, however it is transposed, but for B's scales being those of Bᵀ.
    pub(super) groups: Option<Groups>,
    pub(super) block_scales: [RawMatrix; 2],
    pub(super) d: RawMatrix,
    pub(super) output_bits: usize,
    pub(super) inputs: Inputs,
}

/// Packed weights, as two row-major matrices of u32.
#[derive(Clone, Copy, Default)]
pub(super) struct Weights {
    pub(super) words: RawMatrix,
    pub(super) scales: RawMatrix,
    pub(super) group_shift: u32,
}

impl Problem {
    /// Checks the sizes as the caller gave them.
    pub(super) fn new<Output: Element, D: MatrixLayout>(
        [a, b]: &[GemmOperand<'_>; 2],
        d: &MatrixMut<'_, Output, D>,
        inputs: &[GemmInput<'_>],
    ) -> Result<Self> {
        let d = d.raw();
        let matrices = [a.matrix(), b.matrix()];
        let groups = a.groups.map(|groups| groups.check(matrices, d)).transpose()?;
        expect_product(matrices, d, groups)?;
        b.up().map_or(Ok(()), |up| expect_pair(matrices[1], up))?;
        let mut problem = Self {
            element: a.element,
            operands: [(matrices[0], a.order), (matrices[1], b.order)],
            rounds: [false; 2],
            needs_splitting: [false; 2],
            unpacked: None,
            weights: None,
            is_transposed: false,
            is_gated: b.is_gated,
            up: b.up(),
            groups,
            block_scales: [block_scales(a, 0)?, block_scales(b, 1)?.transposed()],
            d,
            output_bits: Output::TYPE.bits(),
            inputs: Inputs::new(inputs, d, groups.map(|_| matrices[1].batches))?,
        };
        if let Some(shape) = b.weights {
            let [words, scales] = b.planes.map(|plane| plane.matrix);
            problem.weights = Some(Weights { words, scales, group_shift: shape.group_shift });
            problem.operands[1].0.rows = shape.depth as i64;
            problem = problem.transposed();
        }
        Ok(problem)
    }

    /// Bᵀ times Aᵀ, which gives the transpose of the same output.
    pub(super) fn transposed(&self) -> Self {
        let [a, b] = self.operands.map(|(matrix, order)| (matrix.transposed(), order.transposed()));
        let (rounds, d, inputs) = ([self.rounds[1], self.rounds[0]], self.d.transposed(), self.inputs.transposed());
        let (is_transposed, up) = (!self.is_transposed, self.up.map(RawMatrix::transposed));
        Self { operands: [b, a], rounds, is_transposed, up, d, inputs, ..*self }
    }

    /// Which of its operands the caller gave as A.
    pub(super) fn rows_side(&self) -> usize {
        self.is_transposed.into()
    }

    /// Replaces what the caller gave as A (0) or B (1).
    pub(super) fn set_operand(&mut self, which: usize, (matrix, order): (RawMatrix, Order)) {
        match self.is_transposed {
            true => self.operands[1 - which] = (matrix.transposed(), order.transposed()),
            false => self.operands[which] = (matrix, order),
        }
    }

    /// The M, N and K that are multiplied, and the count of batches or of groups. Both sets of gated weights count.
    pub(super) fn sizes(&self) -> [usize; 4] {
        let ([(a, _), (b, _)], side) = (self.operands, self.rows_side());
        let mut sizes = [a.rows, b.columns, a.columns, self.d.batches].map(|size| size as usize);
        if let Some(Groups { parameters, .. }) = self.groups {
            (sizes[side], sizes[3]) = (parameters.rows as usize, parameters.count as usize);
        }
        sizes[1 - side] <<= usize::from(self.is_gated);
        sizes
    }

    /// The sizes for a message, with M and N as the caller gave them.
    pub(super) fn sizes_in_words(&self) -> String {
        let (sizes @ [.., k, batches], side) = (self.sizes(), self.rows_side());
        let product = format!("{}x{}x{k}", sizes[side], sizes[1 - side] >> usize::from(self.is_gated));
        match self.groups {
            Some(_) => format!("{product} in {batches} groups"),
            None if batches == 1 => product,
            None => format!("{product} in {batches} batches"),
        }
    }

    /// Whether D is one row or one column.
    pub(super) fn is_gemv(&self) -> bool {
        self.d.extent().contains(&1)
    }

    /// Whether an operand's rows or columns start within cache lines.
    pub(super) fn straddles_lines(&self) -> bool {
        const LINE_BYTES: u64 = 128;
        self.operands.iter().any(|(matrix, _)| !bytes_of(self.element, matrix.stride).is_multiple_of(LINE_BYTES))
    }

    /// Whether the candidate's loads can take the operands' orders, alignments and extents.
    pub(super) fn can_be_loaded_by(&self, candidate: &GemmCandidate) -> bool {
        let mut matrices = self.operands.iter().map(|(matrix, _)| matrix).chain(&self.up);
        let mut groups = self.operands.iter().zip(candidate.groups);
        self.needs_splitting == candidate.splits_in_registers
            && groups.all(|((_, order), group)| [1, group].contains(&order.interleave))
            && match candidate.loads {
                Loads::Boxes(_) => self.suits_tma() && matrices.all(|matrix| fits_tma(self.element, matrix)),
                Loads::PartialSums { .. } => false,
                _ if self.rounds != [false; 2] => false,
                Loads::Elements => true,
                Loads::Gemv => self.is_gemv(),
                Loads::Vectors => matrices.all(|matrix| is_aligned(self.element, matrix)),
            }
    }

    /// One coordinate gives the batch of both gated matrices, so both must have batches of their own, or neither.
    fn suits_tma(&self) -> bool {
        let is_shared = |matrix: RawMatrix| matrix.batch_stride == 0;
        self.weights.is_none_or(|weights| weights.words.columns <= MAX_TMA_EXTENT)
            && self.unpacked.is_none_or(|(matrix, element)| fits_tma(element, &matrix))
            && self.up.is_none_or(|up| is_shared(up) == is_shared(self.operands[1 - self.rows_side()].0))
    }
}

fn fits_tma(element: ElementType, matrix: &RawMatrix) -> bool {
    let most = MAX_TMA_EXTENT / element.bits().div_ceil(64) as i64;
    is_aligned(element, matrix)
        && [matrix.rows, matrix.columns, matrix.batches].iter().all(|extent| (1..=most).contains(extent))
        && (1..=MAX_TMA_STRIDE_BYTES).contains(&bytes_of(element, matrix.stride))
        && bytes_of(element, matrix.batch_stride) <= MAX_TMA_STRIDE_BYTES
}

/// Whether vector loads and the TMA can start at each of its rows or columns.
pub(super) fn is_aligned(element: ElementType, matrix: &RawMatrix) -> bool {
    let vector = 8 * ALIGNMENT_BYTES / element.bits();
    matrix.data.is_multiple_of(ALIGNMENT_BYTES as u64)
        && ((matrix.stride | matrix.batch_stride) as usize).is_multiple_of(vector)
}

/// The whole bytes in so many elements.
pub(super) fn bytes_of(element: ElementType, count: i64) -> u64 {
    (count as u128 * element.bits() as u128 / 8).try_into().unwrap_or(u64::MAX)
}

fn size(matrix: RawMatrix) -> String {
    format!("{}x{}", matrix.rows, matrix.columns)
}

fn expect_product([a, b]: [RawMatrix; 2], d: RawMatrix, groups: Option<Groups>) -> Result<()> {
    if b.rows != a.columns {
        let message = format!("`b` is {}, but `a` is {}, so `b` must have {} rows", size(b), size(a), a.columns);
        return Err(Error::argument(message));
    }
    let rows = if groups.is_some_and(|groups| groups.is_gathered) { d.rows } else { a.rows };
    if [d.rows, d.columns] != [rows, b.columns] {
        let product = format!("`a` ({}) times `b` ({}) is {rows}x{}", size(a), size(b), b.columns);
        return Err(Error::argument(format!("`d` is {}, but {product}", size(d))));
    }
    if groups.is_some() { Ok(()) } else { expect_batches("a", a, d).and_then(|()| expect_batches("b", b, d)) }
}

fn expect_pair(gate: RawMatrix, up: RawMatrix) -> Result<()> {
    if (gate.extent(), gate.batches) == (up.extent(), up.batches) {
        return Ok(());
    }
    let [gate, up] = [gate, up].map(in_batches);
    Err(Error::argument(format!("the two matrices of `b` must be alike, but the first is {gate} and the second {up}")))
}

/// Those of A (0) or B (1), if it has any.
fn block_scales(operand: &GemmOperand<'_>, which: usize) -> Result<RawMatrix> {
    const BLOCK: usize = Scheme::SCALE_BLOCK;
    let Some(scales) = operand.block_scales.map(|scales| scales.matrix) else { return Ok(RawMatrix::default()) };
    let (matrix, block) = (operand.matrix(), [[1, BLOCK], [BLOCK, BLOCK]][which]);
    let [rows, columns] = [0, 1].map(|axis| matrix.extent()[axis].div_ceil(block[axis]) as i64);
    if (scales.rows, scales.columns, scales.batches) == (rows, columns, matrix.batches) {
        return Ok(scales);
    }
    let [given, own, needed] = [scales, matrix, RawMatrix { rows, columns, ..matrix }].map(in_batches);
    let need = format!("needs {needed}: a scale for each {} by {} block", block[0], block[1]);
    Err(Error::argument(format!("`{}` is {given}, but `{}` is {own} and {need}", SCALE_NAMES[which], NAMES[which])))
}

fn in_batches(matrix: RawMatrix) -> String {
    if matrix.batches == 1 { size(matrix) } else { format!("{} in {} batches", size(matrix), matrix.batches) }
}
