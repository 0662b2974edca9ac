//! Makes 4-bit weights of a block's tensors, whether those are GPTQ's, AWQ's or plain floats.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use tile_cuda::weights::{Axes, Format, Groups, QuantisedWeights, Tensor, ZeroPoints};
use tile_cuda::{ElementType, bf16, u4};

use crate::common::{Checkpoint, Weights};

const DEFAULT_GROUP_SIZE: i64 = 128;

/// What the tensors do not say of themselves.
#[derive(Default)]
pub(crate) struct Settings {
    pub(crate) group_size: Option<i64>,
    pub(crate) is_gptq_v2: bool,
}

pub(crate) struct Layer {
    pub(crate) quantised: QuantisedWeights<u4, bf16>,
    /// N by K, if the file has them.
    pub(crate) original: Option<Vec<bf16>>,
}

impl Settings {
    /// With what the model's configuration adds, if there is one.
    pub(crate) fn completed(self, config: &Path) -> Result<Self> {
        if !config.is_file() {
            return Ok(self);
        }
        let read = || anyhow::Ok(serde_json::from_slice::<serde_json::Value>(&fs::read(config)?)?);
        let quantisation = &read().with_context(|| format!("cannot read {}", config.display()))?["quantization_config"];
        let refuse = |key: &str, wanted: &str| {
            anyhow!("{} has a `{key}` of {}, but this reads only {wanted}", config.display(), quantisation[key])
        };
        let given = |key: &str| Some(&quantisation[key]).filter(|value| !value.is_null());
        let text = |key: &str| Some(given(key)?.as_str()?.to_lowercase());

        ensure!(given("bits").is_none_or(|bits| bits == 4), refuse("bits", "4"));
        // AWQ calls its order of packing `version`, and GPTQ's tools `checkpoint_format` or `format`.
        let is_awq = text("quant_method").is_some_and(|method| method == "awq");
        let keys: &[_] = if is_awq { &["version"] } else { &["checkpoint_format", "format"] };
        let mut is_gptq_v2 = self.is_gptq_v2;
        if let Some(key) = keys.iter().find(|key| given(key).is_some()) {
            match text(key).as_deref() {
                Some("gptq" | "gemm") => {}
                Some("gptq_v2") => is_gptq_v2 = true,
                _ => return Err(refuse(key, "GPTQ's `gptq` and `gptq_v2`, and AWQ's `gemm`")),
            }
        }
        let stated = given("group_size").map(|size| size.as_i64().ok_or_else(|| refuse("group_size", "an integer")));
        Ok(Self { group_size: self.group_size.map(Ok).or(stated).transpose()?, is_gptq_v2 })
    }
}

/// The gate, up and down.
pub(crate) fn read_block(checkpoint: &Checkpoint<'_>, block: &str, settings: &Settings) -> Result<[Layer; 3]> {
    let read = |layer: &str| {
        let name = format!("{block}.{layer}");
        read_layer(checkpoint, &name, settings).context(name)
    };
    let layers = [read("gate_proj")?, read("up_proj")?, read("down_proj")?];
    let [gate, up, down] = layers.each_ref().map(|layer| [layer.quantised.rows(), layer.quantised.columns()]);
    ensure!(
        gate == up && down == [up[1], up[0]] && !up.contains(&0),
        "{block} is no MLP: as [inputs, outputs], gate_proj is {gate:?}, up_proj {up:?} and down_proj {down:?}"
    );
    Ok(layers)
}

fn read_layer(checkpoint: &Checkpoint<'_>, name: &str, settings: &Settings) -> Result<Layer> {
    let part = |part: &str| checkpoint.tensor(&format!("{name}.{part}"));
    let size = settings.group_size.unwrap_or(DEFAULT_GROUP_SIZE);
    let groups = Groups::from_size(size)?;
    let (start, origin, quantised, original);
    if part("qweight").is_ok() || part("scales").is_ok() {
        let (qweight, qzeros, scales, g_idx) = (part("qweight")?, part("qzeros")?, part("scales")?, part("g_idx").ok());
        // AWQ packs along N, and GPTQ along K.
        let format = match (qweight.shape().last(), scales.shape().last()) {
            (Some(words), Some(&columns)) if words.checked_mul(8) == Some(columns) => Format::Awq,
            _ if settings.is_gptq_v2 => Format::GptqV2,
            _ => Format::Gptq,
        };
        let (groups, grouping) = match &g_idx {
            Some(g_idx) => (Groups::Indexed(tensor("g_idx", g_idx)?), "its g_idx".to_string()),
            None => (groups, format!("group size {size}")),
        };
        let [qweight, qzeros, scales] =
            [tensor("qweight", &qweight)?, tensor("qzeros", &qzeros)?, tensor("scales", &scales)?];
        (start, origin, original) = (Instant::now(), format!("imported as {format:?} with {grouping}"), None);
        quantised = QuantisedWeights::import(format, qweight, qzeros, scales, groups)?;
    } else {
        let Weights { values, outputs, inputs } = checkpoint.weights(&format!("{name}.weight"))?;
        (start, origin) = (Instant::now(), format!("rounded to nearest with group size {size}"));
        let weights = Tensor::new(&values, &[outputs, inputs]);
        quantised = QuantisedWeights::round_to_nearest(weights, Axes::NByK, groups, ZeroPoints::PerGroup)?;
        original = Some(values);
    }
    println!("{name}: {} -> {}, {origin} in {:.0?}", quantised.rows(), quantised.columns(), start.elapsed());
    Ok(Layer { quantised, original })
}

