//! The rounding of results to each output, in CUDA against Rust, and in Rust against the formats' definitions.

use std::fmt::Write;

use bytemuck::Pod;
use tile_cuda::__private::functions::{Number, store_complex};
use tile_cuda::__private::{RawKernel, RawLaunch};
use tile_cuda::prelude::*;
use tile_cuda::{Complex32, Complex64, Element, Result};

use super::functions::{FLOATS, INTEGERS, is_same};

/// A conversion of some values: a statement for a kernel, and a test of the bytes that it writes.
struct Conversion {
    statement: String,
    from: Vec<u8>,
    check: Box<Check>,
}

type Check = dyn Fn(&[u8]);

/// The room for each conversion's values.
const CONVERSION_BYTES: usize = 512;

fn conversion<From: Element + Pod, To: Element + Pod>(values: &[From], store: fn(From) -> To) -> Conversion {
    let values = values.to_vec();
    Conversion {
        statement: format!("run<{}, {}>(next, {});", From::TYPE, To::TYPE, values.len()),
        from: bytemuck::cast_slice(&values).to_vec(),
        check: Box::new(move |bytes| {
            for (value, found) in values.iter().zip(bytemuck::pod_collect_to_vec::<u8, To>(bytes)) {
                // As text, all NaNs are one.
                let [found, expected] = [found, store(*value)].map(|stored| format!("{stored:?}"));
                assert_eq!(found, expected, "{value:?} from {} to {}", From::TYPE, To::TYPE);
            }
        }),
    }
}

#[test]
fn every_result_is_stored_in_every_output_as_rust_stores_it() -> Result<()> {
    macro_rules! each_pair {
        ($($from:ident: $values:expr),* => $outputs:tt) => {
            [$(each_pair!($values.map(|value| value as $from), $outputs)),*]
        };
        ($values:expr, [$($to:ident),*]) => { [$(conversion::<_, $to>(&$values, Number::store)),*] };
    }
    let conversions = each_pair! {
        f32: FLOATS, f64: FLOATS, i8: INTEGERS, u16: INTEGERS, i32: INTEGERS, u32: INTEGERS,
        i64: INTEGERS, u64: INTEGERS => [e4m3, e5m2, f16, bf16, f32, f64, i8, u8, i16, u16, i32, u32, i64, u64]
    };
    let long: [Complex64; 20] = std::array::from_fn(|index| Complex::new(FLOATS[index], FLOATS[19 - index]));
    let short = long.map(|z| Complex32::new(z.re as f32, z.im as f32));
    macro_rules! into_complex {
        ($($part:ident),*) => {[$(
            conversion::<_, Complex<$part>>(&short, store_complex),
            conversion::<_, Complex<$part>>(&long, store_complex),
            conversion::<_, Complex<$part>>(&FLOATS, Number::store),
            conversion::<_, Complex<$part>>(&INTEGERS, Number::store),
        )*]};
    }
    let conversions: Vec<_> = conversions.into_iter().flatten().chain(into_complex!(f16, bf16, f32, f64)).collect();
    let (mut statements, mut bytes) = (String::new(), Vec::new());
    for conversion in &conversions {
        writeln!(statements, "{}", conversion.statement).unwrap();
        bytes.extend(conversion.from.iter().copied().chain(std::iter::repeat(0)).take(CONVERSION_BYTES));
    }
    let source = format!(
        r#"#include "tile/complex.cuh"
        #include "tile/vector.cuh"
        using namespace tile;
        struct Parameters {{ const tile::u8* from; tile::u8* to; }};
        template <class From, class To>
        TILE_DEVICE void run(Parameters& next, int count) {{
            TILE_NO_UNROLL
            for (int pair = 0; pair < count / 2; ++pair) {{
                const auto values = reinterpret_cast<const tile::Vector<From, 2>*>(next.from)[pair];
                reinterpret_cast<tile::Vector<To, 2>*>(next.to)[pair] = tile::convert<To>(values);
            }}
            next.from += {CONVERSION_BYTES};
            next.to += {CONVERSION_BYTES};
        }}
        TILE_KERNEL(kernel, Parameters, 1, 1) {{ Parameters next = parameters; {statements} }}"#
    );
    let stream = Device::from_env()?.stream()?;
    let (from, mut to) = (stream.upload(&bytes)?, stream.zeros::<u8>(bytes.len())?);
    let mut written = to.as_mut_slice();
    let launch = RawLaunch::new([1; 3], 1).reads("from", &from).writes("to", &mut written);
    // SAFETY: those are the kernel's two pointers, and each conversion keeps within its own part of them.
    unsafe { RawKernel::load(stream.device(), "conversions", &source, 0)?.run(&stream, launch) }?;
    conversions
        .iter()
        .zip(stream.download(&to)?.chunks(CONVERSION_BYTES))
        .for_each(|(each, bytes)| (each.check)(bytes));
    Ok(())
}

tile! {
    /// Each thread converts eight floats, in the whole words that have instructions of their own, and widens a byte.
    struct Narrow: CustomKernel {
        threads: 256,
        arguments: {
            floats: Slice<f32>, signed_bytes: SliceMut<i8>, unsigned_bytes: SliceMut<u8>, nibbles: SliceMut<i4>,
            fine: SliceMut<e4m3>, coarse: SliceMut<e5m2>, widened: SliceMut<f32>,
        },
        helpers: r#"
            template <class To>
            TILE_DEVICE void narrow(const f32* from, To* to, u32 index) {
                const auto values = reinterpret_cast<const Vector<f32, 8>*>(from)[index];
                reinterpret_cast<Vector<To, 8>*>(to)[index] = convert<To>(values);
            }
        "#,
        body: r#"
            const u32 thread = blockIdx.x * blockDim.x + threadIdx.x;
            narrow(floats.data, signed_bytes.data, thread);
            narrow(floats.data, unsigned_bytes.data, thread);
            narrow(floats.data, nibbles.data, thread);
            narrow(floats.data, fine.data, thread);
            narrow(floats.data, coarse.data, thread);
            if (thread >= 256) return;
            widened[2 * thread] = f32(detail::bit_cast<e4m3>(u8(thread)));
            widened[2 * thread + 1] = f32(detail::bit_cast<e5m2>(u8(thread)));
        "#,
    }
}

