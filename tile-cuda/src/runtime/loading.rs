//! Loading several kernels side by side.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::thread::{self, ScopedJoinHandle};
use std::{iter, panic};

use crate::{Device, Result};

impl Device {
    /// Calls each `load` of a tuple on a thread of its own, and gives the tuple of their kernels, or the first error.
    ///
    /// With a cold cache and enough processors, this takes about as long as the slowest kernel. The tuple has up to 16
    /// functions or closures, each of which takes a `&Device` and may itself load several kernels.
    ///
    /// ```no_run
    /// # use tile_cuda::prelude::*;
    /// # tile! { struct Flip: Convert { source: Matrix<u32, RowMajor>, destination: Matrix<u32, ColumnMajor> } }
    /// # tile! { struct Flop: Convert { source: Matrix<u32, ColumnMajor>, destination: Matrix<u32, RowMajor> } }
    /// let (flip, flop) = Device::from_env()?.load_all((Flip::load, Flop::load))?;
    /// # Ok::<(), tile_cuda::Error>(())
    /// ```
    pub fn load_all<L: LoadFunctions>(&self, loads: L) -> Result<L::Kernels> {
        loads.run(self)
    }
}

/// A tuple of functions that each load a kernel. It has no public path, so nothing else can implement it.
pub trait LoadFunctions {
    /// The tuple of what they give.
    type Kernels;

    fn run(self, device: &Device) -> Result<Self::Kernels>;
}

macro_rules! tuples {
    () => {};
    ($first_load:ident $first_kernel:ident $($load:ident $kernel:ident)*) => {
        impl<$first_load, $first_kernel, $($load, $kernel),*> LoadFunctions for ($first_load, $($load),*)
        where
            $first_load: FnOnce(&Device) -> Result<$first_kernel>,
            $($load: FnOnce(&Device) -> Result<$kernel> + Send, $kernel: Send,)*
        {
            type Kernels = ($first_kernel, $($kernel),*);

            #[allow(non_snake_case, reason = "each value is named after its type")]
            fn run(self, device: &Device) -> Result<Self::Kernels> {
                let ($first_load, $($load),*) = self;
                thread::scope(|_scope| {
                    $(let $load = _scope.spawn(|| $load(device));)*
                    Ok(($first_load(device)?, $(joined($load)?),*))
                })
            }
        }
        tuples!($($load $kernel)*);
    };
}

tuples!(L0 K0 L1 K1 L2 K2 L3 K3 L4 K4 L5 K5 L6 K6 L7 K7 L8 K8 L9 K9 L10 K10 L11 K11 L12 K12 L13 K13 L14 K14 L15 K15);

/// Calls `load` for the items in their order, on a thread for each processor. Gives the results in that order, or the
/// first error.
pub(crate) fn load_each<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    load: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let items = Vec::from_iter(items);
    let workers = thread::available_parallelism().map_or(1, usize::from).min(items.len());
    let queue = Mutex::new(items.into_iter().enumerate());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || Vec::from_iter(iter::from_fn(next).map(|(number, item)| (number, load(item))));
    thread::scope(|scope| {
        let threads: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
        BTreeMap::from_iter(threads.into_iter().flat_map(joined)).into_values().collect()
    })
}

/// What the thread gave. Its panic goes on in this one.
pub(crate) fn joined<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
}
