//! The end of a fragment shader: depth and colour exports, as [`PsEpilogInfo`] describes.

use scoria_hw::regs::ExportFormat;
use scoria_ir::{Builder, Slot, Type, Value};
use scoria_isa::{Export, ExportTarget, Isa, Opcode};
use smallvec::SmallVec;

use super::outputs::{Outputs, export_of};
use crate::{ColorExportInfo, CoverageAlpha, IntegerClamp, PixelExports, PsEpilogInfo, amd};

const NONE: Value = Value::NONE;

pub(super) fn export(
    b: &mut Builder,
    isa: Isa,
    info: &PsEpilogInfo,
    outputs: &Outputs,
    early_tests: bool,
    must_export: bool,
) -> PixelExports {
    let color = |target: u8| {
        let (slot, location) = if info.dual_source && target == 1 {
            (Slot::SecondSource, 0)
        } else {
            (Slot::Generic, info.targets[usize::from(target)].location)
        };
        [0, 1, 2, 3].map(|channel| outputs.get((slot, location, channel)))
    };
    // Early tests are over by the time that the shader could give them a depth or a reference.
    let [depth, stencil] = [Slot::FragDepth, Slot::StencilRef]
        .map(|slot| if early_tests { NONE } else { outputs.built_in(slot, 0) });
    let sample_mask = outputs.built_in(Slot::SampleMask, 0);
    let coverage_alpha = match info.coverage_alpha {
        CoverageAlpha::Color => NONE,
        CoverageAlpha::DepthIfExported if [depth, stencil, sample_mask] == [NONE; 3] => NONE,
        CoverageAlpha::DepthIfExported | CoverageAlpha::Depth => color(0)[3],
    };
    let (depth_format, depth_export) =
        depth_export(b, [depth, stencil, sample_mask, coverage_alpha]);
    // The depth goes first, since it may hold the alpha that decides which samples get the colours.
    let mut list: SmallVec<[(Export, [Value; 4]); 4]> = depth_export.into_iter().collect();

    let (mut colors, mut count) = ([ExportFormat::SPI_SHADER_ZERO; _], 0);
    for (target, &target_info) in (0..).zip(&info.targets) {
        let Some(format) = target_info.format else { continue };
        let mut values = color(target);
        if info.dual_source && target < 2 {
            // Blending waits for both sources, written or not.
            values = values.map(|value| value.get().unwrap_or_else(|| b.u32(0)));
        }
        let is_integer = matches!(
            format,
            ExportFormat::SPI_SHADER_UINT16_ABGR | ExportFormat::SPI_SHADER_SINT16_ABGR
        );
        if info.alpha_to_one && !is_integer && values != [NONE; 4] {
            values[3] = b.f32(1.0);
        }
        let (export, values) =
            color_export(b, ExportTarget::Color(count), target_info, format, values);
        if export.enable != 0 {
            list.push((export, values));
            colors[usize::from(target)] = format;
            count += 1;
        }
    }
    let only_lanes = list.is_empty() && must_export;
    if only_lanes {
        let has_null = isa.features().parameter_exports;
        let target = if has_null { ExportTarget::Null } else { ExportTarget::Color(0) };
        list.push((export_of(target, [NONE; 4]), [NONE; 4]));
    }
    let mut rest = &list[..];
    while let Some(&(export, values)) = rest.split_off_first() {
        let is_pair = info.exchanges_sources && export.target == ExportTarget::Color(0);
        let second = if is_pair { rest.split_off_first() } else { None };
        let export = Export { done: rest.is_empty(), valid_mask: rest.is_empty(), ..export };
        match second {
            Some(&(_, second)) => amd::export_dual_source(b, export, [values, second]),
            None => amd::export(b, export, values),
        }
    }
    PixelExports {
        colors,
        only_lanes,
        depth_format,
        depth: depth.is_some(),
        stencil: stencil.is_some(),
        sample_mask: sample_mask.is_some(),
        coverage_alpha: coverage_alpha.is_some(),
    }
}

