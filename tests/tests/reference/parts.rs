//! The laws of the parts' plans, checked by enumeration.

use std::collections::BTreeSet;

use tile_cuda::__private::{
    BoxPlan, Coordinates, Instruction, Major, MmaPlan, Operand, Order, RegisterLayout, SharedOperand, SharedRegion,
    StagingPlan, ThreadCopyPlan, TileSchedulerPlan, WarpChunks,
};
use tile_cuda::{Architecture, ElementType};

fn product(element: ElementType, instruction: Instruction, shapes: [[usize; 3]; 2]) -> MmaPlan {
    MmaPlan::choose([element; 2], instruction, Architecture::Sm90a, shapes).unwrap()
}

#[track_caller]
fn assert_moves(from: &RegisterLayout, to: &RegisterLayout) {
    let moves = from.moves_to(to).unwrap();
    for thread in 0..to.threads.count() {
        for value in 0..to.values.count() {
            let wanted = [0, 1].map(|axis| to.at(thread, value)[axis] % from.shape[axis]);
            assert_eq!(from.at(thread, moves.sources.offset(value)), wanted);
            let run = moves.run();
            assert_eq!(moves.sources.offset(value), moves.sources.offset(value / run * run) / run * run + value % run);
        }
    }
}

#[test]
fn accumulators_become_the_next_a_where_each_warp_has_whole_rows() {
    for (instruction, rows) in [(Instruction::Mma, 16), (Instruction::Mma, 48), (Instruction::Wgmma, 128)] {
        let first = product(ElementType::Bf16, instruction, [[2 * rows, 80, 64], [rows, 80, 64]]);
        let second = product(ElementType::Bf16, instruction, [[2 * rows, 64, 80], [rows, 64, 80]]);
        assert_moves(&first.layout(Operand::C).unwrap(), &second.layout(Operand::A).unwrap());
    }
}

#[test]
fn a_change_of_layout_that_needs_another_threads_element_is_refused() {
    let layout = |element, warp, operand| product(element, Instruction::Mma, [[32; 3], warp]).layout(operand).unwrap();
    // Two warps share each row, and then a lane of TF32's A has other columns than one of the accumulators.
    for (element, warp) in [(ElementType::F16, [32, 16, 32]), (ElementType::F32, [16, 32, 32])] {
        let refusal = layout(element, warp, Operand::C).moves_to(&layout(element, warp, Operand::A)).unwrap_err();
        assert!(refusal.to_string().contains("through shared memory"), "{refusal}");
    }
}

#[test]
fn a_row_or_a_column_is_broadcast_to_the_tile_that_it_came_from() {
    let tile = product(ElementType::F16, Instruction::Mma, [[64, 48, 16], [32, 24, 16]]).layout(Operand::C).unwrap();
    for (axis, values, replicas) in [(0, 6, 16), (1, 4, 8)] {
        let mut vector = tile;
        vector.shape[axis] = 1;
        for coordinates in [&mut vector.threads, &mut vector.values] {
            coordinates.axes[axis] = coordinates.first_axis_only().axes[1];
        }
        vector.values = vector.values.distinct().unwrap();
        assert_eq!((vector.check(), vector.values.count()), (Ok(()), values));
        assert_moves(&vector, &tile);
        let numbers = vector.replicas().unwrap();
        let holders: BTreeSet<_> = (0..128).map(|thread| (vector.at(thread, 0), numbers.offset(thread))).collect();
        assert_eq!((holders.len(), numbers.cosize()), (128, replicas));
    }
}

#[test]
fn a_register_layout_with_a_hole_or_a_repeat_is_refused() {
    let layout = |threads: &[_], values: &[_]| RegisterLayout {
        shape: [4, 4],
        threads: Coordinates::new(threads).unwrap(),
        values: Coordinates::new(values).unwrap(),
    };
    assert_eq!(layout(&[(2, [0, 0]), (4, [1, 0])], &[(2, [0, 2]), (2, [0, 1])]).check(), Ok(()));
    assert!(layout(&[(4, [1, 0])], &[(2, [0, 2])]).check().is_err());
    assert!(layout(&[(4, [1, 0])], &[(2, [0, 1]), (2, [0, 1])]).check().is_err());
    assert!(layout(&[(4, [1, 0])], &[(4, [0, 1]), (2, [0, 0])]).check().is_err());
}

