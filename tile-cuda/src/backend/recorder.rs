//! A device that runs nothing and has no memory, but notes what it is asked to load and to launch.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tile_core::__private::Capabilities;

use crate::launch::tensor_map::{TensorMap, TensorMapSpec};
use crate::launch::{DeviceId, Launch, Owner, Region, Source};
use crate::{Architecture, Element, Error, ErrorKind, Result};

/// The most blocks in a cluster on every GPU that has clusters.
const PORTABLE_CLUSTER_BLOCKS: u32 = 8;

/// Made-up addresses start here, so that they can be told from the other words of a kernel's parameter. No size or
/// stride is as large, and as a float it is a signalling NaN.
const MARK: u64 = 0x7ff5 << 48;
const OFFSET_BITS: u32 = 40;
/// The areas that can have addresses. The first holds the numbers of tensor maps, and the second is scratch memory.
const AREAS: usize = 1 << (48 - OFFSET_BITS);
const FIRST_POINTER: usize = 2;

/// What every area is taken to be aligned to, as `cudaMalloc`'s memory is.
pub(crate) const AREA_ALIGNMENT: usize = 256;

#[derive(Clone)]
pub(crate) struct Recorder {
    number: usize,
    architecture: Architecture,
    multiprocessors: usize,
    notes: Arc<Mutex<Notes>>,
}

#[derive(Default)]
struct Notes {
    sources: Vec<RecordedSource>,
    /// Present while launches are wanted.
    run: Option<Run>,
}

/// An owned [`Source`].
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RecordedSource {
    pub(crate) name: String,
    pub(crate) entry: String,
    pub(crate) text: String,
    pub(crate) shared_bytes: usize,
}

impl RecordedSource {
    pub(crate) fn borrow(&self) -> Source<'_> {
        Source { name: &self.name, text: &self.text, entry: &self.entry, shared_bytes: self.shared_bytes }
    }

    /// As a `.cu` file has it. A kernel that prepares operands is named after its spec there, since its own name is
    /// unique only within that spec.
    pub(crate) fn exported(&self) -> Self {
        if !self.entry.starts_with("tile_") {
            return self.clone();
        }
        let spec = self.name.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        let entry = format!("{}_for_{spec}", self.entry);
        Self { name: self.name.clone(), text: self.text.replace(&self.entry, &entry), entry, ..*self }
    }
}

/// What a recorder gives for a source.
pub(crate) struct RecordedFunction {
    recorder: Recorder,
    source: RecordedSource,
}

/// Some launches, in order.
#[derive(Default)]
pub(crate) struct Run {
    pub(crate) launches: Vec<RecordedLaunch>,
    pub(crate) tensor_maps: Vec<TensorMapSpec>,
    pub(crate) scratch_bytes: usize,
    scratch_in_use: usize,
}

/// An owned [`Launch`], and its kernel.
pub(crate) struct RecordedLaunch {
    pub(crate) entry: String,
    pub(crate) blocks: [u32; 3],
    pub(crate) threads: u32,
    pub(crate) shared_bytes: usize,
    pub(crate) cluster: u32,
    pub(crate) dependent_launch: bool,
    pub(crate) parameters: Vec<u64>,
}

/// What a word of a recorded parameter stands for. Offsets count bytes.
pub(crate) enum Word {
    Plain(u64),
    /// The first word of the run's tensor map of that number.
    TensorMap(usize),
    Scratch {
        offset: u64,
    },
    Pointer {
        number: usize,
        offset: u64,
    },
}

impl Word {
    pub(crate) fn of(bits: u64) -> Self {
        let (area, offset) = ((bits.wrapping_sub(MARK) >> OFFSET_BITS) as usize, bits % (1 << OFFSET_BITS));
        match area {
            0 => Self::TensorMap(offset as usize),
            1 => Self::Scratch { offset },
            FIRST_POINTER..AREAS => Self::Pointer { number: area - FIRST_POINTER, offset },
            _ => Self::Plain(bits),
        }
    }
}

fn address(area: usize, offset: usize) -> u64 {
    MARK + ((area as u64) << OFFSET_BITS) + offset as u64
}

