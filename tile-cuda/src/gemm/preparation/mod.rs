//! The kernels that copy a factor to scratch memory before a candidate multiplies it.

mod gather;
mod pack;
mod packed_copy;
mod realign;

pub(super) use self::gather::Gatherer;
use self::pack::Packer;
pub use self::packed_copy::{GemmFactor, PackKernel};
use self::realign::Realigner;
use super::Preparation;
use crate::copy::LoadedCopy;
use crate::{Device, Result};

/// A [`Preparation`] on a device.
pub(super) enum Preparer {
    None,
    Realign(Realigner),
    Gather(Gatherer),
    Pack(Packer),
}

impl Preparer {
    pub(super) fn load(device: &Device, name: &'static str, preparation: Preparation) -> Result<Self> {
        match preparation {
            Preparation::None => Ok(Self::None),
            Preparation::Realign(text, kernel) => Realigner::new(device, name, (text, kernel)).map(Self::Realign),
            Preparation::Gather(text, kernel) => Gatherer::new(device, name, (text, kernel)).map(Self::Gather),
            Preparation::Pack(scheme, kernels) => Packer::new(device, name, scheme, kernels).map(Self::Pack),
        }
    }

    pub(super) fn kernels(&self) -> Vec<&LoadedCopy> {
        match self {
            Self::None => Vec::new(),
            Self::Realign(realigner) => vec![&realigner.copy],
            Self::Gather(gatherer) => vec![&gatherer.copy],
            Self::Pack(packer) => packer.kernels.iter().flatten().map(|(copy, _)| &**copy).collect(),
        }
    }
}
