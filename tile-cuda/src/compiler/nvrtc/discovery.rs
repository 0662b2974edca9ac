//! Finding NVRTC: in the folder that the user names, a Python or conda environment, or a toolkit.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};
use std::{env, fs, iter};

use super::Compiled;
use super::candidate::without_unselected;
use super::instances::Instances;
use super::library::Library;
use super::platform::HOST;
use crate::compiler::cache;
use crate::{Error, ErrorKind, Result};

/// The first major version that knows sm_90a.
const OLDEST: u32 = 12;
/// The first version with every instruction that a spec can ask for.
const COMPLETE: (i32, i32) = (12, 4);
/// The newest major version that is installed by the advice in our messages.
const RECOMMENDED: u32 = 13;
/// The newest major version looked for when no driver sets a limit.
const NEWEST: u32 = 16;

/// An NVRTC on disk. Opening it is slow, so that waits until something must be compiled.
pub(super) struct Installation {
    pub(super) path: PathBuf,
    pub(super) fingerprint: String,
    pub(super) major: u32,
    library: OnceLock<Result<Library>>,
    instances: Instances,
}

impl Installation {
    fn library(&self) -> Result<&Library> {
        self.library.get_or_init(|| Library::open(&self.path)).as_ref().map_err(Error::clone)
    }

    pub(super) fn compile(&self, name: &str, text: &str, options: &[String]) -> Result<Compiled> {
        let (library, text) = (self.library()?, without_unselected(text));
        self.instances.lend(library, &self.path, |instance| instance.compile(name, &text, options)).map_err(|error| {
            // Only the assembler's errors can come from an instruction that it does not know.
            if library.version >= COMPLETE || !error.to_string().contains("ptxas") {
                return error;
            }
            let (found, (major, minor), advice) = (&library.description, COMPLETE, how_to_get(Some(self.major)));
            let cause = format!(
                "{found} is the only one found, and products of 8-bit floats, or of u8 by i8, need {major}.{minor} or \
                 later; {advice}\n{error}"
            );
            Error::new(error.kind(), cause)
        })
    }
}

/// The first NVRTC that compiles for `sm`, and whose cubins a driver for the major version `cuda` can load. One that
/// lacks some instructions is the last resort.
///
/// One that `has_served` for the same source is taken without being opened.
pub(super) fn choose(
    sm: u32,
    cuda: Option<u32>,
    has_served: impl Fn(&'static Installation) -> bool,
) -> Result<&'static Installation> {
    let named = variable("TILE_NVRTC_DIR");
    let usual = named.is_none().then(usual_folders).into_iter().flatten();
    let found = named.clone().into_iter().chain(usual).flat_map(|folder| search(folder, cuda.unwrap_or(NEWEST)));
    let (mut last_resort, mut refusals) = (None, Vec::new());
    for installation in found.map(keep) {
        if has_served(installation) {
            return Ok(installation);
        }
        match installation.library() {
            Err(error) => refusals.push(error.to_string()),
            Ok(library) if !library.compute_capabilities.contains(&sm) => {
                refusals.push(format!("{} cannot compile for sm_{sm}", library.description));
            }
            Ok(library) if library.version < COMPLETE => last_resort = last_resort.or(Some(installation)),
            Ok(_) => return Ok(installation),
        }
    }
    refusals.sort();
    refusals.dedup();
    last_resort.ok_or_else(|| missing(named.as_deref(), cuda, &refusals))
}

/// The one value for its file, which lasts as long as the process, so that no library is opened twice.
fn keep(found: Installation) -> &'static Installation {
    static KEPT: Mutex<Vec<&Installation>> = Mutex::new(Vec::new());
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    kept.iter().copied().find(|known| known.fingerprint == found.fingerprint).unwrap_or_else(|| {
        let found = &*Box::leak(Box::new(found));
        kept.push(found);
        found
    })
}

/// The libraries below `folder`, from the major version `newest` down.
fn search(folder: PathBuf, newest: u32) -> impl Iterator<Item = Installation> {
    let of_version = move |major| HOST.candidates(&folder, major).into_iter().map(move |path| (major, path));
    (OLDEST..=newest).rev().flat_map(of_version).filter_map(|(major, path)| {
        let fingerprint = cache::fingerprint(&path).ok()?;
        Some(Installation { path, fingerprint, major, library: OnceLock::new(), instances: Instances::default() })
    })
}

