//! The launch of a `Gemm` whose candidates multiply packed copies of its factors.

use std::ptr;
use std::sync::Arc;

use tile_core::__private::{Format, Order, Scheme};

use super::Preparer;
use super::packed_copy::{GemmFactor, PackKernel, PackedCopy};
use super::realign::CACHE_LINE_BYTES;
use crate::copy::LoadedCopy;
use crate::gemm::inputs::{GemmInput, Operands};
use crate::gemm::problem::Problem;
use crate::gemm::{LoadedGemm, Loads, Route, choice};
use crate::memory::RawMatrix;
use crate::scratch::{Pool, Scratch};
use crate::{Device, Element, Error, ErrorKind, MatrixLayout, MatrixMut, Result, Stream};

const NAMES: [&str; 2] = ["a", "b"];

/// What a `Gemm` needs on a device to pack its factors.
pub(in crate::gemm) struct Packer {
    scheme: Scheme,
    /// For A and B, the kernel and whether it conjugates. A factor that is always read in place has none.
    pub(in crate::gemm) kernels: [Option<(Arc<LoadedCopy>, bool)>; 2],
    pool: Pool,
}

/// How one launch goes.
struct Course<'a> {
    /// Its copies are at address 0.
    problem: Problem,
    route: &'a Route,
    copies: [Option<PackedCopy>; 2],
}

impl Packer {
    pub(in crate::gemm) fn new(
        device: &Device,
        name: &str,
        scheme: Scheme,
        [a, b]: [Option<PackKernel>; 2],
    ) -> Result<Self> {
        let load = |pack: PackKernel| LoadedCopy::new(device, name, pack.source, pack.kernel).map(Arc::new);
        let for_a = a.map(load).transpose()?;
        let is_shared = a.map(|pack| pack.source) == b.map(|pack| pack.source);
        let for_b = if is_shared { for_a.clone() } else { b.map(load).transpose()? };
        let kernels = [(for_a, a), (for_b, b)].map(|(kernel, pack)| kernel.zip(pack.map(|pack| pack.conjugates)));
        Ok(Self { scheme, kernels, pool: Pool::of(device)? })
    }

    /// Whether packing changes no more than the TMA can as it loads, given a factor with K contiguous.
    fn only_rounds(&self) -> bool {
        self.scheme.format == Format::Tf32 && !self.scheme.is_split && self.scheme.expansion() == 1
    }

    /// Whether packing would at most change the order of A (0) or B (1).
    fn only_reorders(&self, problem: &Problem, which: usize) -> bool {
        let (scheme, (factor, _)) = (self.scheme.of_factor(which), &problem.factors[which]);
        scheme.is_narrow()
            && !scheme.widens()
            && problem.is_aligned(factor)
            && (problem.shape()[2] * scheme.stored().bits()).is_multiple_of(8)
    }

    fn expect_exact_sums(&self, depth: usize) -> Result<()> {
        let Some(most) = self.scheme.greatest_depth().filter(|&most| depth > most) else { return Ok(()) };
        let (a, b) = (self.scheme.element, self.scheme.partner.0);
        Err(Error::argument(format!(
            "`a` has {depth} columns, but an i32 is sure to hold only {most} products of {a} and {b}; split K, or \
             accept sums modulo 2^32 with `method: Wrapping`"
        )))
    }
}

impl Course<'_> {
    fn cycles(&self) -> f64 {
        let packing: f64 = self.copies.iter().flatten().map(|copy| choice::packing_cycles(copy.bytes)).sum();
        packing + choice::cycles(&self.problem, self.route)
    }

    /// With room to align the first copy.
    fn scratch_bytes(&self) -> usize {
        let bytes: usize = self.copies.iter().flatten().map(|copy| copy.bytes).sum();
        if bytes == 0 { 0 } else { bytes + CACHE_LINE_BYTES }
    }
}