impl Recorder {
    pub(crate) fn new(architecture: Architecture, multiprocessors: usize) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        Self { number: COUNT.fetch_add(1, Ordering::Relaxed), architecture, multiprocessors, notes: Arc::default() }
    }

    pub(crate) fn id(&self) -> DeviceId {
        DeviceId::Recorder(self.number)
    }

    pub(crate) fn architecture(&self) -> Architecture {
        self.architecture
    }

    pub(crate) fn multiprocessors(&self) -> usize {
        self.multiprocessors
    }

    /// The answer to whatever needs real memory.
    pub(crate) fn has_no_memory() -> Error {
        let message = "the device of `compile_image` or of a `CudaFile` only notes kernels, and has no memory; a \
                       `HostFunction` gets its own from `input` and `output`";
        Error::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn load(&self, source: &Source<'_>) -> RecordedFunction {
        let [name, entry, text] = [source.name, source.entry, source.text].map(str::to_owned);
        let source = RecordedSource { name, entry, text, shared_bytes: source.shared_bytes };
        self.notes().sources.push(source.clone());
        RecordedFunction { recorder: self.clone(), source }
    }

    /// Each kernel that was loaded, once, in an order that does not depend on the threads that loaded them.
    pub(crate) fn sources(&self) -> Vec<RecordedSource> {
        let mut sources = self.notes().sources.clone();
        sources.sort();
        sources.dedup();
        sources
    }

    /// The launches that `work` makes.
    pub(crate) fn record(&self, work: impl FnOnce() -> Result<()>) -> Result<Run> {
        self.notes().run = Some(Run::default());
        let outcome = work();
        let run = self.notes().run.take();
        outcome.map(|()| run.unwrap_or_default())
    }

    /// Stands for `len` elements at the pointer of that number.
    pub(crate) fn pointer<T: Element>(&self, number: usize, len: usize) -> Result<Region<'static>> {
        if FIRST_POINTER + number >= AREAS {
            return Err(Error::argument(format!("a function has at most {} pointers", AREAS - FIRST_POINTER)));
        }
        self.memory::<T>(FIRST_POINTER + number, 0, len)
    }

    pub(crate) fn lend_scratch(&self, bytes: usize, work: impl FnOnce(Region<'_>) -> Result<()>) -> Result<()> {
        let start = self.with_run(|run| run.scratch_in_use)?;
        let memory = self.memory::<u8>(1, start, bytes)?;
        self.with_run(|run| {
            run.scratch_in_use = (start + bytes).next_multiple_of(AREA_ALIGNMENT);
            run.scratch_bytes = run.scratch_bytes.max(start + bytes);
        })?;
        let outcome = work(memory);
        self.with_run(|run| run.scratch_in_use = start).and(outcome)
    }

    pub(crate) fn encode_tensor_map(&self, spec: &TensorMapSpec) -> Result<TensorMap> {
        self.with_run(|run| {
            let mut words = [0; 16];
            words[0] = address(0, run.tensor_maps.len());
            run.tensor_maps.push(*spec);
            TensorMap(words)
        })
    }

    fn memory<T: Element>(&self, area: usize, offset: usize, len: usize) -> Result<Region<'static>> {
        if offset as u128 + len as u128 * T::TYPE.bits() as u128 / 8 >= 1 << OFFSET_BITS {
            return Err(Error::argument(format!("{len} elements of {} are 2^{OFFSET_BITS} bytes or more", T::TYPE)));
        }
        Ok(Region { device: self.id(), address: address(area, offset), owner: Owner::Untracked })
    }

    fn with_run<T>(&self, work: impl FnOnce(&mut Run) -> T) -> Result<T> {
        let outside = || Error::new(ErrorKind::Unsupported, "this device takes launches only in `CudaFile::function`");
        self.notes().run.as_mut().map(work).ok_or_else(outside)
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl RecordedFunction {
    pub(crate) fn name(&self) -> &str {
        &self.source.name
    }

    pub(crate) fn device(&self) -> DeviceId {
        self.recorder.id()
    }

    /// A guess, since the file's user compiles it. No block waits for another cluster, so a wrong count can only cost
    /// time.
    pub(crate) fn resident_clusters(&self, threads: u32, cluster: u32) -> usize {
        const USUAL_REGISTERS: usize = 128;
        let by_registers = Capabilities::REGISTERS / (threads.max(1) as usize * USUAL_REGISTERS);
        let by_memory = self.recorder.architecture.capabilities().shared_bytes / self.source.shared_bytes.max(1);
        let blocks = self.recorder.multiprocessors * by_registers.min(by_memory).max(1);
        if cluster > PORTABLE_CLUSTER_BLOCKS { 0 } else { (blocks / cluster as usize).max(1) }
    }

    pub(crate) fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let Launch { blocks, threads, cluster, dependent_launch, parameters, .. } = *launch;
        let (entry, shared_bytes) = (self.source.exported().entry, self.source.shared_bytes);
        let dependent_launch = dependent_launch && self.recorder.architecture.capabilities().dependent_launch;
        let parameters = bytemuck::pod_collect_to_vec(parameters);
        let launch = RecordedLaunch { entry, blocks, threads, shared_bytes, cluster, dependent_launch, parameters };
        self.recorder.with_run(|run| run.launches.push(launch))
    }
}
