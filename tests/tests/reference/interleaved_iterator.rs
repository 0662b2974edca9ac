//! Predicated stores into a column-major interleaved matrix.
//!
//! CUTLASS never writes a last group that has fewer columns than the interleave. Here those columns are written too.

use serde::Deserialize;
use tile_cuda::__private::{Major, MapPlan, Order, TileIteratorPlan};
use tile_cuda::ElementType;
use tile_cuda::blocks::Mask;
use tile_cuda::prelude::*;

use crate::{stream, table};

#[derive(Deserialize)]
struct Row {
    element_bits: usize,
    interleave: usize,
    elements_per_access: usize,
    threadblock_shape: [usize; 2],
    warp_shape: [usize; 2],
    extent: [usize; 2],
    threadblock_offset: [usize; 2],
    stride: usize,
    threads: usize,
    iterations: [usize; 2],
    mask_count: usize,
    advance_row_bytes: usize,
    covers_extent: bool,
    total_stores: usize,
    stored_offset_sum: usize,
    samples: Vec<Sample>,
}

#[derive(Deserialize)]
struct Sample {
    thread: usize,
    predicates: Vec<u8>,
    byte_offsets: Vec<usize>,
    guards: Vec<u8>,
}

impl Row {
    fn offset(&self, [row, column]: [usize; 2]) -> usize {
        column / self.interleave * self.stride + row * self.interleave + column % self.interleave
    }

    fn bytes(&self, elements: usize) -> usize {
        elements * self.element_bits / 8
    }

    /// The columns that CUTLASS writes.
    fn whole_groups(&self) -> usize {
        self.extent[1] / self.interleave * self.interleave
    }

    /// Checks the offsets of all the elements that a block stored.
    fn check_stored(&self, mut stored: Vec<usize>) {
        let [rows, columns] = [0, 1].map(|axis| {
            self.threadblock_offset[axis]
                ..self.extent[axis].min(self.threadblock_offset[axis] + self.threadblock_shape[axis])
        });
        let inside: Vec<_> = rows.flat_map(|row| columns.clone().map(move |column| [row, column])).collect();
        let mut offsets: Vec<_> = inside.iter().map(|&at| self.offset(at)).collect();
        offsets.sort_unstable();
        stored.sort_unstable();
        assert!(stored == offsets, "the block does not store each element inside the extent once");

        let starts_a_store =
            |[_, column]: &&[usize; 2]| *column < self.whole_groups() && column % self.elements_per_access == 0;
        let stores: Vec<_> = inside.iter().filter(starts_a_store).map(|&at| self.bytes(self.offset(at))).collect();
        assert_eq!((stores.len(), stores.iter().sum()), (self.total_stores, self.stored_offset_sum));
        assert_eq!(stores.len() * self.elements_per_access == stored.len(), self.covers_extent);
    }
}

#[test]
fn every_row() {
    table::check("interleaved_iterator", |row: Row| {
        let (interleave, run) = (row.interleave, row.elements_per_access);
        let element = *ElementType::ALL.iter().find(|element| element.bits() == row.element_bits).unwrap();
        let map = MapPlan::interleaved_output(row.threadblock_shape, row.warp_shape, interleave, run).unwrap();
        let plan = TileIteratorPlan::new(map, element, Order { major: Major::Column, interleave });
        plan.check().unwrap();
        let (map, [along, lines]) = (map.map, row.iterations);
        assert_eq!(
            (map.threads.count(), map.accesses.count(), plan.mask_count),
            (row.threads, along * lines, row.mask_count)
        );
        assert!(along == 1 || row.bytes(map.accesses.at(1)[0]) == row.advance_row_bytes);

        let locate =
            |thread, index, extent| plan.locate(thread, index, row.threadblock_offset.map(|at| at as i128), extent);
        let offset = |coordinate| {
            let [contiguous, strided] = plan.order.place(coordinate);
            strided * row.stride + contiguous
        };
        for Sample { thread, predicates, byte_offsets, guards } in &row.samples {
            assert_eq!((predicates.len(), guards.len()), (plan.mask_count, map.accesses.count()));
            for (access, (&bytes, &guard)) in byte_offsets.iter().zip(guards).enumerate() {
                let within = |extent| locate(*thread, access * run, extent);
                assert_eq!(within([usize::MAX; 2]).map(|at| row.bytes(offset(at))), Some(bytes));
                assert_eq!(within([row.extent[0], row.whole_groups()]).is_some(), guard == 1);
                let predicate = predicates[map.contiguous_iterations().offset(access)];
                assert_eq!(within([row.extent[0], usize::MAX]).is_some(), predicate == 1);
            }
        }
        let elements = (0..row.threads).flat_map(|thread| (0..map.elements()).map(move |index| (thread, index)));
        row.check_stored(
            elements.filter_map(|(thread, index)| locate(thread, index, row.extent)).map(offset).collect(),
        );
    });
}

