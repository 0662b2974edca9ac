//! Kernels that are compiled ahead of time, and loaded with no NVRTC.

use std::process::Command;
use std::{env, fs};

use tempfile::tempdir;
use tile_cuda::prelude::*;
use tile_cuda::{ErrorKind, Result, compile_image};

use crate::{Increment, Incrementer, assert_fails, assert_refused, stream};

tile! {
    pub(crate) struct Product: Gemm {
        a: Matrix<f16, RowMajor>, b: Matrix<f16, ColumnMajor>, d: Matrix<f32, RowMajor>,
        threadblock_shape: [32, 32, 32], warp_shape: [16, 32, 32], operator_shape: [16, 8, 16], stages: 2,
    }
    pub(crate) struct Flip: Convert { source: Matrix<u32, RowMajor>, destination: Matrix<u32, ColumnMajor> }
}

pub(crate) mod edited {
    tile_cuda::tile! {
        pub(crate) struct Increment: CustomKernel { threads: 32, arguments: {}, body: "" }
    }
}

pub(crate) fn increment_for(architectures: &[Architecture]) -> Vec<u8> {
    compile_image(architectures, |device| Increment::load(device).map(drop)).unwrap()
}

pub(crate) fn serving(device: &Device, image: &[u8]) -> Result<Device> {
    // SAFETY: each is from `compile_image`, or has damage for which it is refused before any of it runs.
    unsafe { device.with_image(image) }
}

fn run_every_kind(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    // So deep and unaligned that the factors are first copied.
    let (m, n, k) = (3, 2, 129);
    let rows: Vec<_> = (0..m * k).map(|index| f16::from((index / k + 1) as u8)).collect();
    let (a, b, mut d) = (stream.upload(&rows)?, stream.upload(&vec![f16::ONE; k * n])?, stream.zeros(m * n)?);
    let (product, arguments) =
        (Product::load(device)?, Product { a: a.matrix(m, k)?, b: b.matrix(k, n)?, d: d.matrix_mut(m, n)? });
    assert!(product.scratch_bytes(&arguments) > 0);
    product.launch(&stream, arguments)?;
    assert_eq!(stream.download(&d)?, [129.0, 129.0, 258.0, 258.0, 387.0, 387.0]);

    let (mut numbers, mut flipped) = (stream.upload(&[1, 2, 3, 4, 5, 6])?, stream.zeros(6)?);
    let arguments = Flip { source: numbers.matrix(2, 3)?, destination: flipped.matrix_mut(2, 3)? };
    Flip::load(device)?.launch(&stream, arguments)?;
    Incrementer::load(device).launch(&stream, flipped.as_slice(), numbers.as_mut_slice(), 0)?;
    assert_eq!(stream.download(&numbers)?, [2, 5, 3, 6, 4, 7]);
    Ok(())
}

#[test]
fn every_kind_runs_from_an_image_in_a_process_with_no_nvrtc() {
    let device = stream().device().clone();
    if let Some(path) = env::var_os("TEST_IMAGE") {
        run_every_kind(&serving(&device, &fs::read(path).unwrap()).unwrap()).unwrap();
        assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains("libnvrtc"));
        return;
    }
    let image = compile_image(&[device.architecture()], |device| {
        Product::load(device)?;
        Flip::load(device)?;
        Increment::load(device).map(drop)
    });
    let folder = tempdir().unwrap();
    let path = folder.path().join("image");
    fs::write(&path, image.unwrap()).unwrap();
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", "image::every_kind_runs_from_an_image_in_a_process_with_no_nvrtc"]);
    let output = child.env("TEST_IMAGE", path).env("TILE_NVRTC_DIR", folder.path()).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}

#[test]
fn a_kernel_that_is_not_the_one_compiled_is_refused() {
    let device = stream().device().clone();
    let device = serving(&device, &increment_for(&[device.architecture()])).unwrap();
    let stale = "the image's Increment does not match this spec: it was compiled from other source; rebuild it";
    assert_fails(edited::Increment::load(&device), ErrorKind::Image, stale);
    assert_fails(
        Flip::load(device.stream().unwrap().device()),
        ErrorKind::Image,
        "has no Flip, only Increment; rebuild",
    );
}

#[test]
fn an_image_serves_only_the_architectures_that_were_named() {
    let image = increment_for(&[Architecture::Sm89, Architecture::Sm80]);
    assert!(image == increment_for(&[Architecture::Sm80, Architecture::Sm89, Architecture::Sm80]));
    let on = |architecture| serving(&Device::emulator(architecture).unwrap(), &image);
    assert_eq!([Architecture::Sm80, Architecture::Sm89].map(|each| on(each).is_ok()), [true; 2]);
    assert_fails(on(Architecture::Sm86), ErrorKind::Image, "has code for sm_80, sm_89, but this device is sm_86");
}

#[test]
fn a_damaged_image_is_refused_for_what_is_wrong_with_it() {
    let (image, device) = (increment_for(&[Architecture::Sm80]), Device::emulator(Architecture::Sm80).unwrap());
    let signature = b"tile-cuda image\n".len();
    for at in (0..128).chain((128..image.len()).step_by(97)).chain([image.len() - 1]) {
        assert_fails(serving(&device, &image[..at]), ErrorKind::Image, "the image is truncated");
        let mut flipped = image.clone();
        flipped[at] ^= 1 << (at % 8);
        let words = if at < signature { "are no image" } else { "the image is corrupt" };
        assert_fails(serving(&device, &flipped), ErrorKind::Image, words);
    }
    assert_fails(serving(&device, &[&image[..], &[0]].concat()), ErrorKind::Image, "the image is corrupt");
}

#[test]
fn an_empty_image_and_work_on_its_device_are_refused() {
    assert_refused(compile_image(&[], |device| Increment::load(device).map(drop)), "no architecture is named");
    assert_refused(compile_image(&[Architecture::Sm80], |_| Ok(())), "no kernel was loaded");
    let allocating = compile_image(&[Architecture::Sm80], |device| device.stream()?.zeros::<u8>(1).map(drop));
    assert_fails(allocating, ErrorKind::Unsupported, "has no memory");
}
