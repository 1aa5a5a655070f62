//! What shaders may ask of floats, and which dot products are single instructions.

use ash::vk;
use scoria_runtime::Reply;

pub(super) fn report(out: &mut Reply<vk::PhysicalDeviceProperties2>) {
    if let Some(floats) = out.find::<vk::PhysicalDeviceFloatControlsProperties>() {
        *floats =
            vk::PhysicalDeviceFloatControlsProperties { p_next: floats.p_next, ..float_controls() };
    }
    if let Some(dots) = out.find::<vk::PhysicalDeviceShaderIntegerDotProductProperties>() {
        *dots = vk::PhysicalDeviceShaderIntegerDotProductProperties {
            p_next: dots.p_next,
            ..dot_products()
        };
    }
}

pub(super) fn float_controls() -> vk::PhysicalDeviceFloatControlsProperties<'static> {
    // The mode register has one setting for 32 bits, and one for both 16 and 64.
    let independence = vk::ShaderFloatControlsIndependence::TYPE_32_ONLY;
    vk::PhysicalDeviceFloatControlsProperties::default()
        .denorm_behavior_independence(independence)
        .rounding_mode_independence(independence)
        .shader_signed_zero_inf_nan_preserve_float16(true)
        .shader_signed_zero_inf_nan_preserve_float32(true)
        .shader_signed_zero_inf_nan_preserve_float64(true)
        .shader_denorm_preserve_float16(true)
        .shader_denorm_preserve_float32(true)
        .shader_denorm_preserve_float64(true)
        .shader_denorm_flush_to_zero_float16(true)
        .shader_denorm_flush_to_zero_float32(true)
        .shader_denorm_flush_to_zero_float64(true)
        .shader_rounding_mode_rte_float16(true)
        .shader_rounding_mode_rte_float32(true)
        .shader_rounding_mode_rte_float64(true)
        .shader_rounding_mode_rtz_float16(true)
        .shader_rounding_mode_rtz_float32(true)
        .shader_rounding_mode_rtz_float64(true)
}

pub(super) fn dot_products() -> vk::PhysicalDeviceShaderIntegerDotProductProperties<'static> {
    vk::PhysicalDeviceShaderIntegerDotProductProperties::default()
        .integer_dot_product8_bit_unsigned_accelerated(true)
        .integer_dot_product8_bit_signed_accelerated(true)
        .integer_dot_product4x8_bit_packed_unsigned_accelerated(true)
        .integer_dot_product4x8_bit_packed_signed_accelerated(true)
}