/// The narrowest export of a depth, a stencil reference, a sample mask and an alpha.
fn depth_export(
    b: &mut Builder,
    values: [Value; 4],
) -> (ExportFormat, Option<(Export, [Value; 4])>) {
    let [depth, stencil, sample_mask, alpha] = values;
    let (format, values) = match values.map(Value::is_some) {
        [false, false, false, false] => return (ExportFormat::SPI_SHADER_ZERO, None),
        [_, false, false, false] => (ExportFormat::SPI_SHADER_32_R, values),
        [_, true, false, false] => (ExportFormat::SPI_SHADER_32_GR, values),
        [_, false, false, true] => (ExportFormat::SPI_SHADER_32_AR, [depth, alpha, NONE, NONE]),
        [false, _, true, false] => {
            let stencil = stencil.get().map_or(NONE, |stencil| b.shl_imm(stencil, 16));
            return (
                ExportFormat::SPI_SHADER_UINT16_ABGR,
                Some(compressed(ExportTarget::Depth, [stencil, sample_mask])),
            );
        }
        _ => (ExportFormat::SPI_SHADER_32_ABGR, values),
    };
    (format, Some((export_of(ExportTarget::Depth, values), values)))
}

/// An export of two pairs of 16-bit values.
fn compressed(target: ExportTarget, [low, high]: [Value; 2]) -> (Export, [Value; 4]) {
    (
        Export { compressed: true, ..export_of(target, [low, low, high, high]) },
        [low, high, NONE, NONE],
    )
}

fn color_export(
    b: &mut Builder,
    target: ExportTarget,
    info: ColorExportInfo,
    format: ExportFormat,
    color: [Value; 4],
) -> (Export, [Value; 4]) {
    let whole = |values| (export_of(target, values), values);
    let [red, green, _, alpha] = color;
    let (opcode, color) = match format {
        ExportFormat::SPI_SHADER_32_R => return whole([red, NONE, NONE, NONE]),
        ExportFormat::SPI_SHADER_32_GR => return whole([red, green, NONE, NONE]),
        ExportFormat::SPI_SHADER_32_AR => return whole([red, alpha, NONE, NONE]),
        ExportFormat::SPI_SHADER_32_ABGR => return whole(color),
        ExportFormat::SPI_SHADER_FP16_ABGR => (Opcode::VCvtPkrtzF16F32, color),
        ExportFormat::SPI_SHADER_UNORM16_ABGR => (Opcode::VCvtPknormU16F32, color),
        ExportFormat::SPI_SHADER_SNORM16_ABGR => (Opcode::VCvtPknormI16F32, color),
        ExportFormat::SPI_SHADER_UINT16_ABGR => {
            (Opcode::VCvtPkU16U32, clamp(b, color, info.clamp, false))
        }
        ExportFormat::SPI_SHADER_SINT16_ABGR => {
            (Opcode::VCvtPkI16I32, clamp(b, color, info.clamp, true))
        }
        _ => return whole([NONE; 4]),
    };
    let pairs = [[color[0], color[1]], [color[2], color[3]]].map(|pair| {
        if pair == [NONE; 2] {
            return NONE;
        }
        let pair = pair.map(|value| value.get().unwrap_or_else(|| b.undef(Type::B32)));
        amd::alu(b, opcode, &pair)
    });
    compressed(target, pairs)
}

fn clamp(b: &mut Builder, color: [Value; 4], clamp: IntegerClamp, is_signed: bool) -> [Value; 4] {
    let widths = match clamp {
        IntegerClamp::None => return color,
        IntegerClamp::Bits8 => [8; 4],
        IntegerClamp::Bits10 => [10, 10, 10, 2],
    };
    std::array::from_fn(|channel| match (color[channel], widths[channel]) {
        (NONE, _) => NONE,
        (value, width) if is_signed => {
            let (least, most) = (b.i32(-1 << (width - 1)), b.i32((1 << (width - 1)) - 1));
            let raised = b.imax(value, least);
            b.imin(raised, most)
        }
        (value, width) => b.umin_imm(value, (1 << width) - 1),
    })
}
