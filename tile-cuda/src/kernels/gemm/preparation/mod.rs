//! Copies operands to scratch memory before a candidate multiplies them: to realign, to gather or to pack them.

mod gather;
mod launch_plan;
mod pack;
mod realign;
mod scratch_copy;

use std::sync::Arc;

use tile_core::__private::{CopyParameters, GatherParameters, PackParameters, Parameter};

pub(super) use self::launch_plan::LaunchPlan;
use self::launch_plan::Plans;
use self::pack::Packing;
use self::scratch_copy::CACHE_LINE_BYTES;
use super::choice::Selector;
use super::operand::{GemmOperand, NAMES};
use super::problem::Problem;
use super::spec::{PackKernel, Preparation};
use crate::kernels::copy::LoadedCopy;
use crate::runtime::scratch::{Pool, Scratch};
use crate::{Device, Error, ErrorKind, Result, SliceMut, Stream};

/// A [`Preparation`] on a device.
#[derive(Clone)]
pub(super) struct Preparer {
    preparation: Preparation,
    /// What copies A, and B, if anything does.
    pub(super) kernels: [Option<LoadedCopy>; 2],
    pool: Arc<Pool>,
}

impl Preparer {
    pub(super) fn load(device: &Device, name: &str, preparation: Preparation) -> Result<Self> {
        let load = |source, parameters| LoadedCopy::new(device, name, source, parameters);
        let load_pack = |pack: PackKernel| load((pack.source, pack.kernel), PackParameters::FOOTPRINT);
        let both = |kernel: LoadedCopy| [Some(kernel.clone()), Some(kernel)];
        let kernels = match preparation {
            Preparation::None => [None, None],
            Preparation::Realign(text, kernel) => both(load((text, kernel), CopyParameters::FOOTPRINT)?),
            Preparation::Gather(text, kernel) => [Some(load((text, kernel), GatherParameters::FOOTPRINT)?), None],
            Preparation::Pack(_, [Some(a), Some(b)]) if a.source == b.source => both(load_pack(a)?),
            Preparation::Pack(_, [a, b]) => [a.map(load_pack).transpose()?, b.map(load_pack).transpose()?],
        };
        Ok(Self { preparation, kernels, pool: Arc::new(Pool::of(device)?) })
    }

    /// The same, but it leaves unaligned operands where they are.
    pub(super) fn without_realigning(&self) -> Self {
        let is_realign = matches!(self.preparation, Preparation::Realign(..));
        let preparation = if is_realign { Preparation::None } else { self.preparation };
        Self { preparation, ..self.clone() }
    }

