//! Finding NVRTC: in the folder that the user names, a Python or conda environment, or a toolkit.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, fs, iter};

use super::library::Library;
use crate::{Error, ErrorKind, Result, cache};

/// The first major version that knows sm_90a.
const OLDEST: u32 = 12;
/// The newest major version that is installed by the advice in our messages.
const RECOMMENDED: u32 = 13;
/// The newest major version looked for when no driver sets a limit.
const NEWEST: u32 = 16;

/// Where the library lies below a toolkit, a conda environment, or the folder that pip installs packages in.
const SUBFOLDERS: &[&str] = &["", "lib64", "lib", "nvidia/cuda_nvrtc/lib"];
const SYSTEM_FOLDERS: &[&str] =
    &["/usr/local/cuda", "/opt/cuda", "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr"];

/// An NVRTC on disk. Opening it is slow, so that waits until something must be compiled.
pub(super) struct Installation {
    pub(super) path: PathBuf,
    pub(super) fingerprint: String,
    pub(super) major: u32,
    library: OnceLock<Result<Library>>,
}

impl Installation {
    pub(super) fn library(&self) -> Result<&Library> {
        self.library.get_or_init(|| Library::open(&self.path)).as_ref().map_err(Error::clone)
    }
}

/// The first NVRTC whose cubins a driver for the major version `cuda` can load. It is kept for the whole process.
pub(super) fn find(cuda: Option<u32>) -> Result<&'static Installation> {
    static FOUND: Mutex<Vec<&Installation>> = Mutex::new(Vec::new());
    let newest = cuda.unwrap_or(NEWEST);
    let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(installation) = found.iter().find(|installation| installation.major <= newest) {
        return Ok(installation);
    }
    let named = variable("TILE_NVRTC_DIR");
    let installation = match &named {
        Some(folder) => search(folder, newest),
        None => usual_folders().find_map(|folder| search(&folder, newest)),
    };
    let installation = Box::leak(Box::new(installation.ok_or_else(|| missing(named.as_deref(), cuda))?));
    found.push(installation);
    Ok(installation)
}

fn search(folder: &Path, newest: u32) -> Option<Installation> {
    (OLDEST..=newest).rev().find_map(|major| {
        let wheel = format!("nvidia/cu{major}/lib");
        SUBFOLDERS.iter().copied().chain([wheel.as_str()]).find_map(|subfolder| {
            let path = std::path::absolute(folder.join(subfolder).join(format!("libnvrtc.so.{major}"))).ok()?;
            let fingerprint = cache::fingerprint(&path).ok()?;
            Some(Installation { path, fingerprint, major, library: OnceLock::new() })
        })
    })
}

/// What the user has activated comes first, and what is slow to ask last.
fn usual_folders() -> impl Iterator<Item = PathBuf> {
    let environments = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(variable);
    let toolkits = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"].into_iter().filter_map(variable);
    let above_path = folder_list("PATH").into_iter().filter_map(|bin| Some(bin.parent()?.to_path_buf()));
    let user_packages = env::home_dir().map(|home| home.join(".local"));
    environments
        .flat_map(with_site_packages)
        .chain(toolkits)
        .chain(folder_list("LD_LIBRARY_PATH"))
        .chain(folder_list("PYTHONPATH"))
        .chain(above_path.chain(user_packages).flat_map(with_site_packages))
        .chain(SYSTEM_FOLDERS.iter().map(PathBuf::from))
        .chain(iter::once_with(ask_python).flatten())
        // The working directory is no place to load code from unless it is named.
        .filter(|folder| folder.is_absolute())
}

/// `prefix`, and where each Python below it keeps its packages.
fn with_site_packages(prefix: PathBuf) -> Vec<PathBuf> {
    let entries = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten();
    let mut pythons: Vec<_> = entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python3"))
        .map(|entry| entry.path())
        .collect();
    pythons.sort();
    let packages = pythons.iter().flat_map(|python| [python.join("site-packages"), python.join("dist-packages")]);
    iter::once(prefix).chain(packages).collect()
}

/// Where the `python3` on the path keeps its packages, which a version manager's shim hides.
fn ask_python() -> Vec<PathBuf> {
    let mut python = Command::new("python3");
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

fn missing(named: Option<&Path>, cuda: Option<u32>) -> Error {
    let place = match named {
        Some(folder) => format!("TILE_NVRTC_DIR, which is {}", folder.display()),
        None => "a CUDA toolkit, or a pip or conda environment".to_string(),
    };
    let limit = cuda.map_or(String::new(), |cuda| format!(", and no newer than the driver's CUDA {cuda}"));
    let (major, wheel) = match cuda {
        Some(OLDEST) => (OLDEST, "nvidia-cuda-nvrtc-cu12".to_string()),
        _ => (RECOMMENDED, format!("'nvidia-cuda-nvrtc=={RECOMMENDED}.*'")),
    };
    let message = format!(
        "NVRTC (version {OLDEST} or later{limit}) was not found in {place}; get it with `pip install {wheel}` or \
         `conda install -c conda-forge cuda-nvrtc={major}`, or set TILE_NVRTC_DIR to the folder that holds \
         libnvrtc.so.{major}"
    );
    Error::new(ErrorKind::NoCompiler, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_gets_the_newest_library_that_it_can_use_or_is_told_of_its_wheel() {
        let folder = tempfile::tempdir().unwrap();
        let found = |cuda| search(folder.path(), cuda).map(|installation| installation.major);
        fs::write(folder.path().join("libnvrtc.so.13"), "").unwrap();
        assert_eq!([found(12), found(13)], [None, Some(13)]);
        fs::write(folder.path().join("libnvrtc.so.12"), "").unwrap();
        assert_eq!([found(12), found(13)], [Some(12), Some(13)]);

        // tests/run chooses the wheel that it fetches by this name.
        let names_old_wheel = |cuda| missing(None, cuda).to_string().contains("nvidia-cuda-nvrtc-cu12");
        assert_eq!([Some(12), Some(13), None].map(names_old_wheel), [true, false, false]);
    }
}
