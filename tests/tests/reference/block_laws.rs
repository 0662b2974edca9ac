//! Whatever spec the checks accept is sound, as found by visiting every element. The specs are seeded random ones.

use fastrand::Rng;
use tile_cuda::__private::{
    FragmentPlan, Major, MapPlan, MatrixLoadPlan, MultiplyPlan, Operand, Order, SharedTilePlan, ThreadMapPlan,
};
use tile_cuda::{ElementType, Layout, Swizzle, Violation};

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Mostly products of small primes, which divide each other often enough, and sometimes 0 or anything.
fn size(rng: &mut Rng, doublings: u32) -> usize {
    match rng.u8(..20) {
        0 => rng.usize(..40),
        _ => pick(rng, &[1, 1, 1, 1, 3, 5]) << rng.u32(..=doublings),
    }
}

/// How often each element of the tile is touched. Panics if an access leaves the tile.
fn touches(map: &ThreadMapPlan) -> Vec<usize> {
    let mut touches = vec![0; map.shape[0] * map.shape[1]];
    let deltas: Vec<_> = (0..map.accesses.count()).map(|access| map.accesses.at(access)).collect();
    for start in (0..map.threads.count()).map(|thread| map.threads.at(thread)) {
        for [x, y] in deltas.iter().map(|delta| [start[0] + delta[0], start[1] + delta[1]]) {
            assert!(x + map.elements_per_access <= map.shape[0] && y < map.shape[1], "{map:?}");
            touches[x + map.shape[0] * y..][..map.elements_per_access].iter_mut().for_each(|count| *count += 1);
        }
    }
    touches
}

/// Some of the specs must be accepted and some refused, or the law would be empty.
fn assert_accepted_maps_cover(seed: u64, spec: impl Fn(&mut Rng) -> Result<MapPlan, Violation>) {
    const SPECS: usize = 600;
    let rng = &mut Rng::with_seed(seed);
    let accepted: Vec<_> = (0..SPECS).filter_map(|_| spec(rng).ok()).collect();
    assert!((SPECS / 20..SPECS * 19 / 20).contains(&accepted.len()), "{} were accepted", accepted.len());
    for plan in accepted {
        for MapPlan { map, steps, .. } in [Ok(plan), plan.transposed()].into_iter().flatten() {
            assert!(touches(&map).iter().all(|&count| count == 1) && map.accesses.count() % steps == 0, "{map:?}");
            // The bits of a mask number the accesses in their order along a line.
            let mut along: Vec<_> = (0..map.accesses.count()).map(|access| map.accesses.at(access)[0]).collect();
            along.sort_unstable();
            along.dedup();
            let bits = map.contiguous_iterations();
            assert!((0..bits.size()).all(|access| along[bits.offset(access)] == map.accesses.at(access)[0]), "{map:?}");
        }
    }
}

#[test]
fn stripmined() {
    assert_accepted_maps_cover(1, |rng| MapPlan::stripmined([size(rng, 7), size(rng, 4)], size(rng, 6), size(rng, 2)));
}

#[test]
fn warp_raked() {
    assert_accepted_maps_cover(2, |rng| {
        let (shape, lanes) = ([16 * size(rng, 3), 4 * size(rng, 3)], pick(rng, &[[8, 4], [4, 8], [16, 2], [8, 3]]));
        MapPlan::warp_raked(shape, 32 * size(rng, 2), lanes, size(rng, 2))
    });
}

fn output_shapes(rng: &mut Rng) -> [[usize; 2]; 2] {
    let warp = [8 * size(rng, 1), 16 * size(rng, 2)];
    [warp.map(|side| side * pick(rng, &[1, 1, 2, 2, 3]) + pick(rng, &[0, 0, 0, 0, 0, 8])), warp]
}

#[test]
fn interleaved_output() {
    assert_accepted_maps_cover(3, |rng| {
        let ([block, warp], interleave) = (output_shapes(rng), 4 * size(rng, 3));
        MapPlan::interleaved_output(block, warp, interleave, interleave / pick(rng, &[4, 4, 4, 2]))
    });
}

#[test]
fn output_optimal() {
    assert_accepted_maps_cover(4, |rng| {
        let [block, warp] = output_shapes(rng);
        MapPlan::output_optimal(block, warp, pick(rng, &[1, 1, 2]), 8 << rng.u8(..4), size(rng, 2))
    });
}

