//! GPU architectures, each a set of capabilities.

use core::fmt;

/// A GPU architecture that kernels are planned for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Architecture {
    /// A100 and A30.
    Sm80,
    /// RTX 30 series, A10 and A40.
    Sm86,
    /// RTX 40 series, L4 and L40.
    Sm89,
    /// H100 and H200, with `wgmma`.
    Sm90a,
    /// RTX 50 series.
    Sm120,
}

/// What an architecture offers to one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// The most shared memory that a block can ask for.
    pub shared_bytes: usize,
    /// Whether it has `wgmma`, and with it the TMA, clusters and register reallocation.
    pub wgmma: bool,
    /// Whether `mma.sync` takes 8-bit floats.
    pub fp8: bool,
    /// Whether `mma.sync` has the f64 shapes of 16 rows.
    pub wide_f64: bool,
    /// Whether its tensor cores multiply 4-bit integers. Elsewhere `mma.sync` emulates that, slowly.
    pub int4: bool,
}

impl Capabilities {
    /// The most threads in a block.
    pub const THREADS: usize = 1024;
    /// The registers of a multiprocessor.
    pub const REGISTERS: usize = 65536;
    /// The most registers of one thread.
    pub const THREAD_REGISTERS: usize = 255;
}

impl Architecture {
    /// Every architecture.
    pub const ALL: &[Self] = &[Self::Sm80, Self::Sm86, Self::Sm89, Self::Sm90a, Self::Sm120];

    /// The name that specs and NVRTC use, such as `sm_90a`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Sm80 => "sm_80",
            Self::Sm86 => "sm_86",
            Self::Sm89 => "sm_89",
            Self::Sm90a => "sm_90a",
            Self::Sm120 => "sm_120",
        }
    }

    /// The architecture of that [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|architecture| architecture.name() == name)
    }

    #[doc(hidden)]
    pub const fn capabilities(self) -> Capabilities {
        let (shared_kib, wgmma, fp8, wide_f64, int4) = match self {
            Self::Sm80 => (163, false, false, false, true),
            Self::Sm86 => (99, false, false, false, true),
            Self::Sm89 => (99, false, true, false, true),
            Self::Sm90a => (227, true, true, true, false),
            Self::Sm120 => (99, false, true, true, false),
        };
        Capabilities { shared_bytes: shared_kib * 1024, wgmma, fp8, wide_f64, int4 }
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
