//! Shared tiles: what one map stores, another loads. Those that `ldmatrix` reads are in operator.rs.

use tile_cuda::prelude::*;
use tile_cuda::{Element, Result, Swizzle};

use crate::{packed, stream_for};

tile! {
    struct Rows: ThreadMap {
        kind: WarpRaked, shape: [32, 32], threads: 64, warp_thread_arrangement: [8, 4], elements_per_access: 4,
    }
    struct Columns: ThreadMap { kind: Transposed, thread_map: Rows }
    struct Singles: ThreadMap { kind: Stripmined, shape: [32, 32], threads: 64, elements_per_access: 1 }
    struct SinglesDown: ThreadMap { kind: Transposed, thread_map: Singles }
    struct Twelves: ThreadMap { kind: Stripmined, shape: [48, 32], threads: 64, elements_per_access: 12 }
    struct Owned: ThreadMap {
        kind: Explicit, shape: [48, 32], elements_per_access: 8, layout: "((32,2),3):((48,8),16)",
    }

    struct Found: SharedTile { element: u32, accesses: [Rows, Columns] }
    struct Given: SharedTile { element: u32, accesses: [Singles, SinglesDown], swizzle: [5, 0, 5] }
    struct Padded: SharedTile { element: u32, accesses: [Singles, SinglesDown], padding: 1 }
    struct Wide: SharedTile { element: u64, accesses: [Rows, Columns], swizzle: None, allow_conflicts: true }
    struct Nibbles: SharedTile { element: u4, accesses: [Twelves, Owned], allow_conflicts: [Twelves, Owned] }

    struct Restage: CustomKernel {
        uses: [Rows, Columns, Singles, SinglesDown, Twelves, Owned],
        threads: 64,
        arguments: { which: u32, fragments: SliceMut<u8>, offsets: SliceMut<u32> },
        shared: { found: Found, given: Given, padded: [Padded; 2], wide: Wide, nibbles: Nibbles },
        helpers: r#"
            template <class In, class Out, class Tile>
            TILE_DEVICE void restage(const Tile& stage, u8* fragments, Slice<u32> offsets) {
                using Fragment = Vector<typename Tile::Element, In::ACCESSES * In::ELEMENTS_PER_ACCESS>;
                Fragment& own = reinterpret_cast<Fragment*>(fragments)[threadIdx.x];
                stage.template store<In>(threadIdx.x, own);
                __syncthreads();
                own = stage.template load<Out>(threadIdx.x);
                for (u32 index = threadIdx.x; index < offsets.size(); index += blockDim.x) {
                    offsets[index] = Tile::swizzle(Tile::unswizzled({index % In::CONTIGUOUS, index / In::CONTIGUOUS}));
                }
            }
        "#,
        body: r#"
            switch (which) {
                case 0: return restage<Rows, Columns>(found, fragments.data, offsets);
                case 1: return restage<Singles, SinglesDown>(given, fragments.data, offsets);
                case 2: return restage<SinglesDown, Singles>(padded[1], fragments.data, offsets);
                case 3: return restage<Columns, Rows>(wide, fragments.data, offsets);
                case 4: return restage<Twelves, Owned>(nibbles, fragments.data, offsets);
            }
        "#,
    }
}

#[test]
fn both_sides_agree() -> Result<()> {
    let stream = stream_for(Restage::CUDA);
    let kernel = Restage::load(stream.device())?;
    let mut rng = fastrand::Rng::with_seed(6);
    macro_rules! compare {
        ($which:literal: $tile:ident of $element:ty, $stored:ty => $loaded:ty) => {
            let [length, lines] = $tile::SHAPE;
            let bytes: Vec<u8> = (0..length * lines * <$element>::TYPE.bits() / 8).map(|_| rng.u8(..)).collect();
            let (mut fragments, mut offsets) = (stream.upload(&bytes)?, stream.zeros(length * lines)?);
            let arguments =
                Restage { which: $which, fragments: fragments.as_mut_slice(), offsets: offsets.as_mut_slice() };
            // SAFETY: each thread has its own fragment and offsets, and both buffers are the size of the tile.
            unsafe { kernel.launch(&stream, [1], arguments)? };

            let (given, each) = (bytemuck::pod_collect_to_vec(&bytes), length * lines / 64);
            let mut shared = vec![0; $tile::STORAGE_LENGTH];
            for thread in 0..64 {
                let fragment = (0..each).map(|index| <$element>::read(&given, thread * each + index)).collect();
                $tile::store::<$stored>(&mut shared, thread, &fragment).unwrap();
            }
            let loaded: Vec<_> = (0..64).flat_map(|thread| $tile::load::<$loaded>(&shared, thread).unwrap()).collect();
            assert_eq!(
                stream.download(&fragments)?,
                bytemuck::cast_slice::<_, u8>(&packed(&loaded)),
                stringify!($tile)
            );
            let places =
                (0..length * lines).map(|index| $tile::offset([index % length, index / length]).unwrap() as u32);
            assert_eq!(stream.download(&offsets)?, places.collect::<Vec<_>>(), stringify!($tile));
        };
    }
    compare!(0: Found of u32, Rows => Columns);
    compare!(1: Given of u32, Singles => SinglesDown);
    compare!(2: Padded of u32, SinglesDown => Singles);
    compare!(3: Wide of u64, Columns => Rows);
    compare!(4: Nibbles of u4, Twelves => Owned);
    Ok(())
}

#[test]
fn a_found_swizzle_gives_each_lane_of_a_column_access_its_own_bank() {
    assert_eq!((Padded::SWIZZLE, Padded::offset([0, 1])), (Swizzle::NONE, Some(33)));
    for access in 0..Columns::ACCESSES {
        for warp in [0, 32] {
            let bank = |thread| Found::offset(Columns::place(thread, access).unwrap()).unwrap() % 32;
            assert_eq!((warp..warp + 32).fold(0u32, |banks, thread| banks | 1 << bank(thread)), u32::MAX);
        }
    }
}

#[test]
fn a_transpose_leaves_the_gaps_of_its_output_alone() -> Result<()> {
    tile! {
        struct Rows: ThreadMap { kind: Stripmined, shape: [32, 32], threads: 64, elements_per_access: 1 }
        struct Columns: ThreadMap { kind: Transposed, thread_map: Rows }
        struct Tile: TileIterator { thread_map: Rows, element: i32, layout: RowMajor }
        struct Stage: SharedTile { element: i32, accesses: [Rows, Columns] }
        struct Transpose: CustomKernel {
            uses: [Tile, Rows, Columns],
            threads: 64,
            arguments: { input: Matrix<i32, RowMajor>, output: MatrixMut<i32, RowMajor> },
            shared: { stage: Stage },
            body: r#"
                stage.store<Rows>(threadIdx.x, Tile(input, threadIdx.x).load());
                __syncthreads();
                Tile(output, threadIdx.x).store(stage.load<Columns>(threadIdx.x));
            "#,
        }
    }
    let stream = stream_for(Transpose::CUDA);
    let (input, mut output) = (stream.upload(&[1, 2, 3, 4, 5, 6])?, stream.upload(&[-1; 12])?);
    let arguments = Transpose { input: input.matrix(2, 3)?, output: output.strided_matrix_mut(3, 2, 4)? };
    // SAFETY: the body touches memory only through its items, with a barrier between its stores and its loads.
    unsafe { Transpose::load(stream.device())?.launch(&stream, [1], arguments)? };
    assert_eq!(stream.download(&output)?, [1, 4, -1, -1, 2, 5, -1, -1, 3, 6, -1, -1]);
    Ok(())
}