/// A compact layout with its modes shuffled, and often one stride or the tile's shape disturbed.
#[test]
fn explicit() {
    assert_accepted_maps_cover(5, |rng| {
        let (run, mut modes) = (pick(rng, &[1, 2, 3]), Vec::new());
        let mut spans = vec![run];
        for _ in 0..4 {
            let (size, stride) = (rng.usize(2..5), spans[spans.len() - 1]);
            modes.push((size, stride));
            spans.push(size * stride);
        }
        rng.shuffle(&mut modes);
        if rng.bool() {
            modes[0].1 = pick(rng, &[0, modes[1].1, modes[0].1 + modes[1].1, modes[0].1 - 1, 2 * modes[0].1]);
        }
        let line = pick(rng, &spans) * pick(rng, &[1, 1, 1, 2]);
        let layout = Layout::nest(&[Layout::new(&modes[..2])?, Layout::new(&modes[2..])?])?;
        let plan = MapPlan::explicit([line, spans[4] / line], &layout, run)?;
        for (thread, access) in
            (0..layout.size()).map(|index| (index % plan.map.threads.count(), index / plan.map.threads.count()))
        {
            let [x, y] = plan.map.place(thread, access);
            assert_eq!(x + line * y, layout.offset_at(&[thread, access]));
        }
        Ok(plan)
    });
}

fn multiply(rng: &mut Rng) -> Result<MultiplyPlan, Violation> {
    use ElementType::{ComplexF16, F16, F32, F64, I4, I8, U1};
    let operators = [(F16, 16, 8), (F16, 16, 16), (ComplexF16, 16, 16), (F32, 16, 8), (F64, 8, 4), (F64, 16, 8)];
    let operators = [&operators[..], &[(I8, 16, 16), (I8, 16, 32), (I4, 16, 32), (U1, 16, 128)]].concat();
    let (element, m, k) = pick(rng, &operators);
    let operator = MultiplyPlan::operator(element, element == F32, [m, 8, k])?;
    let warp = [m * rng.usize(1..4), 8 * rng.usize(1..7)];
    let order = pick(rng, &[Order::ROW_MAJOR, Order { major: Major::Column, interleave: 16 }]);
    let accumulators = FragmentPlan::new(MultiplyPlan::result(element, operator), false, order, warp, [m, 8])?;
    let threadblock = [warp[0] * rng.usize(1..3), warp[1] * rng.usize(1..3), k * rng.usize(1..3)];
    let plan = MultiplyPlan { element, operator, threadblock, warp, accumulators };
    plan.check().map(|()| plan)
}

/// Where the instruction finds element `index` of a thread's registers, by the PTX manual's account of `ldmatrix`.
fn place_by_ldmatrix(load: &MatrixLoadPlan, thread: usize, index: usize) -> [usize; 2] {
    let (lane, per_register) = (thread % 32, 32 / load.element_bits());
    let (register, in_row) = (index / per_register, lane % 4 * per_register + index % per_register);
    let [line, along] = if load.transposed { [in_row, lane / 4] } else { [lane / 4, in_row] };
    let [x, y] = load.lines.place(thread - lane + 8 * (register % load.matrices) + line, register / load.matrices);
    [x + along, y]
}

#[test]
fn operands_are_covered_evenly_and_ldmatrix_agrees() {
    let (rng, mut by_ldmatrix) = (&mut Rng::with_seed(6), 0);
    for _ in 0..250 {
        let Ok(multiply) = multiply(rng) else { continue };
        let order = Order { major: pick(rng, &[Major::Row, Major::Column]), interleave: pick(rng, &[1, 1, 1, 4]) };
        let operand = pick(rng, &[Operand::A, Operand::B, Operand::C]);
        let plan = multiply
            .operand_map(operand, order)
            .unwrap_or_else(|why| panic!("{why}: {operand:?} {order:?} {multiply:?}"));
        let touches = touches(&plan.map);
        assert!(touches.iter().all(|&count| count > 0 && count == touches[0] && plan.repeats == (count > 1)));
        let Some(load) = plan.matrices else { continue };
        by_ldmatrix += 1;
        for thread in (0..multiply.threads()).step_by(7) {
            let agrees = |index| place_by_ldmatrix(&load, thread, index) == plan.map.element_place(thread, index);
            assert!((0..plan.map.elements()).all(agrees), "{operand:?} {order:?} {multiply:?}");
        }
    }
    assert!(by_ldmatrix > 50, "{by_ldmatrix}");
}

#[test]
fn a_shared_tile_gives_each_element_its_own_room() {
    let rng = &mut Rng::with_seed(7);
    for _ in 0..200 {
        let swizzle = Swizzle::new(rng.u32(..3), rng.u32(..4), pick(rng, &[-3, 2, 3, 5])).unwrap();
        let shape = [rng.usize(1..50), rng.usize(1..20)];
        let tile = SharedTilePlan::padded(ElementType::U16, shape, rng.usize(..3), swizzle).unwrap();
        let mut taken = vec![false; tile.bytes() / 2];
        for index in 0..shape[0] * shape[1] {
            assert!(
                !std::mem::replace(&mut taken[tile.offset([index % shape[0], index / shape[0]])], true),
                "{tile:?}"
            );
        }
    }
}