/// Each float that has at most 5 bits of fraction, and so each tie of an 8-bit float, with both its neighbours. Then
/// the same about the ties of a byte.
fn ties_and_neighbours() -> Vec<f32> {
    let short = (0..1u32 << 14).map(|code| code << 18);
    let halves = (-1024..1024).map(|twice| (twice as f32 / 2.0).to_bits());
    short.chain(halves).flat_map(|bits| [bits.wrapping_sub(1), bits, bits + 1]).map(f32::from_bits).collect()
}

fn narrows_as_rust_does(device: &Device) -> Result<()> {
    let (stream, values) = (device.stream()?, ties_and_neighbours());
    let (floats, len, mut widened) = (stream.upload(&values)?, values.len(), stream.zeros(512)?);
    let (mut signed, mut unsigned, mut nibbles) = (stream.zeros(len)?, stream.zeros(len)?, stream.zeros(len)?);
    let (mut fine, mut coarse) = (stream.zeros(len)?, stream.zeros(len)?);
    let arguments = Narrow {
        floats: floats.as_slice(),
        signed_bytes: signed.as_mut_slice(),
        unsigned_bytes: unsigned.as_mut_slice(),
        nibbles: nibbles.as_mut_slice(),
        fine: fine.as_mut_slice(),
        coarse: coarse.as_mut_slice(),
        widened: widened.as_mut_slice(),
    };
    // SAFETY: each thread touches only its own elements, and there are as many as the threads take.
    unsafe { Narrow::load(device)?.launch(&stream, [len / 8 / Narrow::THREADS], arguments) }?;

    fn compare<T: Element>(found: &[T::Storage], values: &[f32], store: fn(f32) -> T) {
        let mut expected = found.to_vec();
        values.iter().enumerate().for_each(|(index, &value)| store(value).write(&mut expected, index));
        let [found, expected] = [found, &expected].map(bytemuck::cast_slice::<_, u8>);
        let wrong = found.iter().zip(expected).position(|(found, expected)| found != expected);
        assert_eq!(
            wrong.map(|byte| (values[byte * 8 / T::TYPE.bits()], found[byte], expected[byte])),
            None,
            "{}",
            T::TYPE
        );
    }
    compare::<i8>(&stream.download(&signed)?, &values, Number::store);
    compare::<u8>(&stream.download(&unsigned)?, &values, Number::store);
    compare::<i4>(&stream.download(&nibbles)?, &values, Number::store);
    compare::<e4m3>(&stream.download(&fine)?, &values, Number::store);
    compare::<e5m2>(&stream.download(&coarse)?, &values, Number::store);
    for (bits, found) in (0..=u8::MAX).zip(stream.download(&widened)?.chunks(2)) {
        let expected = [e4m3::from_bits(bits).to_f32(), e5m2::from_bits(bits).to_f32()];
        assert!(is_same(found[0], expected[0]) && is_same(found[1], expected[1]), "{bits:#x} is {found:?}");
    }
    Ok(())
}

#[test]
fn narrow_outputs_round_at_every_tie_as_rust_does() -> Result<()> {
    narrows_as_rust_does(&Device::from_env()?)
}

#[test]
fn and_so_they_do_where_there_is_no_instruction_for_fp8() -> Result<()> {
    narrows_as_rust_does(&Device::emulator(Architecture::Sm80)?)
}

#[test]
fn an_8_bit_float_is_the_nearest_finite_one_with_ties_to_even() {
    // An e5m2 is the top byte of an f16. An e4m3 moved into an f16's fields is 256 times too small.
    let coarse: Vec<_> = (0..=0x7B).map(|code| f16::from_bits(code << 8).to_f64()).collect();
    let fine: Vec<_> = (0..=0x7E).map(|code| f16::from_bits(code << 7).to_f64() * 256.0).collect();
    assert!((0..).zip(&coarse).all(|(code, &value)| e5m2::from_bits(code).to_f64() == value));
    assert!((0..).zip(&fine).all(|(code, &value)| e4m3::from_bits(code).to_f64() == value));
    assert_eq!(
        [e4m3::MAX.to_f32(), e5m2::MIN.to_f32(), e5m2::from_bits(0x7C).to_f32()],
        [448.0, -57344.0, f32::INFINITY]
    );

    let nearest = |rising: &[f64], value: f32| {
        let magnitude = f64::from(value.abs());
        let above = rising.partition_point(|&each| each < magnitude).clamp(1, rising.len() - 1);
        let middle = (rising[above - 1] + rising[above]) / 2.0;
        let code = if magnitude == middle { above & !1 } else { above - usize::from(magnitude < middle) };
        if value.is_nan() { 0x7F } else { code as u8 | u8::from(value.is_sign_negative()) << 7 }
    };
    for value in ties_and_neighbours() {
        let found = [e4m3::from_f32(value).to_bits(), e5m2::from_f32(value).to_bits()];
        assert_eq!(found, [nearest(&fine, value), nearest(&coarse, value)], "{value:e}");
    }
}
