//! The emulator as a device: its settings, its limits, its compiler and its use from several threads.

use std::process::Command;
use std::{env, fs, thread};

use tile_cuda::{Architecture, Device, Emulator, ErrorKind};

use crate::harness::{Kernel, assert_fails, emulator};

/// Each thread leaves its number in the order of arrival, after a count.
const ARRIVALS: &str = "TILE_KERNEL(kernel, Arguments, 256, 1) {
    const u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    __syncthreads();
    parameters.output[1 + atomicAdd(parameters.output, 1)] = block * blockDim.x + threadIdx.x;
}";

fn arrivals(device: &Device) -> Kernel {
    let mut kernel = Kernel::load(device, ARRIVALS, 100, 0).unwrap();
    kernel.blocks = [2, 3, 2];
    kernel
}

fn order(kernel: &Kernel) -> Vec<u32> {
    let order = kernel.run(0, &[], 1201).unwrap().split_off(1);
    let mut sorted = order.clone();
    sorted.sort_unstable();
    assert!(sorted.into_iter().eq(0..1200), "every thread runs once");
    order
}

#[test]
fn the_seed_decides_the_order_and_each_launch_takes_the_next() {
    let [five, six] = [5, 6].map(|seed| arrivals(&Emulator::new(Architecture::Sm90a).seed(seed).device().unwrap()));
    let (first, second) = (order(&five), order(&five));
    assert_ne!(first, second);
    assert_eq!(second, order(&six));
}

#[test]
fn host_threads_launch_one_kernel_at_once() {
    let kernel = arrivals(&emulator());
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..10).for_each(|_| drop(order(&kernel))));
        }
    });
}

#[test]
fn the_architecture_decides_what_a_kernel_sees() {
    let text = "TILE_KERNEL(kernel, Arguments, 1, 1) { parameters.output[0] = __CUDA_ARCH__ + TILE_HAS_WGMMA; }";
    for (name, expected) in [("emulator", 901), ("emulator:sm_86", 860), ("emulator:sm_120", 1200)] {
        let kernel = Kernel::load(&Device::from_name(name).unwrap(), text, 1, 0).unwrap();
        assert_eq!(kernel.run(0, &[], 1).unwrap(), [expected]);
    }
    assert_fails(Device::from_name("emulator:sm_70"), &["names no device", "sm_80"]);
    let ampere = Device::emulator(Architecture::Sm86).unwrap();
    assert_fails(Kernel::load(&ampere, text, 1, 100 << 10), &["102400 bytes of shared memory", "sm_86"]);
    let stores = "TILE_KERNEL(kernel, Arguments, 32, 1) { store_matrices<false>(0, parameters.input); }";
    assert_fails(Kernel::load(&ampere, stores, 32, 0), &["stmatrix needs sm_90"]);
}

#[test]
fn a_launch_that_a_gpu_would_refuse_is_refused() {
    let mut kernel = arrivals(&emulator());
    for (blocks, threads, cluster, why) in [
        ([1, 1, 1], 257, 1, "257 threads in a block, and the kernel allows 256"),
        ([1, 1, 1], 0, 1, "1 to 1024 threads, not 0"),
        ([1, 65536, 1], 1, 1, "above the limit"),
        ([3, 1, 1], 1, 2, "not a whole number of clusters"),
        ([32, 1, 1], 1, 32, "a cluster of 32 blocks"),
    ] {
        (kernel.blocks, kernel.threads, kernel.cluster) = (blocks, threads, cluster);
        assert_fails(kernel.run(0, &[], 1), &["cannot launch Trial", why]);
    }
}

#[test]
fn what_the_emulator_cannot_run_is_refused() {
    let load =
        |body: &str| Kernel::load(&emulator(), &format!("TILE_KERNEL(kernel, Arguments, 1, 1) {{ {body} }}"), 1, 0);
    assert_fails(load("asm volatile(\"bar.sync 0;\");"), &["could not compile Trial"]);
    assert_fails(load("extern __shared__ u32 words[]; words[0] = 1;"), &["could not compile Trial", "words"]);
    assert_fails(load("misspelt();"), &["could not compile Trial", "misspelt"]);
    assert_fails(
        load("u32 huge[1 << 20]; memcpy(huge, parameters.input, parameters.which); printf(\"%p\", huge);"),
        &["frame"],
    );
    assert_fails(load("void undefined(); undefined();"), &["could not compile Trial", "undefined"]);
    assert_fails(Kernel::load(&emulator(), "", 1, 0), &["has no TILE_KERNEL called \"kernel\""]);

    let mut kernel = load("__shared__ u32 word; atomicAdd(&word, 1);").unwrap();
    (kernel.blocks[0], kernel.cluster) = (2, 2);
    assert_fails(kernel.run(0, &[], 0), &["no __shared__ variables in a cluster"]);
}

/// Runs the calling test again in a process with those variables, and returns whether this is that process.
fn in_child(variables: &[(&str, &str)]) -> bool {
    const MARK: &str = "TILE_TEST_CHILD";
    if env::var_os(MARK).is_some() {
        return true;
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", thread::current().name().unwrap()]).env(MARK, "1").envs(variables.iter().copied());
    let report = String::from_utf8(child.output().unwrap().stdout).unwrap();
    assert!(report.contains("1 passed"), "{report}");
    false
}

#[test]
fn a_missing_compiler_is_a_clear_error() {
    if in_child(&[("CXX", "no-such-compiler")]) {
        let result = Kernel::load(&emulator(), ARRIVALS, 1, 0).map(drop);
        assert_eq!(result.as_ref().unwrap_err().kind(), ErrorKind::NoCompiler);
        assert_fails(result, &["needs a C++ compiler", "no-such-compiler", "CXX"]);
    }
}

#[test]
fn a_bad_seed_is_a_clear_error() {
    if in_child(&[("TILE_SEED", "seven")]) {
        assert_fails(Device::emulator(Architecture::Sm80), &["TILE_SEED", "seven"]);
    }
}

#[test]
fn a_second_process_compiles_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().to_str().unwrap();
    let entries = || {
        let entries = fs::read_dir(cache).unwrap().map(|entry| entry.unwrap().metadata().unwrap().modified().unwrap());
        entries.collect::<std::collections::BTreeSet<_>>()
    };
    if in_child(&[("TILE_CACHE_DIR", cache)]) {
        order(&arrivals(&emulator()));
        return;
    }
    let built = entries();
    assert_eq!(built.len(), 2, "the engine and the kernel");
    in_child(&[("TILE_CACHE_DIR", cache)]);
    assert_eq!(entries(), built);
}

/// A launch finds its `__shared__` variables through the system's loader, whose locks a load takes too.
#[test]
fn launches_with_shared_variables_do_not_deadlock_with_loads() {
    const KERNEL: &str = "TILE_KERNEL(kernel, Arguments, 1, 1) {
        static __shared__ volatile u32 held;
        held = parameters.input[0];
        parameters.output[0] = held;
    }";
    let load_and_run = |word| Kernel::load(&emulator(), KERNEL, 1, 0).unwrap().run(0, &[word], 1).unwrap();
    load_and_run(0);
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..40).for_each(|word| assert_eq!(load_and_run(word), [word])));
        }
    });
}
