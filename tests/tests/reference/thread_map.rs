//! Which thread touches which element.

use serde::Deserialize;
use tile_cuda::__private::{MapPlan, Tiling};
use tile_cuda::Violation;
use tile_cuda::prelude::*;

use crate::{stream, table};

#[derive(Deserialize)]
struct Row {
    #[serde(flatten)]
    kind: Kind,
    threads: usize,
    elements_per_access: usize,
    iterations: Vec<usize>,
    delta: Vec<usize>,
    initial_offsets: Vec<[usize; 2]>,
    covers_exactly: bool,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Kind {
    Stripmined {
        shape: [usize; 2],
    },
    WarpRaked {
        shape: [usize; 2],
        warp_thread_arrangement: [usize; 2],
    },
    InterleavedOutput {
        threadblock_shape: [usize; 2],
        warp_shape: [usize; 2],
        partitions_k: usize,
        interleave: usize,
    },
    OutputOptimal {
        threadblock_shape: [usize; 2],
        warp_shape: [usize; 2],
        partitions_k: usize,
        element_bits: usize,
        count: [usize; 5],
        iteration_offsets: Vec<[usize; 2]>,
    },
}

impl Row {
    fn plan(&self) -> Result<MapPlan, Violation> {
        let (threads, run) = (self.threads, self.elements_per_access);
        match self.kind {
            Kind::Stripmined { shape } => MapPlan::stripmined(shape, threads, run),
            Kind::WarpRaked { shape, warp_thread_arrangement: lanes } => {
                MapPlan::warp_raked(shape, threads, lanes, run)
            }
            Kind::InterleavedOutput { threadblock_shape, warp_shape, partitions_k, interleave } => {
                Tiling::check_same_depth(partitions_k, 1)?;
                MapPlan::interleaved_output(threadblock_shape, warp_shape, interleave, run)
            }
            Kind::OutputOptimal { threadblock_shape, warp_shape, partitions_k, element_bits, .. } => {
                MapPlan::output_optimal(threadblock_shape, warp_shape, partitions_k, element_bits, run)
            }
        }
    }

