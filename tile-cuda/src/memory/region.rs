//! Borrowed memory with its type erased, as backends see it.

use std::ops::Range;

use super::{WORD_BYTES, per_storage, storage_len};
use crate::device::DeviceId;
use crate::{Element, gpu};

/// A place in device memory.
#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    pub(crate) device: DeviceId,
    pub(crate) address: u64,
    pub(crate) owner: Owner<'a>,
}

/// Who orders the uses of some memory on different streams.
#[derive(Clone, Copy)]
pub(crate) enum Owner<'a> {
    /// Nobody needs to, or the caller does.
    Untracked,
    Buffer(&'a gpu::Allocation),
    Cudarc(gpu::Borrowed<'a>),
}

/// Memory that a launch or a copy touches.
pub struct Operand<'a> {
    /// What messages call it.
    pub(crate) name: &'a str,
    pub(crate) writable: bool,
    region: Region<'a>,
    /// From the first byte that may be touched to past the last.
    range: Range<u64>,
}

impl<'a> Operand<'a> {
    /// The `len` elements at `region`. A writable operand must be the only live one of its region.
    pub(super) fn new<T: Element>(name: &'a str, region: Region<'a>, len: usize, writable: bool) -> Self {
        let mut range = region.address..region.address + (storage_len::<T>(len) * size_of::<T::Storage>()) as u64;
        if writable && per_storage::<T>() > 1 && len > 0 {
            let word = WORD_BYTES as u64;
            range = range.start / word * word..range.end.next_multiple_of(word);
        }
        Self { name, writable, region, range }
    }

    pub(crate) fn device(&self) -> DeviceId {
        self.region.device
    }

    /// The address of its first element.
    pub(crate) fn address(&self) -> u64 {
        self.region.address
    }

    /// The addresses that may be touched: whole words, where elements smaller than a byte are written.
    pub(crate) fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    pub(crate) fn owner(&self) -> Owner<'a> {
        self.region.owner
    }
}
