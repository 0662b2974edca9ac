//! The order in which a batch of images lies in memory when its channels are interleaved.

use crate::{ColumnMajorInterleaved, MatrixLayout};

/// NCxHWx: a tensor of `[n, h, w, c]` in which each group of `K` channels is a contiguous image of `K`-channel pixels.
///
/// Its strides are `[h, group of channels, n]`. A last group of fewer than `K` channels takes the room of a whole one.
///
/// ```
/// use tile_core::TensorNCxHWx;
///
/// let stride = TensorNCxHWx::<32>::packed_stride([2, 3, 5, 40]);
/// assert_eq!(stride, [160, 480, 960]);
/// assert_eq!(TensorNCxHWx::<32>::offset([1, 0, 2, 33], stride), 960 + 480 + 2 * 32 + 1);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TensorNCxHWx<const K: usize>;

// One row of an image is a `w` by `c` matrix in `ColumnMajorInterleaved<K>`, whose stride is that of a group.
impl<const K: usize> TensorNCxHWx<K> {
    /// The strides of a tensor of `[n, h, w, c]` with no gaps but those of a partial group. They saturate on overflow.
    pub fn packed_stride([_, height, width, channels]: [usize; 4]) -> [usize; 3] {
        let row = ColumnMajorInterleaved::<K>::packed_stride([width, channels]);
        let group = row.saturating_mul(height);
        [row, group, ColumnMajorInterleaved::<K>::capacity([width, channels], group)]
    }

    /// The elements in all the images of a tensor of `[n, h, w, c]`, gaps included. It saturates on overflow.
    pub fn capacity([images, ..]: [usize; 4], [.., image]: [usize; 3]) -> usize {
        images.saturating_mul(image)
    }

    /// Where the element at `[n, h, w, c]` lies.
    pub fn offset([n, h, w, c]: [usize; 4], [row, group, image]: [usize; 3]) -> usize {
        n * image + h * row + ColumnMajorInterleaved::<K>::offset([w, c], group)
    }
}
