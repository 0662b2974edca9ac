//! Loads an instance's variants, and launches the one that suits the arguments.

use tile_core::__private::{
    BoxPlan, BoxShape, Footprint, ParameterBytes, RawTensor, TensorMap, TileGrid, TileSchedulerPlan,
};

use super::argument::{Argument, Tensor, Value};
use super::instance::{Blocks, Check, Instance, Role, TileOrder, Variant, count};
use crate::kernels::entry::{EntryPoint, EntrySource, Grid, load_entry};
use crate::kernels::explanation::Entries;
use crate::kernels::kernel::Seal;
use crate::launch::tensor_map::TensorMapSpec;
use crate::runtime::loading::load_each;
use crate::{Device, Result, Stream};

/// The widest access, and what the TMA needs of addresses and strides.
const VECTOR_BITS: u128 = 128;
/// With a tile's side added, a coordinate in such a tensor still fits the TMA's `i32`.
const MAX_TMA_EXTENT: i64 = i32::MAX as i64 - (1 << 22);
const MAX_TMA_STRIDE_BYTES: u128 = (1 << 40) - 1;

/// An [`Instance`] on a device.
pub struct LoadedInstance {
    pub(crate) instance: &'static Instance,
    variants: Vec<LoadedVariant>,
}

struct LoadedVariant {
    variant: &'static Variant,
    entry: EntryPoint,
    /// How many clusters the device runs at once.
    resident: usize,
}

impl Instance {
    /// Compiles the device's variants side by side, or takes them from the cache.
    pub fn load(&'static self, device: &Device, _: Seal) -> Result<LoadedInstance> {
        let load = |variant: &'static Variant| {
            let &Variant {
                entry, cuda: text, threads, shared_bytes, parameter_bytes, cluster: [rows, columns], ..
            } = variant;
            let source = EntrySource {
                name: self.name,
                text,
                entry,
                threads,
                shared_bytes,
                parameter_bytes,
                dependent_launch: true,
            };
            let entry = load_entry(device, &source)?;
            if let Some(usage) = entry.function.usage()?.filter(|usage| usage.local_bytes > 0) {
                log::warn!(
                    "{} uses {} bytes of local memory in each thread, which is slow",
                    variant.entry,
                    usage.local_bytes
                );
            }
            Ok(LoadedVariant { variant, resident: entry.resident_clusters(rows * columns)?.max(1), entry })
        };
        let variants = load_each(self.variants(device.architecture())?, load)?;
        Ok(LoadedInstance { instance: self, variants })
    }
}

impl LoadedInstance {
    /// Checks the arguments, and queues one run.
    pub fn launch<'a>(&self, stream: &Stream, arguments: impl Into<Vec<Argument<'a>>>, check: Check<'_>) -> Result<()> {
        let arguments = arguments.into();
        let blocks = self.instance.blocks(&arguments, check)?;
        let tensor = |argument: usize| match &arguments[argument].0 {
            Value::Tensor(tensor) => tensor,
            _ => unreachable!("its role was checked"),
        };
        let suits = |LoadedVariant { variant, .. }: &&LoadedVariant| {
            (0..2).all(|axis| blocks[3 + axis].is_multiple_of(variant.cluster[axis]))
                && variant
                    .aligned
                    .iter()
                    .all(|&argument| tensor(argument).is_aligned() && tensor(argument).ends_on_vector())
        };
        let loaded = self.variants.iter().find(suits).expect("the last variant suits any arguments");
        let (tiles, grid) = self.schedule(loaded, blocks);

        let mut parameters = ParameterBytes::<{ Footprint::MAX_SIZE }>::new();
        for Argument(value, ..) in &arguments {
            match value {
                Value::Scalar(element, bytes) => parameters.push_bytes(Footprint::scalar(*element), bytes),
                Value::Tensor(tensor) => tensor.push_to(&mut parameters),
                Value::Grid(_) => {}
            }
        }
        parameters.push(&tiles.words());
        parameters.push(&[0, 1, 2].map(|axis| blocks[axis] as u32));
        let maps = loaded.variant.tensor_maps.iter().map(|&(argument, shape)| tensor(argument).for_tma(shape));
        parameters.push(&maps.clone().rev().fold(0u32, |valid, map| valid << 1 | u32::from(map.is_some())));
        for map in maps {
            parameters.push(&map.map_or(Ok(TensorMap::default()), |map| stream.device().encode_tensor_map(&map))?);
        }