/// What the user has activated comes first, and what is slow to ask last.
fn usual_folders() -> impl Iterator<Item = PathBuf> {
    static OF_PYTHON: LazyLock<Vec<PathBuf>> = LazyLock::new(ask_python);
    let environments = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(variable);
    let toolkits = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"].into_iter().filter_map(variable);
    let above_path = folder_list("PATH").into_iter().filter_map(|bin| Some(bin.parent()?.to_path_buf()));
    let user_packages = env::home_dir().map(|home| home.join(".local"));
    environments
        .flat_map(with_site_packages)
        .chain(toolkits)
        .chain(folder_list(HOST.loader_path))
        .chain(folder_list("PYTHONPATH"))
        .chain(above_path.chain(user_packages).flat_map(with_site_packages))
        .chain(HOST.system_folders.iter().map(PathBuf::from))
        .chain(iter::once_with(|| OF_PYTHON.clone()).flatten())
        // The working directory is no place to load code from unless it is named.
        .filter(|folder| folder.is_absolute())
}

/// `prefix`, and where each Python below it keeps its packages.
fn with_site_packages(prefix: PathBuf) -> Vec<PathBuf> {
    if let Some(packages) = HOST.site_packages {
        return vec![prefix.clone(), prefix.join(packages)];
    }
    let entries = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten();
    let mut pythons: Vec<_> = entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python3"))
        .map(|entry| entry.path())
        .collect();
    pythons.sort();
    let packages = pythons.iter().flat_map(|python| [python.join("site-packages"), python.join("dist-packages")]);
    iter::once(prefix).chain(packages).collect()
}

/// Where the Python on the path keeps its packages, which a version manager's shim hides.
fn ask_python() -> Vec<PathBuf> {
    let mut python = Command::new(HOST.python);
    python.args(["-c", "import sys; print(*sys.path, sep='\\n')"]).stdin(Stdio::null());
    let Ok(output) = python.output() else { return Vec::new() };
    String::from_utf8_lossy(&output.stdout).lines().map(PathBuf::from).collect()
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn folder_list(name: &str) -> Vec<PathBuf> {
    env::var_os(name).map_or_else(Vec::new, |list| env::split_paths(&list).collect())
}

/// `refusals` says what is wrong with each that was found.
fn missing(named: Option<&Path>, cuda: Option<u32>, refusals: &[String]) -> Error {
    if cfg!(target_os = "macos") {
        return Error::new(
            ErrorKind::NoCompiler,
            "NVIDIA makes no NVRTC for macOS; compile kernels on Linux or Windows",
        );
    }
    let place = match named {
        Some(folder) => format!("TILE_NVRTC_DIR, which is {}", folder.display()),
        None => "a CUDA toolkit, or a pip or conda environment".to_string(),
    };
    let limit = cuda.map_or(String::new(), |cuda| format!(", and no newer than the driver's CUDA {cuda}"));
    let found = match refusals {
        [] => format!("NVRTC (version {OLDEST} or later{limit}) was not found in {place}"),
        _ => format!("{}; no other NVRTC (version {OLDEST} or later{limit}) is in {place}", refusals.join("; ")),
    };
    Error::new(ErrorKind::NoCompiler, format!("{found}; {}", how_to_get(cuda)))
}

fn how_to_get(cuda: Option<u32>) -> String {
    let (major, wheel) = match cuda {
        Some(OLDEST) => (OLDEST, "--upgrade nvidia-cuda-nvrtc-cu12".to_string()),
        _ => (RECOMMENDED, format!("'nvidia-cuda-nvrtc=={RECOMMENDED}.*'")),
    };
    format!(
        "get it with `pip install {wheel}` or `conda install -c conda-forge cuda-nvrtc={major}`, or set TILE_NVRTC_DIR \
         to the folder that holds {}",
        HOST.library(major)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_gets_the_newest_library_that_it_can_use_or_is_told_of_its_wheel() {
        let folder = tempfile::tempdir().unwrap();
        let found = |cuda| search(folder.path().into(), cuda).next().map(|installation| installation.major);
        fs::write(folder.path().join("libnvrtc.so.13"), "").unwrap();
        assert_eq!([found(12), found(13)], [None, Some(13)]);
        fs::write(folder.path().join("libnvrtc.so.12"), "").unwrap();
        assert_eq!([found(12), found(13)], [Some(12), Some(13)]);

        // tests/run chooses the wheel that it fetches by this name.
        let names_old_wheel = |cuda| missing(None, cuda, &[]).to_string().contains("nvidia-cuda-nvrtc-cu12");
        assert_eq!([Some(12), Some(13), None].map(names_old_wheel), [true, false, false]);
    }
}
