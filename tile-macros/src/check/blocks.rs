//! The checks of the building blocks that planning them has not already made.

use tile_core::__private::TileIteratorPlan;
use tile_core::Violation;

use super::Fault;
use crate::plan::blocks::fragment_iterator::FragmentIteratorPlan;
use crate::plan::blocks::shared_tile::{Access, DeclaredTile};

pub(super) fn failures(results: impl IntoIterator<Item = Result<(), Violation>>) -> Vec<Fault> {
    results.into_iter().filter_map(Result::err).map(Fault::from).collect()
}

pub(super) fn fragment_iterator(stated: &FragmentIteratorPlan) -> Vec<Fault> {
    let plan = &stated.policy.plan;
    let length = stated.operator_fragment_elements.map(|length| plan.check_operator_fragment(length));
    failures(length.into_iter().chain(stated.imaginary_index.map(|index| plan.check_imaginary_index(index))))
}

pub(super) fn tile_iterator(plan: &TileIteratorPlan) -> Vec<Fault> {
    failures([plan.map.map.check_whole_bytes(plan.element), plan.check_order(), plan.check_mask()])
}

pub(super) fn shared_tile(tile: &DeclaredTile) -> Vec<Fault> {
    let misfit = |access: &Access| {
        let violation = tile.plan.check_map(&access.map.map().plan).err()?;
        Some(Fault::new(violation.field(), format!("in `{}`, {violation}", access.map.header.text())))
    };
    let misfits: Vec<_> = tile.accesses.iter().filter_map(misfit).collect();
    // One swizzle serves all accesses, so their conflicts are one mistake.
    if misfits.is_empty() { conflict(tile).into_iter().collect() } else { misfits }
}

fn conflict(tile: &DeclaredTile) -> Option<Fault> {
    let (name, conflict) = tile.accesses.iter().find_map(|access| {
        let conflict = tile.conflict_free(access).iter().find_map(|map| tile.plan.find_conflict(map))?;
        Some((access.map.header.text(), conflict))
    })?;
    let accept = format!("accept that with `allow_conflicts: [{name}]`");
    let way_out = match tile.is_given.then(|| tile.find_swizzle()).flatten() {
        Some(found) => format!("use `swizzle: [{}, {}, {}]`, or {accept}", found.bits(), found.base(), found.shift()),
        None => format!("no swizzle serves every access, so change a thread map or `padding`, or {accept}"),
    };
    Some(Fault::new(if tile.is_given { "swizzle" } else { "accesses" }, format!("in `{name}`, {conflict}; {way_out}")))
}