#[test]
fn every_element_has_a_shared_operand_with_its_copies_and_its_staging() {
    use ElementType::{Bf16, ComplexF16, ComplexF64, E4m3, F32, F64, I4, I8, U1};
    for element in [Bf16, F32, F64, ComplexF16, ComplexF64, E4m3, I8, I4, U1] {
        let (k, is_real) = (1024 / element.bits(), element.complex_part().is_none());
        let mut plans = vec![product(element, Instruction::Mma, [[64, 64, k], [32, 32, k]])];
        plans.extend(MmaPlan::choose([element; 2], Instruction::Wgmma, Architecture::Sm90a, [[64, 64, k]; 2]));
        plans.extend(plans.clone().into_iter().map(|plan| MmaPlan { uses_tma: true, ..plan }));
        for plan in plans {
            for (operand, along_k) in [(Operand::A, Major::Row), (Operand::B, Major::Column)] {
                for major in [Major::Row, Major::Column] {
                    let Ok(shared) = SharedOperand::new(&plan, operand, major) else {
                        assert!(major != along_k && element.bits() != 16, "{plan:?}");
                        continue;
                    };
                    let copied = match plan.uses_tma {
                        true => BoxPlan::new(&shared.tile, 1).unwrap().check(&shared.tile),
                        false => ThreadCopyPlan::new(&shared.tile, 128).unwrap().check(&shared.tile),
                    };
                    assert_eq!((plan.check(), shared.check(), copied), (Ok(()), Ok(()), Ok(())), "{plan:?} {major:?}");
                    if let Some(loads) = shared.loads().filter(|_| is_real && major == along_k) {
                        assert_eq!(shared.tile.check_banks(loads), Ok(()), "{plan:?}");
                    }
                }
            }
            let chunks = WarpChunks::new(&plan.layout(Operand::C).unwrap(), F32).unwrap();
            assert_eq!(StagingPlan::new(&chunks, F32, Order::ROW_MAJOR).unwrap().swizzled().check(), Ok(()));
        }
    }
}

#[test]
fn a_trimmed_box_fills_the_lines_that_are_wanted_and_its_bytes_are_counted() {
    let plan = product(ElementType::Bf16, Instruction::Wgmma, [[128, 64, 128], [64, 64, 128]]);
    let tile = SharedOperand::new(&plan, Operand::A, Major::Row).unwrap().tile;
    let boxes = BoxPlan::new(&tile, 4).unwrap();
    for rows in [1, 7, 64, 65, 128] {
        let (shape, mut filled) = (boxes.shape(tile.element).trimmed(rows), BTreeSet::new());
        let [width, height] = shape.extent;
        for origin @ [x, y] in (0..boxes.origins.count()).map(|index| boxes.origins.at(index)) {
            for index in 0..width * height {
                let place = [x + index % width, y + index / width];
                assert_eq!(tile.swizzle.apply(tile.unswizzled(origin) + index), tile.offset(place));
                assert!(filled.insert(place));
            }
        }
        assert_eq!(filled.iter().filter(|[_, row]| *row < rows).count(), 128 * rows);
        assert_eq!(shape.bytes(), 2 * filled.len());
    }
}

#[test]
fn shared_memory_is_reused_only_between_phases() {
    let region = SharedRegion::new;
    let mut regions = [
        region(3000, 1024).during(0, 0),
        region(100, 1024),
        region(1000, 16).during(1, 2),
        region(2048, 128).during(2, 2),
        SharedRegion::barriers(2),
    ];
    assert_eq!(SharedRegion::allocate(&mut regions), 3172 + 4 + 16);
    assert_eq!(regions.map(|region| region.offset), [0, 3072, 0, 1024, 3176]);
    assert_eq!(SharedRegion::check_disjoint(&regions), Ok(()));
    regions[2].phases = [0, 1];
    assert!(SharedRegion::check_disjoint(&regions).unwrap_err().to_string().contains("regions 0 and 2"));
    assert_eq!(SharedRegion::allocate(&mut [region(usize::MAX - 1, 16), region(64, 16)]), usize::MAX);
}

#[test]
fn a_launch_gives_every_block_of_a_split_some_of_k() {
    let plan = TileSchedulerPlan {
        tile: [128, 64],
        cluster: [2, 1],
        is_persistent: true,
        most_splits: 4,
        slices_k: false,
        width_step: None,
    };
    let blocks = |k_blocks, splits| plan.launch([3, 257, 100], [k_blocks, splits], 5).map(|(_, blocks)| blocks);
    assert_eq!([blocks(6, 1), blocks(7, 4), blocks(6, 4)], [Some([2, 5, 1]), Some([8, 12, 1]), None]);
    assert_eq!(plan.launch([usize::MAX, 257, 100], [1, 1], 5), None);
}
