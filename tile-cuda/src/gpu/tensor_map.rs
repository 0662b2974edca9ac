//! The driver's encoding of a tensor map.

use bytemuck::Zeroable;
use cudarc::driver::sys::{self, CUtensorMapDataType as DataType, CUtensorMapSwizzle as Swizzle};

use super::{Device, OrFailed};
use crate::tensor_map::{TensorMap, TensorMapSpec};
use crate::{Error, Result};

/// The values of the driver's enumerations that a tensor map is encoded with.
pub(crate) struct TensorMapCodes {
    pub(crate) data_type: DataType,
    pub(crate) swizzle: Swizzle,
    pub(crate) promotion: sys::CUtensorMapL2promotion,
}

impl TensorMapCodes {
    pub(crate) fn of(spec: &TensorMapSpec) -> Result<Self> {
        // Other copies only move bits, and fill with zeros past the edge, so an integer of the same size serves.
        let data_type = match spec.element_bits {
            8 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT8,
            16 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT16,
            32 if spec.rounds_to_tf32 => DataType::CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
            32 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT32,
            64 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT64,
            bits => return Err(Error::argument(format!("a tensor map has no elements of {bits} bits"))),
        };
        let swizzle = match spec.swizzle_bytes {
            0 => Swizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
            32 => Swizzle::CU_TENSOR_MAP_SWIZZLE_32B,
            64 => Swizzle::CU_TENSOR_MAP_SWIZZLE_64B,
            128 => Swizzle::CU_TENSOR_MAP_SWIZZLE_128B,
            bytes => return Err(Error::argument(format!("a tensor map has no swizzle of {bytes} bytes"))),
        };
        Ok(Self { data_type, swizzle, promotion: sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B })
    }
}

pub(crate) fn encode_tensor_map(device: &Device, spec: &TensorMapSpec) -> Result<TensorMap> {
    let TensorMapCodes { data_type, swizzle, promotion } = TensorMapCodes::of(spec)?;
    device.bind()?;
    let mut map = TensorMap::zeroed();
    // SAFETY: `map` has the size and alignment of a `CUtensorMap`, and each array has the length that rank 3 asks for.
    let status = unsafe {
        sys::cuTensorMapEncodeTiled(
            (&raw mut map).cast(),
            data_type,
            3,
            spec.address as *mut _,
            spec.extent.as_ptr(),
            spec.stride_bytes.as_ptr(),
            spec.box_extent.as_ptr(),
            [1; 3].as_ptr(),
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            swizzle,
            promotion,
            sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    };
    status.result().or_failed(format_args!("encode {spec:?}"))?;
    Ok(map)
}
