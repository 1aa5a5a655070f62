//! Y'CbCr conversion. The texture unit knows nothing of it, so a sample through such a sampler
//! becomes one sample of each plane and some arithmetic.

use scoria_compiler::ResourceInfo;
use scoria_ir::{Builder, Image, ImageOperands, Op, Shader, Source, Type, Value, rewrite};

use crate::{IMAGE_DESCRIPTOR_BYTES, ImmutableSampler, YcbcrConversion, YcbcrModel, YcbcrSource};

const MAX_PLANES: u16 = 3;

/// A resource whose samplers convert.
pub(crate) struct Converted {
    resource: usize,
    /// Of each element, or one for all.
    conversions: Vec<Option<YcbcrConversion>>,
}

impl Converted {
    pub fn of(resource: usize, samplers: &[ImmutableSampler]) -> Option<Converted> {
        let conversions = || samplers.iter().map(|sampler| sampler.ycbcr);
        conversions()
            .any(|it| it.is_some())
            .then(|| Converted { resource, conversions: conversions().collect() })
    }
}

/// Rewrites the samples that need it. The later planes become new resources of the shader.
pub(crate) fn lower(
    shader: &mut Shader,
    converted: &[Converted],
    resources: &mut Vec<ResourceInfo>,
) {
    if converted.is_empty() {
        return;
    }
    let first_added = resources.len() as u16;
    for &Converted { resource, .. } in converted {
        let whole = resources[resource];
        for plane in 0..MAX_PLANES {
            let offset = whole.offset + u32::from(plane) * IMAGE_DESCRIPTOR_BYTES;
            resources.push(ResourceInfo { offset, ..whole });
            shader.resources.push(shader.resources[resource]);
            let names = &mut shader.sources.resources;
            names.extend(names.get(resource).cloned());
        }
    }
    rewrite(shader, |b, source| {
        let handle = matches!(source.inst.op, Op::ImageSample | Op::ImageSampleLod)
            .then(|| ImageOperands::from_args(source.args).image)?;
        let resource = usize::from(b.handle_resource(handle)?);
        let position = converted.iter().position(|it| it.resource == resource)?;
        let first_plane = first_added + position as u16 * MAX_PLANES;
        let conversion = match converted[position].conversions[..] {
            [only] => only?,
            // Vulkan allows only constant indices into an array of these samplers.
            ref all => (*all.get(b.as_const(b.args(handle)[0]).unwrap_or(0) as usize)?)?,
        };
        let color = sample_planes(b, source, first_plane, conversion);
        let color = to_rgb(b, color, conversion);
        Some(b.vector(&color[..source.inst.ty.components() as usize]))
    });
}

/// Gives Cr, Y', Cb and alpha.
fn sample_planes(
    b: &mut Builder,
    source: Source<'_>,
    first_plane: u16,
    conversion: YcbcrConversion,
) -> [Value; 4] {
    let (image, operands) = (Image::from(source.inst.imm), ImageOperands::from_args(source.args));
    let chroma =
        ImageOperands { coordinate: chroma_coordinate(b, image, operands, conversion), ..operands };
    let (ty, element) = (source.inst.ty.element(), b.args(operands.image)[0]);
    conversion.sources.map(|from| match from {
        YcbcrSource::Zero => b.float(ty, 0.0),
        YcbcrSource::One => b.float(ty, 1.0),
        YcbcrSource::Plane { plane, channel } => {
            let handle = b.handle(first_plane + u16::from(plane), element);
            let operands =
                ImageOperands { image: handle, ..if plane == 0 { operands } else { chroma } };
            let texel = b.image(source.inst.op, ty.with_components(4), image, operands);
            b.extract(texel, channel.into())
        }
    })
}

/// The texture unit takes a chroma sample to lie midway between two luma samples. One that is sited
/// on the first of them is found half a luma texel further on.
fn chroma_coordinate(
    b: &mut Builder,
    image: Image,
    operands: ImageOperands,
    conversion: YcbcrConversion,
) -> Value {
    let mut coordinate = b.components(operands.coordinate);
    let query = ImageOperands { image: operands.image, ..ImageOperands::default() };
    let size = b.image(Op::ImageSize, b.ty(operands.coordinate), image, query);
    for (axis, position) in
        coordinate.iter_mut().enumerate().take(2).filter(|&(axis, _)| conversion.cosited[axis])
    {
        let texels = b.extract(size, axis as u32);
        let texels = b.convert(Op::UToF, Type::B32, texels);
        let (texel, half) = (b.frcp(texels), b.f32(0.5));
        *position = b.ffma(texel, half, *position);
    }
    b.vector(&coordinate)
}

/// Range expansion and model conversion, from the specification's chapter on image operations.
fn to_rgb(b: &mut Builder, color: [Value; 4], conversion: YcbcrConversion) -> [Value; 4] {
    if conversion.model == YcbcrModel::Rgb {
        return color;
    }
    let steps = f64::from(1u32 << conversion.bits);
    let (largest, unit) = (steps - 1.0, steps / 256.0);
    let [luma_zero, luma_range, chroma_range] = if conversion.narrow_range {
        [16.0 * unit, 219.0 * unit, 224.0 * unit]
    } else {
        [0.0, largest, largest]
    };
    let mut expand = |value, zero: f64, range: f64| {
        let scaled = b.fmul_imm(value, largest / range);
        b.fadd_imm(scaled, -zero / range)
    };
    let [cr, cb] = [color[0], color[2]].map(|chroma| expand(chroma, steps / 2.0, chroma_range));
    let (y, alpha) = (expand(color[1], luma_zero, luma_range), color[3]);
    // The shares of red and blue in luma.
    let (kr, kb) = match conversion.model {
        YcbcrModel::Rgb | YcbcrModel::Identity => return [cr, y, cb, alpha],
        YcbcrModel::Bt709 => (0.2126, 0.0722),
        YcbcrModel::Bt601 => (0.299, 0.114),
        YcbcrModel::Bt2020 => (0.2627, 0.0593),
    };
    let (to_red, to_blue, kg) = (2.0 - 2.0 * kr, 2.0 - 2.0 * kb, 1.0 - kr - kb);
    let mut add = |sum, chroma, weight: f64| {
        let term = b.fmul_imm(chroma, weight);
        b.fadd(sum, term)
    };
    let green = add(y, cr, -kr * to_red / kg);
    [add(y, cr, to_red), add(green, cb, -kb * to_blue / kg), add(y, cb, to_blue), alpha]
}