    /// The `[contiguous, strided]` place of each access of each thread in turn.
    fn places(&self) -> Vec<[usize; 2]> {
        let mut starts = self.initial_offsets.clone();
        let deltas: Vec<_> = if let Kind::OutputOptimal { count, iteration_offsets, .. } = &self.kind {
            starts.iter_mut().for_each(|start| start.reverse());
            let step = |step| iteration_offsets.iter().map(move |[row, column]| [*column, row + 8 * step]);
            (0..count[4]).flat_map(step).collect()
        } else {
            let line = |line| (0..self.iterations[0]).map(move |at| [at * self.delta[0], line * self.delta[1]]);
            (0..self.iterations[1]).flat_map(line).collect()
        };
        starts.iter().flat_map(|[x, y]| deltas.iter().map(move |delta| [x + delta[0], y + delta[1]])).collect()
    }
}

fn each_place(threads: usize, accesses: usize, place: impl Fn(usize, usize) -> [usize; 2]) -> Vec<[usize; 2]> {
    (0..threads * accesses).map(|index| place(index / accesses, index % accesses)).collect()
}

#[test]
fn every_row() {
    table::check("thread_map", |row: Row| {
        let plan = row.plan();
        assert_eq!(plan.is_ok(), row.covers_exactly, "{:?}", plan.err());
        let Ok(MapPlan { map, .. }) = plan else { return };
        assert_eq!((map.threads.count(), map.contiguous_iterations().cosize()), (row.threads, row.iterations[0]));
        assert_eq!(
            each_place(row.threads, map.accesses.count(), |thread, access| map.place(thread, access)),
            row.places()
        );
    });
}

tile! {
    struct Strips1: ThreadMap { kind: Stripmined, shape: [256, 4], threads: 32, elements_per_access: 1 }
    struct Strips2: ThreadMap { kind: Stripmined, shape: [128, 16], threads: 128, elements_per_access: 1 }
    struct Strips3: ThreadMap { kind: Stripmined, shape: [64, 32], threads: 128, elements_per_access: 16 }
    struct Strips4: ThreadMap { kind: Stripmined, shape: [96, 4], threads: 32, elements_per_access: 1 }
    struct Strips5: ThreadMap { kind: Stripmined, shape: [4096, 2], threads: 128, elements_per_access: 2 }
    struct Raked1: ThreadMap {
        kind: WarpRaked, shape: [64, 32], threads: 128, warp_thread_arrangement: [8, 4], elements_per_access: 8,
    }
    struct Raked2: ThreadMap {
        kind: WarpRaked, shape: [256, 4], threads: 32, warp_thread_arrangement: [8, 4], elements_per_access: 4,
    }
    struct Raked3: ThreadMap {
        kind: WarpRaked, shape: [64, 16], threads: 128, warp_thread_arrangement: [16, 2], elements_per_access: 2,
    }
    struct Raked4: ThreadMap {
        kind: WarpRaked, shape: [256, 2], threads: 128, warp_thread_arrangement: [32, 1], elements_per_access: 2,
    }
    struct Raked5: ThreadMap {
        kind: WarpRaked, shape: [256, 8], threads: 128, warp_thread_arrangement: [4, 8], elements_per_access: 8,
    }
    struct Groups1: ThreadMap {
        kind: InterleavedOutput, threadblock_shape: [128, 64, 64], warp_shape: [64, 32, 64], interleave: 32,
        elements_per_access: 8,
    }
    struct Groups2: ThreadMap {
        kind: InterleavedOutput, threadblock_shape: [128, 128, 64], warp_shape: [64, 64, 64], interleave: 32,
        elements_per_access: 8,
    }
    struct Groups3: ThreadMap {
        kind: InterleavedOutput, threadblock_shape: [72, 32, 64], warp_shape: [72, 32, 64], interleave: 32,
        elements_per_access: 8,
    }
    struct Groups4: ThreadMap {
        kind: InterleavedOutput, threadblock_shape: [192, 64, 64], warp_shape: [96, 32, 64], interleave: 32,
        elements_per_access: 8,
    }
    struct Groups5: ThreadMap {
        kind: InterleavedOutput, threadblock_shape: [64, 128, 64], warp_shape: [64, 128, 64], interleave: 64,
        elements_per_access: 16,
    }
    struct Optimal1: ThreadMap {
        kind: OutputOptimal, threadblock_shape: [64, 64, 64], warp_shape: [32, 32, 64], element: u32,
        elements_per_access: 1,
    }
    struct Optimal2: ThreadMap {
        kind: OutputOptimal, threadblock_shape: [128, 128, 64], warp_shape: [64, 64, 64], element: u8,
        elements_per_access: 8,
    }
    struct Optimal3: ThreadMap {
        kind: OutputOptimal, threadblock_shape: [64, 128, 64], warp_shape: [32, 64, 64], element: u64,
        elements_per_access: 1,
    }
    struct Optimal4: ThreadMap {
        kind: OutputOptimal, threadblock_shape: [32, 32, 64], warp_shape: [16, 16, 64], element: u64,
        elements_per_access: 2,
    }
    struct Optimal5: ThreadMap {
        kind: OutputOptimal, threadblock_shape: [32, 128, 64], warp_shape: [32, 32, 64], element: u32,
        elements_per_access: 8,
    }

    struct List: CustomKernel {
        uses: [
            Strips1, Strips2, Strips3, Strips4, Strips5, Raked1, Raked2, Raked3, Raked4, Raked5, Groups1, Groups2,
            Groups3, Groups4, Groups5, Optimal1, Optimal2, Optimal3, Optimal4, Optimal5,
        ],
        threads: 128,
        arguments: { places: SliceMut<u32> },
        helpers: r#"
            template <class Map>
            TILE_DEVICE void list(Slice<u32> places, u32& first) {
                for (int access = 0; threadIdx.x < Map::THREADS && access < Map::ACCESSES; ++access) {
                    const Place start = Map::start(threadIdx.x), delta = Map::delta(access);
                    const u32 index = first + threadIdx.x * Map::ACCESSES + access;
                    places[2 * index] = start.contiguous + delta.contiguous;
                    places[2 * index + 1] = start.strided + delta.strided;
                }
                first += Map::THREADS * Map::ACCESSES;
            }

            template <class... Maps>
            TILE_DEVICE void list_all(Slice<u32> places) {
                u32 first = 0;
                (list<Maps>(places, first), ...);
            }
        "#,
        body: r#"
            list_all<Strips1, Strips2, Strips3, Strips4, Strips5, Raked1, Raked2, Raked3, Raked4, Raked5, Groups1,
                     Groups2, Groups3, Groups4, Groups5, Optimal1, Optimal2, Optimal3, Optimal4, Optimal5>(places);
        "#,
    }
}

#[test]
fn five_rows_of_each_kind_through_the_macro() -> tile_cuda::Result<()> {
    let mut expected = Vec::new();
    macro_rules! rows {
        ($($map:ident $id:literal,)*) => {$(
            let row: Row = table::row(include_str!("../../tables/thread_map.jsonl"), $id);
            let places =
                each_place($map::THREADS, $map::ACCESSES, |thread, access| $map::place(thread, access).unwrap());
            assert_eq!((&places, $map::CONTIGUOUS_ITERATIONS), (&row.places(), row.iterations[0]), $id);
            expected.extend(places.as_flattened().iter().map(|&at| at as u32));
        )*};
    }
    rows! {
        Strips1 "c69e496d", Strips2 "55585a8d", Strips3 "c50e332b", Strips4 "341ca7fc", Strips5 "5bce8309",
        Raked1 "3b739b0c", Raked2 "709fb2cd", Raked3 "8e8f94c9", Raked4 "5df76a27", Raked5 "9ebe1e59",
        Groups1 "55075ee6", Groups2 "262ea3ff", Groups3 "a9efef36", Groups4 "9c4c0177", Groups5 "578d92af",
        Optimal1 "e01d3718", Optimal2 "556ad556", Optimal3 "42586515", Optimal4 "61ba87a5", Optimal5 "81525143",
    }

    let stream = stream(List::CUDA);
    let mut places = stream.zeros(expected.len())?;
    // SAFETY: `places` has two entries for each access of each thread of each map.
    unsafe { List::load(stream.device())?.launch(&stream, [1], List { places: places.as_mut_slice() })? };
    assert_eq!(stream.download(&places)?, expected);
    Ok(())
}
