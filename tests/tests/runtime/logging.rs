//! What the library tells `log`.

use std::env;
use std::process::Command;
use std::sync::Mutex;

use log::{LevelFilter, Log, Metadata, Record};
use tempfile::tempdir;
use tile_cuda::prelude::*;

use crate::image::{Product, increment_for, serving};
use crate::{Increment, stream};

struct Messages(Mutex<Vec<String>>);

static MESSAGES: Messages = Messages(Mutex::new(Vec::new()));

impl Log for Messages {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        self.0.lock().unwrap().push(format!("{} {}", record.level(), record.args()));
    }

    fn flush(&self) {}
}

/// Starts to keep the messages of this process, those of other tests among them.
fn listen() {
    if log::set_logger(&MESSAGES).is_ok() {
        log::set_max_level(LevelFilter::Trace);
    }
}

#[track_caller]
fn assert_logged(words: &str) {
    let messages = MESSAGES.0.lock().unwrap().clone();
    assert!(messages.iter().any(|message| message.contains(words)), "no {words:?} in {messages:#?}");
}

#[test]
fn it_says_where_a_kernel_came_from() {
    if env::var_os("TEST_CACHE_IS_EMPTY").is_none() {
        let (cache, mut child) = (tempdir().unwrap(), Command::new(env::current_exe().unwrap()));
        child.args(["--exact", "logging::it_says_where_a_kernel_came_from"]);
        let output = child.env("TEST_CACHE_IS_EMPTY", "1").env("TILE_CACHE_DIR", cache.path()).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        return assert!(printed.contains("ok. 1 passed"), "{printed}");
    }
    listen();
    let image = increment_for(&[Architecture::Sm80]);
    assert_logged("INFO compiled Increment for sm_80 in ");
    increment_for(&[Architecture::Sm80]);
    assert_logged("DEBUG took Increment for sm_80 from the cache");
    // This device compiles nothing, which for the emulator and an empty cache would take a while.
    let file = tile_cuda::CudaFile::new(Architecture::Sm80, 1).unwrap();
    Increment::load(&serving(file.device(), &image).unwrap()).unwrap();
    assert_logged("DEBUG found Increment (item_Increment) for sm_80 in the image");
}

fn multiply(stream: &Stream, tunes: bool) -> tile_cuda::Result<()> {
    let (kernel, factor, mut d) = (Product::load(stream.device())?, stream.zeros(40 * 32)?, stream.zeros(40 * 24)?);
    let arguments = Product { a: factor.matrix(40, 32)?, b: factor.matrix(32, 24)?, d: d.matrix_mut(40, 24)? };
    if tunes { kernel.tune(stream, arguments).map(drop) } else { kernel.launch(stream, arguments) }
}

#[test]
fn it_says_which_kernel_a_launch_chose() {
    listen();
    multiply(&stream(), false).unwrap();
    assert_logged("TRACE Product: 40x24x32 takes item_Product_mma_32x32x32_2stages");
}

#[test]
#[ignore = "needs a GPU"]
fn tuning_shows_its_progress() {
    listen();
    multiply(&stream(), true).unwrap();
    assert_logged("INFO tuning Product on 40x24x32: round 5 of 5");
    assert_logged("INFO tuned Product on 40x24x32: item_Product_mma_32x32x32_2stages");
}
