//! The products of cooperative matrices that shaders may ask for.

use ash::vk::{self, ComponentTypeKHR as Type};
use scoria_pipeline::{Ability, MATRIX_SIDE};
use scoria_runtime::{Capacity, Enumeration};

use super::PhysicalDevice;

/// The types of the two factors and of the sum, and whether that saturates. All are equally fast but for those that do.
fn products() -> impl Iterator<Item = ([Type; 3], bool)> {
    let floats =
        [Type::FLOAT16, Type::FLOAT32].map(|sum| ([Type::FLOAT16, Type::FLOAT16, sum], false));
    let bytes = [Type::UINT8, Type::SINT8];
    let integers = move |(sum, saturates)| {
        bytes.into_iter().flat_map(move |left| bytes.map(|right| ([left, right, sum], saturates)))
    };
    // The CTS's `op_constant_null` cases crash if the last product saturates.
    let sums = [(Type::UINT32, false), (Type::SINT32, true), (Type::SINT32, false)];
    floats.into_iter().chain(sums.into_iter().flat_map(integers))
}

pub fn get_matrix_properties(
    device: &PhysicalDevice,
    _: Capacity,
    out: Enumeration<vk::CooperativeMatrixPropertiesKHR>,
) -> vk::Result {
    let offered: Vec<_> = products().filter(|_| device.can(Ability::MatrixProduct)).collect();
    out.fill_with(offered, |out, ([left, right, sum], saturates)| {
        (out.m_size, out.n_size, out.k_size) = (MATRIX_SIDE, MATRIX_SIDE, MATRIX_SIDE);
        (out.a_type, out.b_type, out.c_type, out.result_type) = (left, right, sum, sum);
        (out.saturating_accumulation, out.scope) = (saturates.into(), vk::ScopeKHR::SUBGROUP);
    })
}
