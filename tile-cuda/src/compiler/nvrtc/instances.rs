//! Several instances of one NVRTC in a process.
//!
//! NVRTC parses under a global lock, so on many cores most of a cold load would be spent waiting for it. The loader
//! takes a copy of its file for another library, with a lock of its own.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

use tempfile::TempDir;

use super::library::Library;

/// Each copy holds about 100 MiB until the process ends. Windows cannot delete a file that is loaded, so it has none.
const COPIES: usize = if cfg!(windows) { 0 } else { 3 };
/// Parsing is a tenth of a compilation, so this many seldom wait for each other.
const SHARING: usize = 4;

#[derive(Default)]
pub(super) struct Instances {
    /// The compilations that the original is running, and each copy.
    users: Mutex<[usize; 1 + COPIES]>,
    copies: [OnceLock<Option<Library>>; COPIES],
}

impl Instances {
    /// Calls `compile` with the `original`, which is open from `path`, or with a copy if that is crowded.
    pub(super) fn lend<T>(&self, original: &Library, path: &Path, compile: impl FnOnce(&Library) -> T) -> T {
        let users = || self.users.lock().unwrap_or_else(PoisonError::into_inner);
        let number = {
            let mut users = users();
            let number = (0..users.len()).min_by_key(|&number| users[number].max(SHARING - 1)).unwrap_or(0);
            users[number] += 1;
            number
        };
        // A copy only saves time, so the original stands in for one that cannot be made.
        let failed = |error| log::debug!("compiling may take longer, since NVRTC cannot be copied: {error}");
        let open = || open_copy(original, path).map_err(failed).ok();
        let copy = number.checked_sub(1).and_then(|copy| self.copies[copy].get_or_init(open).as_ref());
        let outcome = compile(copy.unwrap_or(original));
        users()[number] -= 1;
        outcome
    }
}

/// The copy has a folder to itself, since NVRTC's other libraries are looked for beside it.
fn open_copy(original: &Library, path: &Path) -> Result<Library, Box<dyn Error>> {
    if !original.has_builtins {
        return Err("a copy would not find the built-in headers".into());
    }
    let folder = TempDir::with_prefix("tile-nvrtc-")?;
    let file = folder.path().join("copy");
    fs::copy(path, &file)?;
    let mut copy = Library::open(&file)?;
    if copy.version != original.version {
        return Err(format!("{} has been replaced", path.display()).into());
    }
    copy.description.clone_from(&original.description);
    Ok(copy)
}

#[cfg(all(test, unix))]
mod tests {
    use std::ptr;

    use super::*;
    use crate::Architecture;
    use crate::compiler::nvrtc::{Target, nvrtc_path};

    /// What `last` makes of the instance that it is lent while so many `others` are compiling.
    fn beside<T>(others: usize, (original, path): (&Library, &Path), last: impl FnOnce(&Library) -> T) -> T {
        fn nest<T>(instances: &Instances, others: usize, of: (&Library, &Path), last: impl FnOnce(&Library) -> T) -> T {
            instances.lend(
                of.0,
                of.1,
                |lent| if others == 0 { last(lent) } else { nest(instances, others - 1, of, last) },
            )
        }
        nest(&Instances::default(), others, (original, path), last)
    }

    #[test]
    fn a_crowded_library_is_copied_and_the_copy_compiles_and_fails_alike() {
        let path = nvrtc_path().unwrap();
        let original = Library::open(&path).unwrap();
        let outcomes = |library: &Library| {
            let compile = |text| library.compile("Trial", text, &Target::of(Architecture::Sm80).options());
            let cubin = compile("extern \"C\" __global__ void set(int* to) { *to = 7; }").unwrap().cubin;
            (cubin, compile("mistake").unwrap_err().to_string())
        };
        assert!(beside(SHARING - 1, (&original, &path), |lent| ptr::eq(lent, &original)));
        beside(SHARING, (&original, &path), |lent| {
            assert!(!ptr::eq(lent, &original));
            assert_eq!(outcomes(lent), outcomes(&original));
        });
    }

    #[test]
    fn the_original_stands_in_for_a_copy_that_cannot_be_made() {
        let original = Library::open(&nvrtc_path().unwrap()).unwrap();
        assert!(beside(SHARING, (&original, Path::new("")), |lent| ptr::eq(lent, &original)));
    }
}
