//! Prints fragment iterators.

use tile_core::__private::FragmentPlan;

use super::Writer;

pub(crate) fn fragment_iterator(out: &mut Writer, name: &str, plan: &FragmentPlan) {
    out.include("tile/fragment_iterator.cuh");
    let (element, positions, steps) = (out.element(plan.element), plan.positions.size(), plan.steps.size());
    let base = format!("tile::FragmentIterator<{name}, {element}, {positions}, {}>", positions * steps);
    out.structure(format_args!("{name} : {base}"), |out| {
        out.line("using FragmentIterator::FragmentIterator;");
        out.constant("ITERATIONS", steps);
        out.layout("step_slot", "step", &plan.steps);
        out.layout("position_slot", "position", &plan.positions);
    });
}
