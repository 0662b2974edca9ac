//! The memory of a buffer, and the order of its uses on different streams.
//!
//! cudarc records an event after every use, which costs the host about as much as the launch and cannot be captured.
//! An allocation instead remembers which streams have used it, so that work on one stream needs no event at all.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread::{self, ThreadId};

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr};

use super::stream::{is_capturing, refuse_capture};
use super::{OrFailed, Stream};
use crate::{Error, ErrorKind, Result};

/// `CU_STREAM_PER_THREAD`: one handle that means another stream on each thread.
const PER_THREAD_STREAM: usize = 2;

pub(crate) struct Allocation {
    /// Freed in order on the stream that allocated it. `None` only while it is dropped.
    bytes: Option<CudaSlice<u8>>,
    address: u64,
    users: Mutex<Users>,
}

struct Users {
    writer: User,
    /// Those that have read since, each after waiting for the writer.
    readers: Vec<User>,
}

struct User {
    stream: Arc<CudaStream>,
    /// Set for the per-thread stream.
    thread: Option<ThreadId>,
    handle: Weak<()>,
}

impl Allocation {
    pub(crate) fn zeros(stream: &Stream, bytes: usize) -> Result<Self> {
        let cuda = stream.cuda();
        refuse_capture(cuda, "an allocation")?;
        // compute-sanitizer counts a `cp.async` as a read of 16 bytes, however few of them it is told to read.
        let room = bytes.next_multiple_of(16);
        let bytes = cuda.alloc_zeros(room).or_failed(format_args!("allocate {bytes} bytes"))?;
        let address = bytes.device_ptr(cuda).0;
        let users = Users { writer: User::new(cuda, stream.handle()), readers: Vec::new() };
        Ok(Self { bytes: Some(bytes), address, users: Mutex::new(users) })
    }

    pub(crate) fn address(&self) -> u64 {
        self.address
    }

    /// Makes `stream` wait for the uses that conflict with the one about to be queued on it.
    pub(super) fn prepare(&self, stream: &Stream, writes: bool) -> Result<()> {
        let user = User::new(stream.cuda(), stream.handle());
        let mut users = self.users.lock().unwrap_or_else(PoisonError::into_inner);
        if writes { users.add_writer(user) } else { users.add_reader(user) }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let Some(bytes) = self.bytes.take() else { return };
        let stream = bytes.stream();
        let users = self.users.get_mut().unwrap_or_else(PoisonError::into_inner);
        stream.context().record_err(stream.context().bind_to_thread());
        if refuse_capture(stream, "a free").and_then(|()| users.add_writer(User::new(stream, Weak::new()))).is_err() {
            // Its last use cannot be waited for, so freeing it could hand live memory to someone else.
            std::mem::forget(bytes);
        }
    }
}

impl Users {
    fn add_writer(&mut self, user: User) -> Result<()> {
        if self.readers.is_empty() {
            user.wait_for(&self.writer)?;
        }
        for reader in &self.readers {
            user.wait_for(reader)?;
        }
        self.readers.clear();
        self.writer = user;
        Ok(())
    }

    fn add_reader(&mut self, user: User) -> Result<()> {
        if self.readers.iter().any(|reader| reader.handle.ptr_eq(&user.handle) && reader.shares_queue(&user)) {
            return Ok(());
        }
        if !self.readers.iter().any(|reader| reader.shares_queue(&user)) {
            user.wait_for(&self.writer)?;
        }
        // The new reader stands in for those whose stream was dropped, or weights would collect streams for ever.
        self.readers.retain(|reader| reader.handle.strong_count() > 0 || user.wait_for(reader).is_err());
        self.readers.push(user);
        Ok(())
    }
}

impl User {
    fn new(stream: &Arc<CudaStream>, handle: Weak<()>) -> Self {
        let thread = (stream.cu_stream() as usize == PER_THREAD_STREAM).then(|| thread::current().id());
        Self { stream: Arc::clone(stream), thread, handle }
    }

    fn shares_queue(&self, other: &Self) -> bool {
        self.stream.cu_stream() == other.stream.cu_stream() && self.thread == other.thread
    }

    /// Makes this user's later work wait for all that `earlier` has queued.
    fn wait_for(&self, earlier: &Self) -> Result<()> {
        if self.shares_queue(earlier) {
            return Ok(());
        }
        let earlier = match earlier.thread {
            // Another thread's stream has no handle here, but the default stream waits for them all.
            Some(thread) if thread != thread::current().id() => earlier.stream.context().default_stream(),
            _ => Arc::clone(&earlier.stream),
        };
        if is_capturing(&self.stream)? != is_capturing(&earlier)? {
            return Err(Error::new(
                ErrorKind::Capture,
                "the buffer was last used on another stream, and no wait can cross the edge of a graph capture; \
                 launch once on this stream before the capture begins",
            ));
        }
        self.stream.join(&earlier).or_failed("wait for another stream")
    }
}
