//! The cache of compiled kernels, as one process after another finds it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, thread};

use tempfile::tempdir;
use tile_cuda::__private::nvrtc_path;

use crate::discovery::compile_in_child;

fn load(variables: &[(&str, &Path)]) -> Result<PathBuf, String> {
    let nvrtc = nvrtc_path().unwrap();
    compile_in_child(&[&[("TILE_NVRTC_DIR", nvrtc.parent().unwrap())], variables].concat())
}

fn entries(cache: &Path) -> Vec<PathBuf> {
    fs::read_dir(cache).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn only_entry(cache: &Path) -> PathBuf {
    let [entry] = entries(cache).try_into().unwrap();
    entry
}

#[test]
fn it_lies_in_the_users_cache_folder_and_a_second_load_uses_it() {
    let home = tempdir().unwrap();
    let inodes = [(); 2].map(|()| {
        load(&[("HOME", home.path())]).unwrap();
        fs::metadata(only_entry(&home.path().join(".cache/tile-cuda"))).unwrap().ino()
    });
    assert_eq!(inodes[0], inodes[1], "the entry was written again");
}

#[test]
fn another_source_architecture_or_compiler_does_not_use_the_entry() {
    let (cache, other_compiler) = (tempdir().unwrap(), tempdir().unwrap());
    let load_with = |variable, value: &Path| load(&[("TILE_CACHE_DIR", cache.path()), (variable, value)]);
    load_with("TEST_BODY", "*data = 1;".as_ref()).unwrap();
    load_with("TEST_BODY", "".as_ref()).unwrap();
    load_with("TEST_ARCHITECTURE", "sm_86".as_ref()).unwrap();
    assert_eq!(entries(cache.path()).len(), 3);

    // This one cannot compile, so it could only succeed by taking the other's entry.
    fs::write(other_compiler.path().join(nvrtc_path().unwrap().file_name().unwrap()), "").unwrap();
    assert!(load_with("TILE_NVRTC_DIR", other_compiler.path()).unwrap_err().contains("does not load"));
}

#[test]
fn a_damaged_entry_is_rebuilt() {
    let cache = tempdir().unwrap();
    load(&[("TILE_CACHE_DIR", cache.path())]).unwrap();
    let entry = only_entry(cache.path());
    let sound = fs::read(&entry).unwrap();
    let mut one_bit_off = sound.clone();
    one_bit_off[sound.len() / 2] ^= 1;
    for damaged in [&[], &sound[..sound.len() / 2], &one_bit_off] {
        fs::write(&entry, damaged).unwrap();
        load(&[("TILE_CACHE_DIR", cache.path())]).unwrap();
        assert!(fs::read(&entry).unwrap() == sound);
    }
}

#[test]
fn a_cache_that_cannot_be_written_is_no_failure() {
    // Permissions would not stop root, but nobody can make a folder inside a file.
    let file = tempfile::NamedTempFile::new().unwrap();
    load(&[("TILE_CACHE_DIR", &file.path().join("cache"))]).unwrap();
    assert_eq!(fs::read(file.path()).unwrap(), []);
}

#[test]
fn processes_that_fill_it_at_once_leave_one_whole_entry() {
    let cache = tempdir().unwrap();
    let fill = || load(&[("TILE_CACHE_DIR", cache.path())]).unwrap();
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(fill))));
    let inode = || fs::metadata(only_entry(cache.path())).unwrap().ino();
    let before = inode();
    fill();
    assert_eq!(inode(), before, "the entry was taken for a damaged one");
}
