//! Loads and launches a copy between two orders: the kind `Convert`.

use bytemuck::{Pod, Zeroable};
use tile_core::__private::Order;

use crate::explanation::{Entries, Entry};
use crate::function::{Function, Launch, Source};
use crate::memory::{Operand, RawMatrix};
use crate::{Device, Element, Error, Matrix, MatrixLayout, MatrixMut, Result, Stream};

/// The most blocks along x, and along y or z.
const MAX_TILES: u128 = i32::MAX as u128;
const MAX_SIDE: u64 = 65535;

/// What the macro says of a copy that it generated.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct CopyKernel {
    pub entry: &'static str,
    pub tile: [usize; 2],
    pub threads: usize,
    pub shared_bytes: usize,
}

/// A copy on one device.
pub struct LoadedCopy {
    kernel: CopyKernel,
    function: Function,
    overlaps: bool,
}

/// The twin of `tile::detail::CopyParameters`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct CopyParameters {
    source: RawMatrix,
    destination: RawMatrix,
    source_view: [u64; 2],
    tiles_along: u64,
}

impl LoadedCopy {
    /// Compiles `kernel`, which is in `text`, or takes it from the cache.
    pub fn new(device: &Device, name: &str, text: &str, kernel: CopyKernel) -> Result<Self> {
        let function = device.load(&Source { name, text, entry: kernel.entry, shared_bytes: kernel.shared_bytes })?;
        Ok(Self { kernel, function, overlaps: device.architecture().capabilities().wgmma })
    }

    /// Copies each element to the same row and column. The types are those of the spec.
    pub fn launch<T: Element, From: MatrixLayout, To: MatrixLayout>(
        &self,
        stream: &Stream,
        source: Matrix<'_, T, From>,
        mut destination: MatrixMut<'_, T, To>,
    ) -> Result<()> {
        let matrices = [source.raw(), destination.raw()];
        expect_same_size(matrices).map_err(|error| error.about(self.function.name()))?;
        // SAFETY: the views bound their matrices, which are of one size, and of the kernel's element and orders.
        unsafe {
            self.enqueue(stream, matrices, To::ORDER, &[source.operand("source"), destination.operand("destination")])
        }
    }

    /// # Safety
    ///
    /// The source and the destination must be of one size and of the kernel's element and orders, and lie within the
    /// two operands. `order` is the destination's.
    pub(crate) unsafe fn enqueue(
        &self,
        stream: &Stream,
        [source, destination]: [RawMatrix; 2],
        order: Order,
        operands: &[Operand<'_>; 2],
    ) -> Result<()> {
        let view = operands[0].range();
        let source_view = [view.start, view.end];
        let parameters = |tiles_along| CopyParameters { source, destination, source_view, tiles_along };
        // SAFETY: the kernel reads only within `source_view`, and the macro proved that it writes only the elements of
        // the destination, for which the caller vouches.
        unsafe { self.enqueue_tiles(stream, (operands[1].name, destination, order), parameters, operands) }
    }

    /// Launches a block for each tile of a named matrix. `parameters` is told how many lie along a line of `order`.
    ///
    /// # Safety
    ///
    /// As for [`Stream::enqueue`].
    pub(crate) unsafe fn enqueue_tiles<P: Pod>(
        &self,
        stream: &Stream,
        (operand, matrix, order): (&str, RawMatrix, Order),
        parameters: impl FnOnce(u64) -> P,
        operands: &[Operand<'_>],
    ) -> Result<()> {
        let extent = [matrix.rows, matrix.columns];
        let [along, across] = order.orient([0, 1].map(|axis| (extent[axis] as usize).div_ceil(self.kernel.tile[axis])));
        let blocks = grid(along as u128 * across as u128, matrix.batches as u64).ok_or_else(|| {
            let (name, size) = (self.function.name(), size(matrix));
            Error::argument(format!("{name}: `{operand}` is {size}, which is more tiles than a grid holds"))
        })?;
        let parameters = parameters(along as u64);
        let (threads, parameters) = (self.kernel.threads as u32, bytemuck::bytes_of(&parameters));
        let launch = Launch { blocks, threads, cluster: 1, overlap_previous: self.overlaps, parameters, operands };
        // SAFETY: the caller vouches for the parameters.
        unsafe { stream.enqueue(&self.function, &launch) }
    }
}

impl Entries for LoadedCopy {
    fn entry(&self, name: &str) -> Option<Entry<'_>> {
        (self.kernel.entry == name).then_some(Entry(&self.function))
    }
}

fn expect_same_size([source, destination]: [RawMatrix; 2]) -> Result<()> {
    let batches_agree = source.batches == destination.batches || source.batches == 1;
    if [source.rows, source.columns] == [destination.rows, destination.columns] && batches_agree {
        return Ok(());
    }
    Err(Error::argument(format!("`destination` is {}, but `source` is {}", size(destination), size(source))))
}

fn size(RawMatrix { rows, columns, batches, .. }: RawMatrix) -> String {
    match batches {
        1 => format!("{rows}x{columns}"),
        _ => format!("{rows}x{columns} in {batches} batches"),
    }
}

/// A batch's tiles lie along x, and the batches along y and z with few blocks to spare.
fn grid(tiles: u128, batches: u64) -> Option<[u32; 3]> {
    if tiles == 0 || batches == 0 {
        return Some([0; 3]);
    }
    let layers = batches.div_ceil(MAX_SIDE);
    (tiles <= MAX_TILES && layers <= MAX_SIDE).then(|| [tiles as u32, batches.div_ceil(layers) as u32, layers as u32])
}
