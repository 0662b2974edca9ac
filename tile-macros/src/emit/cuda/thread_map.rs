//! Prints thread maps, and the `ldmatrix` accesses that are shaped like them.

use tile_core::__private::{MatrixLoadPlan, ThreadMapPlan};

use super::Writer;

pub(crate) fn thread_map(out: &mut Writer, name: &str, map: &ThreadMapPlan) {
    out.structure(name, |out| members(out, map));
}

pub(crate) fn matrix_load(out: &mut Writer, name: &str, load: &MatrixLoadPlan) {
    out.structure(name, |out| {
        out.constant("MATRICES", load.matrices);
        out.constant("LOADS_PER_STEP", load.loads_per_step);
        out.flag("TRANSPOSED", load.transposed);
        members(out, &load.lines);
    });
}

fn members(out: &mut Writer, map: &ThreadMapPlan) {
    out.constant("CONTIGUOUS", map.shape[0]);
    out.constant("STRIDED", map.shape[1]);
    out.constant("THREADS", map.threads.count());
    out.constant("ACCESSES", map.accesses.count());
    out.constant("ELEMENTS_PER_ACCESS", map.elements_per_access);
    out.places("Place", "start", "thread", &map.threads);
    out.places("Place", "delta", "access", &map.accesses);
}
