//! Choosing a device, and keeping to it.

use tile_cuda::prelude::*;
use tile_cuda::{Error, ErrorKind, Slice, SliceMut};

use crate::{Incrementer, assert_fails, assert_refused, stream};

#[test]
fn a_device_is_chosen_by_name() {
    assert_eq!(Device::from_name("emulator").unwrap().architecture(), Architecture::Sm90a);
    assert_eq!(Device::from_name("emulator:sm_86").unwrap().architecture(), Architecture::Sm86);
    for name in ["", "cpu", "gpu:", "gpu:-1", "emulator:sm_75", "GPU"] {
        assert_refused(Device::from_name(name), "use gpu, gpu:N, emulator");
    }
}

#[test]
fn a_gpu_that_is_not_there_is_an_error_with_or_without_a_driver() {
    for ordinal in [4096, 1 << 32, usize::MAX] {
        assert_eq!(Device::gpu(ordinal).unwrap_err().kind(), ErrorKind::NoDevice);
    }
}

#[test]
fn what_is_on_another_device_is_refused_by_name() {
    let here = stream();
    let other = Architecture::ALL.iter().find(|&&other| other != here.device().architecture()).unwrap();
    let elsewhere = Device::emulator(*other).unwrap().stream().unwrap();
    let kernel = Incrementer::load(here.device());
    let (near, mut far) = (here.upload(&[1u32]).unwrap(), elsewhere.upload(&[2u32]).unwrap());

    assert_refused(kernel.launch(&here, near.as_slice(), far.as_mut_slice(), 0), "argument `target` of Increment");
    assert_refused(kernel.launch(&elsewhere, near.as_slice(), far.as_mut_slice(), 0), "the kernel Increment");
    assert_refused(here.download(&far), "but the stream is on");
    assert_refused(here.upload_into(&[3], &mut far), "but the stream is on");
    assert_eq!(elsewhere.download(&far).unwrap(), [2]);
}

#[test]
fn too_large_a_buffer_is_an_error_that_leaves_the_stream_usable() {
    let stream = stream();
    assert_fails(stream.zeros::<f64>(usize::MAX), ErrorKind::OutOfMemory, "more than a device holds");
    assert_fails(stream.zeros::<u8>(1 << 50), ErrorKind::OutOfMemory, "1125899906842624 bytes");
    assert_eq!(stream.download(&stream.zeros::<u8>(3).unwrap()).unwrap(), [0; 3]);
}

const _: () = {
    const fn crosses_threads<T: Send + Sync>() {}
    crosses_threads::<(Device, Stream, Buffer<f16>, Error, Incrementer)>();
    crosses_threads::<(Slice<f16>, SliceMut<f16>, Matrix<f16, RowMajor>, MatrixMut<f16, RowMajor>)>();
};
