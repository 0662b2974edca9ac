//! What the model chose for earlier problems. Comparing every choice takes longer than the rest of a launch.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use super::choice::Tuned;
use super::configuration::Configuration;
use super::problem::Problem;
use crate::ElementType;

/// It starts afresh when it has so many.
const MAX_ENTRIES: usize = 4096;

/// All that a choice depends on, so that a launch's bits do not depend on the launches before it.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Key {
    sizes: [usize; 4],
    output: [usize; 2],
    element: ElementType,
    straddles_lines: bool,
    /// A bit for each candidate that can load the operands.
    loaders: u64,
    may_slice: bool,
}

impl Key {
    pub(super) fn new(configurations: &[Configuration], problem: &Problem, may_slice: bool) -> Self {
        let candidates = configurations.iter().filter(|each| each.splits == 1);
        Self {
            sizes: problem.sizes(),
            output: problem.d.extent(),
            element: problem.element,
            straddles_lines: problem.straddles_lines(),
            loaders: candidates.fold(0, |bits, each| bits << 1 | u64::from(problem.can_be_loaded_by(&each.candidate))),
            may_slice,
        }
    }
}

#[derive(Default)]
pub(super) struct Memo(Mutex<HashMap<Key, Option<Tuned>>>);

impl Memo {
    pub(super) fn get_or_find(&self, key: Key, find: impl FnOnce() -> Option<Tuned>) -> Option<Tuned> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if entries.len() == MAX_ENTRIES {
            entries.clear();
        }
        *entries.entry(key).or_insert_with(find)
    }
}

/// A copy starts empty, since its selector may be edited.
impl Clone for Memo {
    fn clone(&self) -> Self {
        Self::default()
    }
}