tile! {
    struct Map1: ThreadMap {
        kind: InterleavedOutput, threadblock_shape: [64, 64, 64], warp_shape: [32, 32, 64], interleave: 32,
        elements_per_access: 8,
    }
    struct Store1: TileIterator { thread_map: Map1, element: i8, layout: ColumnMajorInterleaved<32> }
    struct Map2: ThreadMap {
        kind: InterleavedOutput, threadblock_shape: [128, 64, 64], warp_shape: [64, 32, 64], interleave: 32,
        elements_per_access: 8,
    }
    struct Store2: TileIterator { thread_map: Map2, element: i8, layout: ColumnMajorInterleaved<32> }
    struct Map3: ThreadMap {
        kind: InterleavedOutput, threadblock_shape: [72, 32, 64], warp_shape: [72, 32, 64], interleave: 32,
        elements_per_access: 8,
    }
    struct Store3: TileIterator { thread_map: Map3, element: i8, layout: ColumnMajorInterleaved<32> }
    struct Map4: ThreadMap {
        kind: InterleavedOutput, threadblock_shape: [128, 32, 64], warp_shape: [128, 32, 64], interleave: 32,
        elements_per_access: 8,
    }
    struct Store4: TileIterator { thread_map: Map4, element: i8, layout: ColumnMajorInterleaved<32> }
    struct Map5: ThreadMap {
        kind: InterleavedOutput, threadblock_shape: [192, 64, 64], warp_shape: [96, 32, 64], interleave: 32,
        elements_per_access: 8,
    }
    struct Store5: TileIterator { thread_map: Map5, element: i8, layout: ColumnMajorInterleaved<32> }
    struct Map6: ThreadMap {
        kind: InterleavedOutput, threadblock_shape: [16, 128, 64], warp_shape: [8, 64, 64], interleave: 64,
        elements_per_access: 16,
    }
    struct Store6: TileIterator { thread_map: Map6, element: i4, layout: ColumnMajorInterleaved<64> }
    struct Map7: ThreadMap {
        kind: InterleavedOutput, threadblock_shape: [64, 128, 64], warp_shape: [32, 64, 64], interleave: 64,
        elements_per_access: 16,
    }
    struct Store7: TileIterator { thread_map: Map7, element: i4, layout: ColumnMajorInterleaved<64> }
    struct Map8: ThreadMap {
        kind: InterleavedOutput, threadblock_shape: [80, 64, 64], warp_shape: [80, 64, 64], interleave: 64,
        elements_per_access: 16,
    }
    struct Store8: TileIterator { thread_map: Map8, element: i4, layout: ColumnMajorInterleaved<64> }

    struct Fill: CustomKernel {
        uses: [Store1, Store2, Store3, Store4, Store5, Store6, Store7, Store8],
        threads: 128,
        arguments: { which: u32, memory: SliceMut<u8>, rows: i64, columns: i64, stride: i64, row: i64, column: i64 },
        helpers: r#"
            template <class Store>
            TILE_DEVICE void fill(Matrix<u8> bytes, i64 row, i64 column) {
                using T = typename Store::Element;
                typename Store::Fragment ones;
                for (auto& word : ones.words) word = ~0u;
                const Matrix<T> matrix{reinterpret_cast<T*>(bytes.data), bytes.rows, bytes.columns, bytes.stride};
                if (threadIdx.x < Store::Map::THREADS) Store(matrix, threadIdx.x, row, column).store(ones);
            }

            template <class... Stores>
            TILE_DEVICE void fill_one(u32 which, Matrix<u8> bytes, i64 row, i64 column) {
                ((which-- == 0 ? fill<Stores>(bytes, row, column) : void()), ...);
            }
        "#,
        body: r#"
            fill_one<Store1, Store2, Store3, Store4, Store5, Store6, Store7, Store8>(
                which, {memory.data, rows, columns, stride}, row, column);
        "#,
    }
}

