//! What shaders may ask of floats, and which dot products are single instructions.

use ash::vk;
use scoria_pipeline::Ability;
use scoria_runtime::Reply;

use super::PhysicalDevice;

impl PhysicalDevice {
    pub(crate) fn can(&self, ability: Ability) -> bool {
        ability.is_on(self.info.card.chip)
    }
}

pub(super) fn report(device: &PhysicalDevice, out: &mut Reply<vk::PhysicalDeviceProperties2>) {
    if let Some(floats) = out.find::<vk::PhysicalDeviceFloatControlsProperties>() {
        *floats =
            vk::PhysicalDeviceFloatControlsProperties { p_next: floats.p_next, ..float_controls() };
    }
    if let Some(dots) = out.find::<vk::PhysicalDeviceShaderIntegerDotProductProperties>() {
        *dots = vk::PhysicalDeviceShaderIntegerDotProductProperties {
            p_next: dots.p_next,
            ..dot_products(device)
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

fn dot_products(
    device: &PhysicalDevice,
) -> vk::PhysicalDeviceShaderIntegerDotProductProperties<'static> {
    let [mixed, short] = [Ability::MixedByteDot, Ability::ShortDot].map(|it| device.can(it));
    vk::PhysicalDeviceShaderIntegerDotProductProperties::default()
        .integer_dot_product8_bit_unsigned_accelerated(true)
        .integer_dot_product8_bit_signed_accelerated(true)
        .integer_dot_product8_bit_mixed_signedness_accelerated(mixed)
        .integer_dot_product4x8_bit_packed_unsigned_accelerated(true)
        .integer_dot_product4x8_bit_packed_signed_accelerated(true)
        .integer_dot_product4x8_bit_packed_mixed_signedness_accelerated(mixed)
        .integer_dot_product16_bit_unsigned_accelerated(short)
        .integer_dot_product16_bit_signed_accelerated(short)
        .integer_dot_product_accumulating_saturating8_bit_unsigned_accelerated(true)
        .integer_dot_product_accumulating_saturating8_bit_signed_accelerated(true)
        .integer_dot_product_accumulating_saturating8_bit_mixed_signedness_accelerated(mixed)
        .integer_dot_product_accumulating_saturating4x8_bit_packed_unsigned_accelerated(true)
        .integer_dot_product_accumulating_saturating4x8_bit_packed_signed_accelerated(true)
        .integer_dot_product_accumulating_saturating4x8_bit_packed_mixed_signedness_accelerated(
            mixed,
        )
        .integer_dot_product_accumulating_saturating16_bit_unsigned_accelerated(short)
        .integer_dot_product_accumulating_saturating16_bit_signed_accelerated(short)
}