    /// The scratch memory that the quickest way through the problem of these operands takes.
    pub(super) fn wanted_bytes(
        &self,
        selector: &Selector,
        problem: &Problem,
        operands: &[GemmOperand<'_>; 2],
    ) -> usize {
        let plan = self.plan(selector, problem, operands);
        plan.map_or(0, |whole| self.scratch_bytes(whole.sliced(selector).as_ref().unwrap_or(&whole)))
    }

    /// The quickest way with K whole, given enough scratch memory.
    fn plan<'a>(
        &self,
        selector: &'a Selector,
        problem: &Problem,
        operands: &[GemmOperand<'_>; 2],
    ) -> Result<LaunchPlan<'a>> {
        let mut plans = self.plans(selector, problem, operands)?.into_iter().flatten();
        let first = plans.next().expect("there is a first plan");
        let cost = |plan: &LaunchPlan<'a>| match plan.cost(selector) {
            // Only a kernel of a higher tier reads unaligned operands.
            (_, nanoseconds) if matches!(self.preparation, Preparation::Realign(..)) => (0, nanoseconds),
            cost => cost,
        };
        Ok(plans.fold(first, |best, other| if cost(&other) <= cost(&best) { other } else { best }))
    }

    pub(super) fn plans<'a>(
        &self,
        selector: &'a Selector,
        problem: &Problem,
        operands: &[GemmOperand<'_>; 2],
    ) -> Result<Plans<'a>> {
        let copies = match self.preparation {
            Preparation::None => [None; 2],
            Preparation::Realign(..) => return realign::plans(selector, problem, operands),
            Preparation::Gather(..) => [gather::copy(operands)?, None],
            Preparation::Pack(scheme, kernels) => {
                return Packing { scheme, has_kernel: kernels.map(|kernel| kernel.is_some()) }.plans(selector, problem);
            }
        };
        Ok([Some(LaunchPlan::new(selector, problem, copies)?), None, None])
    }

    fn copies_bytes(&self, plan: &LaunchPlan<'_>) -> usize {
        scratch_copy::scratch_bytes(&plan.copies, matches!(self.preparation, Preparation::Pack(..)))
    }

    /// The partial sums of any slices follow the copies, with room to align them.
    fn scratch_bytes(&self, plan: &LaunchPlan<'_>) -> usize {
        let partial_sums = plan.choice.scratch_bytes(&plan.problem);
        self.copies_bytes(plan) + if partial_sums == 0 { 0 } else { CACHE_LINE_BYTES + partial_sums }
    }

    /// Plans the problem and queues its copies. Then it calls `multiply` with the plan, its scratch memory, and the
    /// address there for partial sums. With too little scratch memory, it does without slices, and then without the
    /// copies if it can. `name` is the spec's.
    pub(super) fn prepare(
        &self,
        (name, selector): (&str, &Selector),
        (stream, scratch): (&Stream, Scratch<'_>),
        (problem, operands): (&Problem, &[GemmOperand<'_>; 2]),
        multiply: impl FnOnce(&LaunchPlan<'_>, Option<SliceMut<'_, u8>>, u64) -> Result<()>,
    ) -> Result<()> {
        let whole = self.plan(selector, problem, operands).map_err(|error| error.about(name))?;
        let given = if let Scratch::Given(memory) = &scratch { Some(memory.len()) } else { None };
        let sliced = whole.sliced(selector).filter(|plan| given.is_none_or(|given| given >= self.scratch_bytes(plan)));
        let (needed, for_copies) = (self.scratch_bytes(sliced.as_ref().unwrap_or(&whole)), self.copies_bytes(&whole));
        if needed == 0 {
            return multiply(&whole, None, 0);
        }
        whole.choice.configuration.entry.expect_device_of(stream)?;
        scratch.lend(&self.pool, stream, needed, |memory| {
            if let Some(mut memory) = memory {
                let mut plan = sliced.unwrap_or(whole);
                self.write(stream, &mut plan, operands, &mut memory)?;
                let after_copies = memory.as_slice().address() + for_copies as u64;
                return multiply(&plan, Some(memory), after_copies.next_multiple_of(CACHE_LINE_BYTES as u64));
            }
            let in_place = match self.required_work(operands) {
                _ if for_copies == 0 => Ok(whole),
                // A larger problem may have wanted no scratch memory, and the caller may have sized it for that one.
                Some(work) => {
                    pack::in_registers(selector, problem).ok_or_else(|| lack_of_scratch(work, for_copies, given))
                }
                None => LaunchPlan::new(selector, problem, [None; 2]),
            };
            multiply(&in_place.map_err(|error| error.about(name))?, None, 0)
        })
    }

    /// What the copies are for, unless they only save time.
    fn required_work(&self, operands: &[GemmOperand<'_>; 2]) -> Option<&'static str> {
        match self.preparation {
            Preparation::Pack(..) => Some("packing the operands"),
            _ => gather::sources(operands).map(|_| "gathering `a` for the groups of `b`"),
        }
    }

    /// Queues the copies of a plan for these operands, and points its problem at them.
    fn write(
        &self,
        stream: &Stream,
        plan: &mut LaunchPlan<'_>,
        operands: &[GemmOperand<'_>; 2],
        memory: &mut SliceMut<'_, u8>,
    ) -> Result<()> {
        let allocated = scratch_copy::allocate(plan.copies, memory.as_slice().address());
        for (which, allocation) in allocated.into_iter().enumerate() {
            let (Some((copy, range)), Some(kernel)) = (allocation, &self.kernels[which]) else { continue };
            let source = (NAMES[which], &operands[which]);
            let target = (&copy, memory.reborrow().slice_mut(range)?.into_operand("scratch"));
            plan.problem.set_operand(which, (copy.matrix, copy.order));
            // SAFETY: the copy was planned for this operand and preparation, whose kernel this is, and lies in `range`.
            unsafe {
                match self.preparation {
                    Preparation::None | Preparation::Realign(..) => realign::write(stream, kernel, source, target),
                    Preparation::Gather(..) => gather::write(stream, kernel, operands, target),
                    Preparation::Pack(scheme, kernels) => {
                        let conjugates = kernels[which].is_some_and(|kernel| kernel.conjugates);
                        pack::write(stream, (scheme, kernel, conjugates), source, target)
                    }
                }
            }?;
            if matches!(self.preparation, Preparation::Pack(scheme, _) if scheme.is_scaled) {
                plan.problem.inputs.set_exponents(which, pack::exponents(&operands[which], &copy), plan.problem.d)?;
            }
        }
        Ok(())
    }
}

pub(super) fn lack_of_scratch(work: &str, needed: usize, given: Option<usize>) -> Error {
    let need = format!("{work} needs {needed} bytes of scratch memory");
    match given {
        Some(given) => Error::argument(format!("{need}, but `scratch` has {given}")),
        None => {
            Error::new(ErrorKind::Unsupported, format!("{need}, and this device has no pool; use launch_with_scratch"))
        }
    }
}