impl LoadedGemm {
    /// The scratch memory that [`launch_packed`](Self::launch_packed) needs. Arguments that it refuses need none.
    pub fn packed_bytes<Output: Element, D: MatrixLayout>(
        &self,
        factors: [GemmFactor<'_>; 2],
        d: &MatrixMut<'_, Output, D>,
    ) -> usize {
        self.course(&factors, d.raw(), &[]).map_or(0, |course| course.scratch_bytes())
    }

    /// D = epilogue(A B, inputs), for a spec that packs. The types are those of the spec.
    pub fn launch_packed<Output: Element, D: MatrixLayout, const INPUTS: usize>(
        &self,
        stream: &Stream,
        scratch: Scratch<'_>,
        factors: [GemmFactor<'_>; 2],
        d: MatrixMut<'_, Output, D>,
        inputs: [GemmInput<'_>; INPUTS],
    ) -> Result<()> {
        let (packer, course) = (self.packer()?, self.course(&factors, d.raw(), &inputs)?);
        let (bytes, Course { mut problem, route, copies }) = (course.scratch_bytes(), course);
        let operand = |which: usize| factors[which].planes[0].bytes.operand(NAMES[which]);
        let mut operands = Operands::new(inputs, || operand(0));
        operands.extend([0, 1].into_iter().filter(|&which| copies[which].is_none()).map(operand));
        if bytes == 0 {
            return self.multiply(stream, route, &problem, operands, d);
        }
        self.device.id().expect(stream.device.id(), format_args!("the kernel {}", self.name))?;
        let given = if let Scratch::Given(memory) = &scratch { Some(memory.len()) } else { None };
        scratch.lend(&packer.pool, stream, bytes, |memory| {
            let mut memory =
                memory.ok_or_else(|| lack_of_scratch("packing the factors", bytes, given).about(self.name))?;
            let mut address = memory.as_slice().address().next_multiple_of(CACHE_LINE_BYTES as u64);
            for which in 0..2 {
                let (Some(copy), Some((kernel, conjugates))) = (copies[which], &packer.kernels[which]) else {
                    continue;
                };
                let (copy, factor) = (copy.at(address), (NAMES[which], &factors[which]));
                address += copy.bytes as u64;
                // SAFETY: the copy and the kernel are this factor's, and the memory has room for both aligned copies.
                unsafe { copy.write(stream, (kernel, *conjugates), factor, &mut memory) }?;
                problem.factors[which] = copy.factor();
                if packer.scheme.is_scaled {
                    problem.inputs.set_exponents(which, copy.exponents(), problem.d)?;
                }
            }
            let mut operands = operands;
            operands.extend([memory.as_slice().operand("scratch")]);
            self.multiply(stream, route, &problem, operands, d)
        })
    }

    fn packer(&self) -> Result<&Packer> {
        match &*self.preparer {
            Preparer::Pack(packer) => Ok(packer),
            _ => Err(Error::argument(format!("{} packs no factor", self.name))),
        }
    }

    fn course(&self, factors: &[GemmFactor<'_>; 2], d: RawMatrix, inputs: &[GemmInput<'_>]) -> Result<Course<'_>> {
        let (packer, in_place) = (self.packer()?, factors.map(|factor| factor.in_place()));
        let problem = Problem::new(packer.scheme.stored(), in_place, d, inputs).map_err(|e| e.about(self.name))?;
        packer.expect_exact_sums(problem.shape()[2]).map_err(|error| error.about(self.name))?;
        let staying = |is_readable: &dyn Fn(usize, Order) -> bool| {
            [0, 1].map(|which| packer.only_reorders(&problem, which) && is_readable(which, in_place[which].1))
        };
        let plain = staying(&|which, order| order == [Order::ROW_MAJOR, Order::COLUMN_MAJOR][which]);
        let grouped = staying(&|which, _| self.routes.iter().any(|route| route.candidate.groups[which] > 1));
        let packed = self.course_leaving(plain, factors, problem)?;
        if grouped == [false; 2] {
            return Ok(packed);
        }
        // Only some routes read groups, so packing them for another may still be quicker.
        let direct = self.course_leaving([0, 1].map(|which| plain[which] || grouped[which]), factors, problem);
        let rank =
            |course: &Course<'_>| (self.prefers_first && !ptr::eq(course.route, &self.routes[0]), course.cycles());
        Ok(direct.ok().filter(|direct| rank(direct) <= rank(&packed)).unwrap_or(packed))
    }

    /// The course that reads in place each factor that `stays`.
    fn course_leaving(
        &self,
        stays: [bool; 2],
        factors: &[GemmFactor<'_>; 2],
        mut problem: Problem,
    ) -> Result<Course<'_>> {
        let (packer, in_place, d) = (self.packer()?, problem.factors, problem.d);
        let (mut copies, is_used) = ([None; 2], ![d.rows, d.columns, d.batches].contains(&0));
        for which in (0..2).filter(|&which| packer.kernels[which].is_some() && !stays[which]) {
            let copy = PackedCopy::new(packer.scheme, which, &factors[which], is_used).ok_or_else(|| {
                Error::argument(format!("{}: a packed copy of `{}` is too large to address", self.name, NAMES[which]))
            })?;
            (problem.factors[which], copies[which]) = (copy.factor(), Some(copy));
        }
        let route = self.route(&problem)?;
        // A trial also times the routes that cannot round.
        if packer.only_rounds() && matches!(route.candidate.loads, Loads::Boxes(_)) && self.trial.is_none() {
            for which in 0..2 {
                let mut direct = problem;
                (direct.factors[which], direct.rounds[which]) = (in_place[which], true);
                if in_place[which].1 == problem.factors[which].1 && direct.suits(route) {
                    (problem, copies[which]) = (direct, None);
                }
            }
        }
        Ok(Course { problem, route, copies })
    }
}

pub(in crate::gemm) fn lack_of_scratch(work: &str, needed: usize, given: Option<usize>) -> Error {
    let need = format!("{work} needs {needed} bytes of scratch memory");
    match given {
        Some(given) => Error::argument(format!("{need}, but `scratch` has {given}")),
        None => {
            Error::new(ErrorKind::Unsupported, format!("{need}, and this device has no pool; use launch_with_scratch"))
        }
    }
}
