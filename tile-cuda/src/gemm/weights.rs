//! Launches a product with packed weights, which the kernels compute as its transpose.

use tile_core::__private::Order;

use super::inputs::Operands;
use super::preparation::{Gatherer, Preparer};
use super::problem::{Problem, Weights};
use super::{GemmInput, LoadedGemm};
use crate::memory::RawMatrix;
use crate::scratch::Scratch;
use crate::weights::PackedWeights;
use crate::{Element, Matrix, MatrixLayout, MatrixMut, Result, Stream};

impl LoadedGemm {
    /// The scratch memory that a launch with these factors wants.
    pub fn gathered_bytes<Q, T: Element, L: MatrixLayout>(
        &self,
        a: Matrix<'_, T, L>,
        b: &PackedWeights<Q, T>,
    ) -> usize {
        Gatherer::scratch_bytes(a, b)
    }

    /// D = epilogue(A B, inputs). The types are those of the spec.
    pub fn launch_weights<Q, T: Element, Output: Element, A: MatrixLayout, D: MatrixLayout, const INPUTS: usize>(
        &self,
        stream: &Stream,
        scratch: Scratch<'_>,
        a: Matrix<'_, T, A>,
        b: &PackedWeights<Q, T>,
        d: MatrixMut<'_, Output, D>,
        inputs: [GemmInput<'_>; INPUTS],
    ) -> Result<()> {
        let Preparer::Gather(gatherer) = &*self.preparer else { unreachable!("a spec with weights gathers") };
        let (words, scales) = (b.words(), b.scales());
        let of_depth = |depth: usize| RawMatrix { rows: depth as i64, columns: b.columns() as i64, ..words.raw() };
        // Sizes are checked as the caller gave them, before anything is launched.
        let factors = [(a.raw(), A::ORDER), (of_depth(b.rows()), Order::COLUMN_MAJOR)];
        let given = Problem::new(T::TYPE, factors, d.raw(), &inputs).map_err(|error| error.about(self.name))?;
        let problem = Problem {
            weights: Some(Weights { words: words.raw(), scales: scales.raw(), group_shift: b.group_shift() }),
            d: given.d.transposed(),
            inputs: given.inputs.transposed(&inputs),
            ..given
        };
        gatherer.with_gathered(stream, scratch, a, b, |a| {
            let factors =
                [(of_depth(b.depth()).transposed(), Order::ROW_MAJOR), (a.raw().transposed(), A::ORDER.transposed())];
            let problem = Problem { factors, ..problem };
            let mut operands = Operands::new(inputs, || a.operand("a"));
            operands.extend([a.operand("a"), words.operand("b"), scales.operand("b")]);
            self.multiply(stream, self.route(&problem)?, &problem, operands, d)
        })
    }
}