        let operands = arguments.into_iter().zip(self.instance.parameters).filter_map(|(argument, (name, _))| {
            let Value::Tensor(Tensor { mut operand, .. }) = argument.0 else { return None };
            operand.name = name;
            Some(operand)
        });
        // SAFETY: each argument is of the type that the CUDA was printed for, and lies within its operand. The language
        // reaches global memory only through views, which test their extents, or through tensor maps of the same
        // extents, and it writes only through outputs. docs/proofs.md says how far that is proven and how far tested.
        unsafe { loaded.entry.launch(stream, grid, parameters.as_bytes(), &operands.collect::<Vec<_>>()) }
    }

    fn schedule(&self, loaded: &LoadedVariant, blocks: Blocks) -> (TileGrid, Grid) {
        let (&Variant { cluster, is_persistent, .. }, [.., rows, columns]) = (loaded.variant, blocks);
        let owned = |(_, role): &(_, Role)| if let Role::Tensor { owned, .. } = role { *owned } else { None };
        let tile = self
            .instance
            .parameters
            .iter()
            .find_map(owned)
            .filter(|tile| !tile.contains(&usize::MAX))
            .unwrap_or([1, 1]);
        let [batches, rows, columns] =
            if count(blocks) == 0 { [0; 3] } else { [blocks[0] * blocks[1] * blocks[2], rows, columns] };
        let scheduler =
            TileSchedulerPlan { tile, cluster, is_persistent, most_splits: 1, slices_k: false, width_step: None };
        let launch = scheduler.launch([batches, rows * tile[0], columns * tile[1]], [1, 1], loaded.resident);
        let (mut tiles, blocks) = launch.expect("the blocks were counted");
        match self.instance.tile_order {
            TileOrder::Rows => tiles.band = 1,
            TileOrder::Bands => {}
            TileOrder::Columns => tiles.band = tiles.rows.max(1),
        }
        (tiles, Grid { blocks: blocks.map(|count| count as usize), cluster: scheduler.cluster_blocks(1) })
    }
}

impl Entries for LoadedInstance {
    fn entry(&self, name: &str) -> Option<&EntryPoint> {
        self.variants.iter().find(|loaded| loaded.variant.entry == name).map(|loaded| &loaded.entry)
    }
}

impl Tensor<'_> {
    fn bits(&self, elements: i64) -> u128 {
        elements as u128 * self.element.bits() as u128
    }

    /// Whether each of its lines starts on a vector.
    fn is_aligned(&self) -> bool {
        let strides = self.raw.leading.iter().map(|&[_, stride]| stride).chain([self.raw.stride]);
        strides
            .map(|stride| self.bits(stride))
            .chain([8 * u128::from(self.raw.data)])
            .all(|bits| bits.is_multiple_of(VECTOR_BITS))
    }

    /// The length and the number of a matrix's lines.
    fn lines(&self) -> [i64; 2] {
        self.order.lines([self.raw.rows as usize, self.raw.columns as usize]).map(|count| count as i64)
    }

    fn ends_on_vector(&self) -> bool {
        self.bits(self.lines()[0]).is_multiple_of(VECTOR_BITS)
    }

    fn push_to(&self, parameters: &mut ParameterBytes<{ Footprint::MAX_SIZE }>) {
        let RawTensor { data, rows, columns, stride, leading } = self.raw;
        match self.rank {
            5 => parameters.push(&self.raw),
            4 => parameters.push(&RawTensor::<4> { data, rows, columns, stride, leading }),
            _ => parameters.push(&RawTensor::<3> { data, rows, columns, stride, leading }),
        }
    }

    /// Its tensor map, if the TMA can address it.
    fn for_tma(&self, shape: BoxShape) -> Option<TensorMapSpec> {
        let ([length, lines], unit) = (self.lines(), BoxPlan::unit_bits(self.element));
        let (mut extents, mut strides) =
            ([(self.bits(length) / unit as u128) as i64, lines, 1, 1, 1], [self.raw.stride; 4]);
        for (index, &[extent, stride]) in self.raw.leading[..self.rank - 2].iter().rev().enumerate() {
            // The kernel takes index 0 along a dimension that is broadcast.
            (extents[2 + index], strides[1 + index]) =
                if stride == 0 { (extent.min(1), self.raw.stride) } else { (extent, stride) };
        }
        let strides = strides.map(|stride| self.bits(stride) / 8);
        let fits = extents.iter().all(|extent| (1..=MAX_TMA_EXTENT).contains(extent))
            && strides.iter().all(|stride| (1..=MAX_TMA_STRIDE_BYTES).contains(stride));
        let ends_whole =
            if self.operand.writable { self.ends_on_vector() } else { self.bits(length).is_multiple_of(8) };
        let (extents, strides) = (extents.map(|extent| extent as u64), strides.map(|stride| stride as u64));
        let sides = [shape.extent[0] * self.element.bits() / unit, shape.extent[1], 1, 1, 1].map(|side| side as u32);
        (fits && ends_whole && self.is_aligned()).then(|| TensorMapSpec {
            swizzle_bytes: if shape.swizzle_bytes > 16 { shape.swizzle_bytes as u32 } else { 0 },
            ..TensorMapSpec::new(
                self.raw.data,
                unit,
                &extents[..self.rank],
                &strides[..self.rank - 1],
                &sides[..self.rank],
            )
        })
    }
}
