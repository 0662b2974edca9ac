//! The tiles that a spec gets when it gives no shapes, largest first. Large tiles load the least for each product, and
//! small ones fill the card on small problems.

/// A tile that performs well, with the most stages that suit it.
pub(super) struct Preset {
    pub(super) threadblock: [usize; 3],
    pub(super) stages: usize,
    pub(super) cluster: [usize; 2],
    /// How many warps share the depth of a stage.
    pub(super) warps_k: usize,
}

impl Preset {
    pub(super) const fn new(threadblock: [usize; 3], stages: usize) -> Self {
        Self { threadblock, stages, cluster: [1, 1], warps_k: 1 }
    }
}

pub(super) const WGMMA: &[Preset] = &[
    Preset { cluster: [2, 1], ..Preset::new([128, 256, 64], 4) },
    Preset { cluster: [2, 1], ..Preset::new([128, 192, 64], 5) },
    Preset { cluster: [2, 1], ..Preset::new([128, 128, 64], 6) },
    Preset { cluster: [1, 2], ..Preset::new([128, 64, 64], 8) },
    Preset::new([64, 64, 128], 6),
];

pub(super) const MMA: &[Preset] =
    &[Preset::new([128, 256, 64], 3), Preset::new([128, 128, 32], 3), Preset::new([64, 64, 32], 4)];

/// For a few rows of A, where the time goes on reading B once.
pub(super) const SKINNY: &[Preset] = &[Preset { warps_k: 4, ..Preset::new([16, 32, 256], 4) }];

/// Loads that are not asynchronous gain nothing from stages, and hide behind other warps instead.
pub(super) const UNALIGNED: Preset = Preset::new([128, 64, 32], 2);
