//! Finds a loaded `Gemm`'s kernels by name, for its explanation.

use super::LoadedGemm;
use crate::explanation::{Entries, Entry};

impl Entries for LoadedGemm {
    fn entry(&self, name: &str) -> Option<Entry<'_>> {
        let packers = self.packer.iter().flat_map(|packer| packer.kernels.iter().flatten()).map(|(copy, _)| &**copy);
        let gatherers = self.gatherer.iter().map(|gatherer| &gatherer.copy);
        let mut copies = self.repacker.iter().map(|repacker| &repacker.copy).chain(packers).chain(gatherers);
        let route = self.routes.iter().find(|route| route.candidate.entry == name);
        route.map(|route| Entry(&route.function)).or_else(|| copies.find_map(|copy| copy.entry(name)))
    }
}
