//! A user's own kernel: its arguments, its grid and its shared memory.

use tile_cuda::prelude::*;
use tile_cuda::{Emulator, ErrorKind, Result};

use crate::stream_for;

#[test]
fn arguments_of_every_type_arrive() -> Result<()> {
    tile! {
        struct Echo: CustomKernel {
            threads: 1,
            arguments: {
                byte: i8, wide: Complex64, matrix: Matrix<u16, ColumnMajor>, nibble: i4, half: f16, packed: Slice<u4>,
                seen: SliceMut<f64>, class: u64, target: MatrixMut<u8, RowMajor>, nibbles: SliceMut<i4>,
            },
            body: r#"
                const f64 values[] = {
                    f64(byte), wide.real(), wide.imag(), f64(nibble), f32(half), f64(argument_class >> 40),
                    f64(matrix.rows), f64(matrix.columns), f64(matrix.data[matrix.stride]), f64(packed.size()),
                    f64(packed[2]),
                };
                for (int index = 0; index < seen.size(); ++index) seen[index] = values[index];
                seen[0] *= 2;
                target.data[target.stride + 1] = 9;
                nibbles[1] = nibble;
            "#,
        }
    }
    let stream = stream_for(Echo::CUDA);
    let matrix = stream.upload(&[10, 11, 12, 13, 14, 15, 16])?;
    let packed = stream.upload_packed(&[0x21, 0x0e], 3)?;
    let (mut seen, mut target, mut nibbles) = (stream.zeros(11)?, stream.zeros(6)?, stream.upload_packed(&[0x07], 2)?);
    let arguments = Echo {
        byte: -100,
        wide: Complex::new(1e200, -0.5),
        matrix: matrix.strided_matrix(3, 2, 4)?,
        nibble: i4::MIN,
        half: f16::from_f32(1.5),
        packed: packed.as_slice(),
        seen: seen.as_mut_slice(),
        class: 0xabcdef << 40,
        target: target.matrix_mut(2, 3)?,
        nibbles: nibbles.as_mut_slice(),
    };
    // SAFETY: each index in the body lies within the sizes above.
    unsafe { Echo::load(stream.device())?.launch(&stream, [1], arguments)? };
    assert_eq!(stream.download(&seen)?, [-200.0, 1e200, -0.5, -8.0, 1.5, 11259375.0, 3.0, 2.0, 14.0, 3.0, 14.0]);
    assert_eq!(stream.download(&target)?, [0, 0, 0, 0, 9, 0]);
    assert_eq!(stream.download(&nibbles)?, [0x87]);
    Ok(())
}

#[test]
fn an_indexed_element_behaves_as_that_of_an_array() -> Result<()> {
    tile! {
        struct Tally: CustomKernel {
            threads: 32,
            arguments: { values: SliceMut<u32>, pairs: SliceMut<Complex32> },
            shared: { total: [u32; 1] },
            body: r#"
                if (threadIdx.x == 0) total[0] = 0;
                __syncthreads();
                atomicAdd(&total[0], threadIdx.x);
                atomicAdd(&values[2], 1u);
                __syncthreads();
                if (threadIdx.x > 0) return;
                const auto first = values[0];
                values[0] = values[1];
                values[1] = first;
                values[3] |= ++total[0];
                pairs[0].im = pairs[0].real();
            "#,
        }
    }
    let stream = stream_for(Tally::CUDA);
    let (mut values, mut pairs) = (stream.upload(&[7, 8, 9, 1024])?, stream.upload(&[Complex::new(2.0, 3.0)])?);
    let arguments = Tally { values: values.as_mut_slice(), pairs: pairs.as_mut_slice() };
    // SAFETY: each index in the body lies within the sizes above.
    unsafe { Tally::load(stream.device())?.launch(&stream, [1], arguments)? };
    assert_eq!(stream.download(&values)?, [8, 7, 9 + 32, 1024 + 497]);
    assert_eq!(stream.download(&pairs)?, [Complex::new(2.0, 2.0)]);
    Ok(())
}