fn tensor<'a>(name: &str, view: &TensorView<'a>) -> Result<Tensor<'a>> {
    let element = match view.dtype() {
        Dtype::F16 => ElementType::F16,
        Dtype::BF16 => ElementType::Bf16,
        Dtype::F32 => ElementType::F32,
        Dtype::I32 => ElementType::I32,
        Dtype::U32 => ElementType::U32,
        Dtype::I64 => ElementType::I64,
        other => bail!("`{name}` holds {other}, which no tensor of GPTQ or AWQ does"),
    };
    Ok(Tensor::from_bytes(element, view.data(), view.shape()))
}

#[cfg(test)]
mod tests {
    use super::*;

    type Part = (&'static str, Dtype, [usize; 2], Vec<u8>);

    /// Reads a block of three like layers of these parts, from a file less its last `cut` bytes.
    fn read(parts: &[Part], config: &str, cut: usize) -> Result<Vec<f32>> {
        let view =
            |(_, dtype, shape, data): &Part| TensorView::new(*dtype, shape.to_vec(), data.clone().leak()).unwrap();
        let named = |layer| parts.iter().map(move |part| (format!("m.{layer}_proj.{}", part.0), view(part)));
        let bytes = safetensors::serialize(["gate", "up", "down"].into_iter().flat_map(named), None)?;
        let folder = tempfile::tempdir()?;
        let [file, config_file] = ["model.safetensors", "config.json"].map(|name| folder.path().join(name));
        fs::write(&file, &bytes[..bytes.len() - cut])?;
        fs::write(&config_file, config)?;
        let settings = Settings::default().completed(&config_file)?;
        let [gate, ..] = Checkpoint::read(&file, |checkpoint| read_block(checkpoint, "m", &settings))?;
        Ok(gate.quantised.dequantise(Axes::KByN)[..3].iter().map(|weight| weight.to_f32()).collect())
    }

    /// A layer of 8 by 8, with scales of 1 and stored zeros of 1.
    fn quantised(shape: [usize; 2]) -> [Part; 3] {
        [
            ("qweight", Dtype::I32, shape, 0x7654_3210u32.to_le_bytes().repeat(8)),
            ("qzeros", Dtype::I32, [1, 1], vec![0x11; 4]),
            ("scales", Dtype::F16, [1, 8], [0x00, 0x3c].repeat(8)),
        ]
    }

    #[test]
    fn the_shapes_and_the_configuration_tell_the_formats_apart() -> Result<()> {
        let v2 = r#"{"quantization_config": {"checkpoint_format": "gptq_v2", "group_size": -1}}"#;
        assert_eq!(read(&quantised([1, 8]), "{}", 0)?, [-2.0; 3]);
        assert_eq!(read(&quantised([1, 8]), v2, 0)?, [-1.0; 3]);
        assert_eq!(read(&quantised([1, 8]), &v2.replace("checkpoint_", ""), 0)?, [-1.0; 3]);
        assert_eq!(read(&quantised([8, 1]), "{}", 0)?, [-1.0, 3.0, 0.0]);
        assert_eq!(read(&[("weight", Dtype::BF16, [8, 8], [0x80, 0x3f].repeat(64))], "{}", 0)?, [1.0; 3]);
        Ok(())
    }

    #[test]
    fn what_is_no_block_is_refused_with_the_reason() {
        let (gptq, groups_of_4) = (quantised([1, 8]), r#"{"quantization_config": {"group_size": 4}}"#);
        let configured = |fields: &str| read(&gptq, &format!(r#"{{"quantization_config": {{{fields}}}}}"#), 0);
        for (result, reason) in [
            (configured(r#""bits": 8"#), "has a `bits` of 8, but this reads only 4"),
            (configured(r#""group_size": "64""#), "reads only an integer"),
            (configured(r#""checkpoint_format": "marlin""#), "`checkpoint_format` of \"marlin\""),
            (configured(r#""quant_method": "awq", "version": "GEMV""#), "`version` of \"GEMV\""),
            (read(&gptq, "{}", 1), "is truncated"),
            (read(&gptq[..2], "{}", 0), "has no tensor \"m.gate_proj.scales\""),
            (read(&[], "{}", 0), "has no tensor \"m.gate_proj.weight\""),
            (read(&gptq, "{", 0), "config.json"),
            (read(&gptq, groups_of_4, 0), "m.gate_proj: `scales` has the shape [1, 8], but must have [2, 8]"),
            (read(&[("weight", Dtype::BF16, [2, 4], vec![0; 16])], "{}", 0), "m is no MLP"),
        ] {
            let message = format!("{:#}", result.unwrap_err());
            assert!(message.contains(reason), "{message}");
        }
    }
}