#[test]
fn eight_rows_through_the_macro() -> tile_cuda::Result<()> {
    let stream = stream(Fill::CUDA);
    let kernel = Fill::load(stream.device())?;
    let stored_by_cuda = |which, row: &Row| -> tile_cuda::Result<Vec<usize>> {
        let (length, bits) = (row.extent[1].div_ceil(row.interleave) * row.stride, row.element_bits);
        let mut memory = stream.zeros(row.bytes(length))?;
        let [[rows, columns], [first_row, column]] =
            [row.extent, row.threadblock_offset].map(|pair| pair.map(|at| at as i64));
        let stride = row.stride as i64;
        let arguments = Fill { which, memory: memory.as_mut_slice(), rows, columns, stride, row: first_row, column };
        // SAFETY: `memory` holds every line of the matrix, and the iterator stays inside that.
        unsafe { kernel.launch(&stream, [1], arguments)? };
        let memory = stream.download(&memory)?;
        Ok((0..length).filter(|offset| memory[offset * bits / 8] >> (offset * bits % 8) & 1 == 1).collect())
    };
    let mut numbers = 0..;
    macro_rules! rows {
        ($($store:ident $id:literal,)*) => {$(
            let row: Row = table::row(include_str!("../../tables/interleaved_iterator.jsonl"), $id);
            assert_eq!(($store::MASK_COUNT, $store::SHAPE), (row.mask_count, row.threadblock_shape), $id);
            let origin = row.threadblock_offset.map(|at| at as isize);
            let iterators: Vec<_> =
                (0..row.threads).map(|thread| $store::new(row.extent, row.stride, thread, origin).unwrap()).collect();
            row.check_stored(iterators.iter().flat_map($store::offsets).flatten().collect());
            row.check_stored(stored_by_cuda(numbers.next().unwrap(), &row)?);
        )*};
    }
    rows! {
        Store1 "ee23c6d0", Store2 "874c92b0", Store3 "1b2a8282", Store4 "01491f6d",
        Store5 "73d47e4d", Store6 "1c179c56", Store7 "6f483564", Store8 "39fff675",
    }
    Ok(())
}

#[test]
fn a_mask_starts_enabled_and_never_lifts_the_extent() {
    let accesses = |store: &Store3| store.offsets().step_by(8).map(|offset| offset.is_some()).collect::<Vec<_>>();
    let inside = [true, true, true, false, false, false, false, false, false];
    let mut store = Store3::new([20, 32], 640, 0, [0, 0]).unwrap();
    assert!(store.mask() == Mask::new() && store.mask().iter().eq([true; 9]));
    assert_eq!(accesses(&store), inside);

    let mut mask = store.mask();
    mask.set(1, false);
    store.set_mask(mask);
    assert_eq!((store.mask().get(1), &accesses(&store)[..4]), (false, &[true, false, true, false][..]));
    store.clear_mask();
    assert_eq!(accesses(&store), [false; 9]);
    store.enable_mask();
    assert_eq!(accesses(&store), inside);
}