#[test]
fn files_and_shared_memory() -> Result<()> {
    tile! {
        const THREADS: usize = 96;

        struct Reverse: CustomKernel {
            threads: THREADS,
            arguments: { values: Slice<f64>, reversed: SliceMut<f64> },
            shared: { flags: [u8; 3], stage: [f64; THREADS] },
            helpers: "TILE_DEVICE i64 global_thread() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }",
            body_file: "bodies/reverse.cu",
        }
    }
    let stream = stream_for(Reverse::CUDA);
    let mut expected: Vec<_> = (0..150).map(f64::from).collect();
    let (values, mut reversed) = (stream.upload(&expected)?, stream.zeros(2 * THREADS)?);
    let arguments = Reverse { values: values.as_slice(), reversed: reversed.as_mut_slice() };
    // SAFETY: reads are guarded, and `reversed` has an element for each thread.
    unsafe { Reverse::load(stream.device())?.launch(&stream, [2], arguments)? };
    expected.resize(2 * THREADS, -1.0);
    expected.chunks_mut(THREADS).for_each(<[f64]>::reverse);
    assert_eq!(stream.download(&reversed)?, expected);
    Ok(())
}

#[test]
fn shared_tiles_do_not_overlap() -> Result<()> {
    tile! {
        struct Lanes: ThreadMap { kind: Stripmined, shape: [32, 1], threads: 32, elements_per_access: 1 }
        struct Stage: SharedTile { element: u16, accesses: [Lanes] }

        struct Keep: CustomKernel {
            uses: [Lanes],
            threads: 32,
            arguments: { kept: SliceMut<u16> },
            shared: { ring: [Stage; 3], last: Stage },
            body: r#"
                const Stage stages[] = {ring[0], ring[1], ring[2], last};
                for (int stage = 0; stage < 4; ++stage) {
                    Vector<u16, 1> value{};
                    value.set(0, 32 * stage + threadIdx.x);
                    stages[stage].store<Lanes>(threadIdx.x, value);
                }
                for (int stage = 0; stage < 4; ++stage) {
                    kept[32 * stage + threadIdx.x] = stages[stage].load<Lanes>(threadIdx.x).get(0);
                }
            "#,
        }
    }
    assert_eq!(Keep::SHARED_BYTES, 3 * 128 + 64);
    let stream = stream_for(Keep::CUDA);
    let mut kept = stream.zeros(128)?;
    // SAFETY: each thread has four elements of its own.
    unsafe { Keep::load(stream.device())?.launch(&stream, [1], Keep { kept: kept.as_mut_slice() })? };
    assert_eq!(stream.download(&kept)?, (0..128).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn a_grid_has_up_to_three_axes_within_their_limits() -> Result<()> {
    tile! {
        struct Number: CustomKernel {
            threads: 1,
            arguments: { blocks: SliceMut<u32> },
            body: r#"
                const u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
                blocks[block] += 100 * blockIdx.z + 10 * blockIdx.y + blockIdx.x;
            "#,
        }
    }
    let stream = stream_for(Number::CUDA);
    let (kernel, mut blocks) = (Number::load(stream.device())?, stream.zeros(12)?);
    // SAFETY: no grid that runs has more blocks than there are elements.
    let mut launch =
        |grid: [usize; 3]| unsafe { kernel.launch(&stream, grid, Number { blocks: blocks.as_mut_slice() }) };
    launch([3, 2, 2])?;
    launch([5, 0, 5])?;
    for (grid, axis) in [([1 << 31, 1, 1], "along x"), ([1 << 32, 1, 1], "along x"), ([1, 1, 65536], "along z")] {
        let error = launch(grid).unwrap_err();
        assert!(error.kind() == ErrorKind::Argument && error.to_string().contains(axis), "{error:?}");
    }
    assert_eq!(stream.download(&blocks)?, [0, 1, 2, 10, 11, 12, 100, 101, 102, 110, 111, 112]);
    Ok(())
}

#[test]
fn a_kernel_needs_no_arguments() -> Result<()> {
    tile! { struct Idle: CustomKernel { threads: 32, arguments: {}, body: "__syncthreads();" } }
    let stream = stream_for(Idle::CUDA);
    // SAFETY: the body touches no memory.
    unsafe { Idle::load(stream.device())?.launch(&stream, [2, 2], Idle {})? };
    stream.synchronize()
}

#[test]
fn loading_reports_the_line_of_a_mistake() -> Result<()> {
    tile! { struct Broken: CustomKernel { threads: 1, arguments: {}, body: "undeclared();" } }
    let (file, line) = (file!(), line!() - 1);
    let error = Broken::load(&Device::from_env()?).unwrap_err();
    let places = [format!("{file}({line})"), format!("{file}:{line}:")];
    assert_eq!(error.kind(), ErrorKind::Compile);
    assert!(places.iter().any(|place| error.to_string().contains(place)), "{error}");
    Ok(())
}

#[test]
fn loading_needs_an_architecture_that_the_spec_fits() -> Result<()> {
    tile! {
        struct Large: CustomKernel { threads: 1, arguments: {}, shared: { bytes: [u8; 100 * 1024] }, body: "" }
        struct Listed: CustomKernel { threads: 1, arguments: {}, architectures: [sm_89], body: "" }
    }
    let device = Device::emulator(Architecture::Sm86)?;
    let errors = [Large::load(&device).unwrap_err(), Listed::load(&device).unwrap_err()];
    assert!(errors.iter().all(|error| error.kind() == ErrorKind::Unsupported));
    assert_eq!(errors[0].to_string(), "Large runs on sm_80, sm_90a, but the device is sm_86");
    assert_eq!(errors[1].to_string(), "Listed runs on sm_89, but the device is sm_86");
    Ok(())
}

#[test]
fn the_emulator_catches_an_index_past_a_slice_or_an_array() -> Result<()> {
    tile! {
        struct Stray: CustomKernel {
            threads: 1,
            arguments: { values: SliceMut<u32>, global: u32, local: u32 },
            shared: { stage: [u32; 4] },
            body: "values[global] = 1; stage[local] = 1;",
        }
    }
    let device = Device::emulator(Architecture::Sm80)?;
    let kernel = Stray::load(&device)?;
    for (global, local, fault) in [(3, 3, None), (4, 3, Some("`values`")), (3, 4, Some("byte 16 of shared memory"))] {
        let stream = device.stream()?;
        let mut values = stream.zeros(8)?;
        // SAFETY: the emulator refuses an access outside the arguments, rather than making it.
        let launched = unsafe { kernel.launch(&stream, [1], Stray { values: values.slice_mut(..4)?, global, local }) };
        match fault {
            Some(words) => assert!(launched.as_ref().unwrap_err().to_string().contains(words), "{launched:?}"),
            None => launched?,
        }
    }
    Ok(())
}

#[test]
fn the_emulator_counts_accesses_towards_the_limit_of_a_thread_that_polls() -> Result<()> {
    tile! {
        struct Poll: CustomKernel {
            threads: 1,
            arguments: { words: SliceMut<u32> },
            body: "volatile u32* word = words.data; while (word[0] == 0) word[1] = word[1] + 1;",
        }
    }
    const LIMIT: u32 = 1 << 20;
    let stream = Emulator::new(Architecture::Sm80).step_limit(LIMIT.into()).device()?.stream()?;
    let mut words = stream.zeros(2)?;
    // SAFETY: the body touches only the two words.
    let launched = unsafe { Poll::load(stream.device())?.launch(&stream, [1], Poll { words: words.as_mut_slice() }) };
    assert!(launched.unwrap_err().to_string().contains("still running"));
    assert!((1..LIMIT / 16).contains(&stream.download(&words)?[1]));
    Ok(())
}
