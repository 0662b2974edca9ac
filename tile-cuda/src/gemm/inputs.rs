//! The inputs of an epilogue: checked against the output, and laid out for the kernel.

use bytemuck::{Pod, Zeroable};

use super::problem::expect_batches;
use crate::memory::{Operand, RawMatrix};
use crate::{Element, Error, Matrix, MatrixLayout, Result, Slice};

/// The most inputs. The macro refuses an epilogue with more.
const MOST_INPUTS: usize = 8;
/// The inputs, and then the exponents that scale A's rows and B's columns.
const SLOTS: usize = MOST_INPUTS + 2;
/// The most operands: the inputs, the three matrices, and scratch memory.
const CAPACITY: usize = SLOTS + 6;

/// The twin of `tile::detail::Inputs`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Inputs {
    pub(super) slots: [RawMatrix; SLOTS],
}

/// One input of an epilogue, with its type erased.
pub struct GemmInput<'a> {
    source: Source,
    memory: Option<Operand<'a>>,
}

#[derive(Clone, Copy)]
enum Source {
    Scalar([i64; 2]),
    /// `len` values along the output's rows (axis 0) or columns (axis 1).
    Vector {
        axis: usize,
        data: u64,
        len: usize,
    },
    Matrix(RawMatrix),
    Old,
}

#[allow(missing_docs)]
impl<'a> GemmInput<'a> {
    pub fn scalar<T: Element + Pod>(value: T) -> Self {
        let mut bits = [0; 2];
        bytemuck::bytes_of_mut(&mut bits)[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        Self { source: Source::Scalar(bits), memory: None }
    }

    pub fn per_row<T: Element>(name: &'a str, values: Slice<'a, T>) -> Self {
        Self::vector(0, name, values)
    }

    pub fn per_column<T: Element>(name: &'a str, values: Slice<'a, T>) -> Self {
        Self::vector(1, name, values)
    }

    pub fn matrix<T: Element, L: MatrixLayout>(name: &'a str, matrix: Matrix<'a, T, L>) -> Self {
        Self { source: Source::Matrix(matrix.raw()), memory: Some(matrix.operand(name)) }
    }

    pub fn old() -> Self {
        Self { source: Source::Old, memory: None }
    }

    fn vector<T: Element>(axis: usize, name: &'a str, values: Slice<'a, T>) -> Self {
        let source = Source::Vector { axis, data: values.address(), len: values.len() };
        Self { source, memory: Some(values.operand(name)) }
    }

    fn slot(&self, d: RawMatrix) -> Result<RawMatrix> {
        let name = self.memory.as_ref().map_or("", |memory| memory.name);
        match self.source {
            Source::Scalar([rows, columns]) => Ok(RawMatrix { rows, columns, ..RawMatrix::zeroed() }),
            Source::Vector { axis, data, len } => vector_slot(name, axis, data, len, d),
            Source::Matrix(matrix) => expect_like(name, matrix, d).map(|()| matrix),
            Source::Old => Ok(d),
        }
    }
}

impl Inputs {
    /// Fails unless each input suits the output `d`.
    pub(super) fn new(inputs: &[GemmInput<'_>], d: RawMatrix) -> Result<Self> {
        let mut slots = Self::zeroed().slots;
        for (slot, input) in slots.iter_mut().zip(inputs) {
            *slot = input.slot(d)?;
        }
        Ok(Self { slots })
    }

    /// The same `inputs` for the transposed product.
    pub(super) fn transposed(mut self, inputs: &[GemmInput<'_>]) -> Self {
        for (slot, input) in self.slots.iter_mut().zip(inputs) {
            if !matches!(input.source, Source::Scalar(_)) {
                *slot = slot.transposed();
            }
        }
        self
    }

    /// Adds the `len` exponents at `data`, of the rows (axis 0) or the columns (axis 1).
    pub(super) fn set_exponents(&mut self, axis: usize, (data, len): (u64, usize), d: RawMatrix) -> Result<()> {
        self.slots[MOST_INPUTS + axis] = vector_slot("scratch", axis, data, len, d)?;
        Ok(())
    }
}

/// The operands of one launch, kept on the stack.
pub(super) struct Operands<'a> {
    all: [Operand<'a>; CAPACITY],
    len: usize,
}

impl<'a> Operands<'a> {
    /// `filler` gives any operand; those that it gives are never used.
    pub(super) fn new<const N: usize>(inputs: [GemmInput<'a>; N], filler: impl Fn() -> Operand<'a>) -> Self {
        const { assert!(N <= MOST_INPUTS) };
        let mut operands = Self { all: std::array::from_fn(|_| filler()), len: 0 };
        operands.extend(inputs.into_iter().filter_map(|input| input.memory));
        operands
    }

    pub(super) fn extend(&mut self, operands: impl IntoIterator<Item = Operand<'a>>) {
        for operand in operands {
            self.all[self.len] = operand;
            self.len += 1;
        }
    }

    pub(super) fn as_slice(&self) -> &[Operand<'a>] {
        &self.all[..self.len]
    }
}

/// The vector as a matrix like `d` whose lines are all the same.
fn vector_slot(name: &str, axis: usize, data: u64, len: usize, d: RawMatrix) -> Result<RawMatrix> {
    let (line, count) = [("row", d.rows), ("column", d.columns)][axis];
    let in_all = count as u128 * d.batches as u128;
    if len as i64 == count {
        return Ok(RawMatrix { data, stride: 0, batches: 1, batch_stride: 0, ..d });
    }
    if len as u128 == in_all {
        return Ok(RawMatrix { data, stride: 0, batch_stride: count, ..d });
    }
    let batched = if d.batches == 1 { String::new() } else { format!(", or {in_all} for {} batches", d.batches) };
    let message = format!("`{name}` has {len} values, but needs one for each {line} of `d`: {count}{batched}");
    Err(Error::argument(message))
}

fn expect_like(name: &str, matrix: RawMatrix, d: RawMatrix) -> Result<()> {
    if [matrix.rows, matrix.columns] != [d.rows, d.columns] {
        let message = format!("`{name}` is {}x{}, but `d` is {}x{}", matrix.rows, matrix.columns, d.rows, d.columns);
        return Err(Error::argument(message));
    }
    expect_batches(name, matrix, d)
}
