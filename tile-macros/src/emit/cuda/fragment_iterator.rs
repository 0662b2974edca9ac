//! Prints fragment iterators.

use tile_core::__private::FragmentPlan;

use super::Writer;

pub(crate) fn fragment_iterator(out: &mut Writer, name: &str, plan: &FragmentPlan) {
    out.include("tile/fragment_iterator.cuh");
    let [element, part] = [plan.element, plan.part()].map(|element| out.element(element));
    let (planes, steps, positions) = (plan.planes, plan.steps.size(), plan.positions.size());
    let base = format!("tile::detail::FragmentIterator<{name}, {element}, {part}, {planes}, {steps}, {positions}>");
    out.structure(format_args!("{name} : {base}"), |out| {
        out.line("using FragmentIterator::FragmentIterator;");
        out.constant("REAL_INDEX", plan.slot(0, 0, 0));
        if planes > 1 {
            out.constant("IMAGINARY_INDEX", plan.slot(1, 0, 0));
        }
        out.layout("step_slot", "step", &plan.steps);
        out.layout("position_slot", "position", &plan.positions);
    });
}
