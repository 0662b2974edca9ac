//! A candidate kernel on a device, with one way to launch it.

use std::sync::Arc;

use super::GemmCandidate;
use crate::function::{Function, Source};
use crate::{Device, Error, ErrorKind, Result};

#[derive(Clone)]
pub(super) struct Route {
    pub(super) candidate: GemmCandidate,
    pub(super) function: Arc<Function>,
    /// Among how many blocks K is split.
    pub(super) splits: usize,
    /// How many of its clusters, or lone blocks, the device runs at once.
    pub(super) resident: usize,
    /// How many of those have multiprocessors of their own.
    pub(super) side_by_side: usize,
}

impl Route {
    /// Loads a candidate from `text`, and gives a route for each split of K that the device has room for.
    pub(super) fn all_of(device: &Device, name: &str, text: &str, candidate: &GemmCandidate) -> Result<Vec<Self>> {
        let source = Source { name, text, entry: candidate.entry, shared_bytes: candidate.shared_bytes };
        let function = Arc::new(device.load(&source)?);
        let mut routes = Vec::new();
        for splits in (0..=candidate.most_splits.ilog2()).map(|power| 1 << power) {
            let mut route =
                Self { candidate: *candidate, function: Arc::clone(&function), splits, resident: 0, side_by_side: 0 };
            let blocks = route.cluster_blocks();
            route.resident = function.resident_clusters(candidate.threads as u32, blocks as u32)?;
            if route.resident > 0 {
                route.side_by_side = (device.multiprocessors() / blocks).clamp(1, route.resident);
                routes.push(route);
            } else if splits == 1 {
                let message =
                    format!("{name}: this device has no room for a cluster of {blocks} blocks of {}", candidate.entry);
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        }
        Ok(routes)
    }

    pub(super) fn cluster_blocks(&self) -> usize {
        self.candidate.cluster[0] * self.candidate.cluster[1] * self.splits
    }
}
