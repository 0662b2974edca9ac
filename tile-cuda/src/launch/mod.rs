//! Descriptions of a kernel and of one launch, which every back end reads.

pub(crate) mod borrowed;
mod device_id;
mod operand;
mod storage;
pub(crate) mod tensor_map;
mod transfer;

pub(crate) use device_id::DeviceId;
pub use operand::Operand;
pub(crate) use operand::{Owner, Region, WORD_BYTES, per_storage, storage_bytes, storage_len, with_locks};
pub(crate) use storage::Storage;
pub(crate) use transfer::Transfer;

/// The most blocks along x, y and z.
pub(crate) const MAX_GRID: [usize; 3] = [i32::MAX as usize, u16::MAX as usize, u16::MAX as usize];

/// The CUDA text of a kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Source<'a> {
    /// What messages call it.
    pub(crate) name: &'a str,
    pub(crate) text: &'a str,
    /// The name given to `TILE_KERNEL`.
    pub(crate) entry: &'a str,
    /// The dynamic shared memory of a block.
    pub(crate) shared_bytes: usize,
}

/// What the compiler made of a kernel, for each thread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Usage {
    pub(crate) registers: usize,
    pub(crate) local_bytes: usize,
}

/// One run of a kernel.
pub(crate) struct Launch<'a> {
    /// The grid, in blocks. If it is empty, nothing runs.
    pub(crate) blocks: [u32; 3],
    pub(crate) threads: u32,
    /// The blocks in a cluster, along x.
    pub(crate) cluster: u32,
    /// Whether it may start before the stream's previous kernel ends, for which it must then wait itself.
    pub(crate) dependent_launch: bool,
    /// Whether no multiprocessor should hold more than its share of the blocks. Those that start early go wherever the
    /// previous kernel first leaves room, so small ones can otherwise crowd onto a few.
    pub(crate) spreads_blocks: bool,
    /// The bytes of the kernel's one parameter.
    pub(crate) parameters: &'a [u8],
    /// All the memory that the kernel touches.
    pub(crate) operands: &'a [Operand<'a>],
}
