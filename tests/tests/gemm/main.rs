//! Runs `Gemm` kernels on the device that `TILE_DEVICE` names, and compiles them for every architecture they claim.

mod arguments;
mod epilogues;
mod gemv;
mod generic;
mod harness;
mod hazards;
mod layers;
mod narrow;
mod narrowed;
mod oldest_nvrtc;
mod packing;
mod precision;
mod realign;
mod slices;
mod specs;
mod thin;
mod unpacked;
mod weights;
