//! ndarray's arrays, to matrices and back.

use tile_cuda::ndarray_0_17::ndarray::{Array, Array1, Array2, Array3, ArrayD, ArrayView3, ShapeBuilder, array, s};
use tile_cuda::ndarray_0_17::{DeviceArray, download};
use tile_cuda::prelude::*;
use tile_cuda::{ErrorKind, MatrixLayout, Result};

use crate::image::Flip;
use crate::{assert_fails, assert_refused, stream};

fn round_trip<L: MatrixLayout>(stream: &Stream, view: ArrayView3<'_, u32>) {
    let copy = DeviceArray::<u32, L>::upload(stream, &view).unwrap();
    let back: Array3<u32> = download(stream, copy.matrix().unwrap()).unwrap();
    assert_eq!(back, view, "with strides {:?} as {}", view.strides(), std::any::type_name::<L>());
}

#[test]
fn every_view_comes_back_from_every_layout() {
    let number = |(batch, row, column)| (100 * batch + 10 * row + column) as u32;
    let (stream, c_order) = (stream(), Array::from_shape_fn((3, 5, 7), number));
    let (fortran_order, line) = (Array::from_shape_fn((3, 5, 7).f(), number), array![1, 2, 3]);
    for view in [
        c_order.view(),
        fortran_order.view(),
        c_order.view().permuted_axes([0, 2, 1]),
        c_order.slice(s![1..2, 1.., ..;2]),
        c_order.slice(s![..;-1, ..;-2, ..;-1]),
        c_order.slice(s![..0, .., ..]),
        c_order.slice(s![.., ..0, ..]),
        c_order.slice(s![.., .., ..0]),
        line.broadcast((2, 4, 3)).unwrap(),
    ] {
        round_trip::<RowMajor>(&stream, view);
        round_trip::<ColumnMajor>(&stream, view);
        round_trip::<RowMajorInterleaved<2>>(&stream, view);
        round_trip::<ColumnMajorInterleaved<4>>(&stream, view);
    }
}

#[test]
fn a_kernel_sees_the_rows_and_columns_that_ndarray_does() -> Result<()> {
    let (stream, host) = (stream(), array![[1, 4], [2, 5], [3, 6]]);
    let (source, mut columns) = (DeviceArray::upload(&stream, &host.t())?, stream.zeros(6)?);
    let kernel = Flip::load(stream.device())?;
    kernel.launch(&stream, Flip { source: source.matrix()?, destination: columns.matrix_mut(2, 3)? })?;
    assert_eq!(stream.download(&columns)?, [1, 4, 2, 5, 3, 6]);

    let mut destination = DeviceArray::zeros(&stream, &[2, 3])?;
    kernel.launch(&stream, Flip { source: source.matrix()?, destination: destination.matrix_mut()? })?;
    assert_eq!(download(&stream, destination.matrix()?).map(|array: Array2<u32>| array)?, host.t());
    Ok(())
}

#[test]
fn a_matrix_with_gaps_or_repeated_lines_is_downloaded_without_them() -> Result<()> {
    let stream = stream();
    let buffer = stream.upload(&[0, 1, 2, 3, 4, 5, 6, 7, 8])?;
    let gaps: ArrayD<i32> = download(&stream, buffer.slice(1..)?.strided_matrix::<ColumnMajor>(2, 3, 3)?)?;
    assert_eq!(gaps, array![[1, 4, 7], [2, 5, 8]].into_dyn());
    let repeated: ArrayD<i32> = download(&stream, buffer.strided_matrices::<RowMajor>(2, 2, 2, 0, 5)?)?;
    assert_eq!(repeated, array![[[0, 1], [0, 1]], [[5, 6], [5, 6]]].into_dyn());
    Ok(())
}

#[test]
fn other_shapes_and_sizes_beyond_memory_are_refused() {
    type Rows = DeviceArray<u32, RowMajor>;
    let (stream, one) = (stream(), Array1::from_elem(1, 7));
    assert_refused(Rows::upload(&stream, &one), "the shape [1] is not [rows, columns] or");
    assert_refused(Rows::zeros(&stream, &[1; 4]), "the shape [1, 1, 1, 1] is not");
    assert_fails(Rows::zeros(&stream, &[usize::MAX; 3]), ErrorKind::OutOfMemory, "more than a device holds");
    let vast = one.broadcast((1 << 28, 1 << 28)).unwrap();
    assert_fails(Rows::upload(&stream, &vast), ErrorKind::OutOfMemory, "the host has no room");

    let batches = Rows::zeros(&stream, &[2, 3, 4]).unwrap();
    let flat: Result<Array2<u32>> = download(&stream, batches.matrix().unwrap());
    assert_refused(flat, "2 axes cannot hold a 3x4 matrix in 2 batches");
    let buffer = stream.zeros::<u32>(1).unwrap();
    let vast: Result<Array3<u32>> =
        download(&stream, buffer.strided_matrices::<RowMajor>(1 << 40, 1 << 40, 1, 0, 0).unwrap());
    assert_fails(vast, ErrorKind::OutOfMemory, "the host has no room");
}
