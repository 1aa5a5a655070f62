//! `--spec ID=VALUE`: the value is read as the type that the shader gives the constant.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use scoria_spirv::reflect::{ConstantType, Reflection};

#[derive(Clone)]
pub struct Setting {
    id: u32,
    value: String,
}

impl FromStr for Setting {
    type Err = Error;

    fn from_str(text: &str) -> Result<Setting> {
        let (id, value) = text.split_once('=').context("expected ID=VALUE, such as 0=64")?;
        let complaint = || format!("`{id}` is not a constant's id, which is a number");
        let id = id.trim().parse().with_context(complaint)?;
        Ok(Setting { id, value: value.trim().to_ascii_lowercase() })
    }
}

/// A setting that no shader takes is a mistake, though Vulkan would pass over it.
pub fn check_used(settings: &[Setting], shaders: &[Reflection]) -> Result<()> {
    for Setting { id, .. } in settings {
        let is_used = shaders.iter().any(|shader| shader.constants.contains_key(id));
        ensure!(is_used, "no shader has a specialization constant with the id {id}");
    }
    Ok(())
}

/// The bits of those of a shader's constants that are set. A later setting replaces an earlier.
pub fn specialize(settings: &[Setting], shader: &Reflection) -> Result<BTreeMap<u32, u64>> {
    let mut set = BTreeMap::new();
    for Setting { id, value } in settings {
        if let Some(&ty) = shader.constants.get(id) {
            let complaint = || format!("constant {id} is {ty}, and cannot be `{value}`");
            set.insert(*id, bits_of(value, ty).with_context(complaint)?);
        }
    }
    Ok(set)
}

fn bits_of(value: &str, ty: ConstantType) -> Option<u64> {
    let within = |number: i128, bits: u32| {
        let mask = u64::MAX.checked_shr(64u32.checked_sub(bits)?)?;
        (-(1 << (bits - 1))..=mask.into()).contains(&number).then_some(number as u64 & mask)
    };
    match (ty, value.strip_prefix("0x")) {
        (ConstantType::Bool, _) => match value {
            "false" | "0" => Some(0),
            "true" | "1" => Some(1),
            _ => None,
        },
        (ConstantType::Integer(bits) | ConstantType::Float(bits), Some(digits)) => {
            within(i128::from_str_radix(digits, 16).ok()?, bits)
        }
        (ConstantType::Integer(bits), None) => within(value.parse().ok()?, bits),
        (ConstantType::Float(16), None) => Some(value.parse::<half::f16>().ok()?.to_bits().into()),
        (ConstantType::Float(32), None) => Some(value.parse::<f32>().ok()?.to_bits().into()),
        (ConstantType::Float(_), None) => Some(value.parse::<f64>().ok()?.to_bits()),
    }
}

#[cfg(test)]
mod tests {
    use ConstantType::{Bool, Float, Integer};

    use super::*;

    #[test]
    fn a_value_takes_the_type_of_its_constant() {
        for (text, ty, bits) in [
            (" 1 = 0X40 ", Integer(32), Some(64)),
            ("1=-1", Integer(16), Some(0xffff)),
            ("1=18446744073709551615", Integer(64), Some(u64::MAX)),
            ("1=True", Bool, Some(1)),
            ("1=1", Float(16), Some(0x3c00)),
            ("1=1", Float(32), Some(0x3f80_0000)),
            ("1=0.5", Float(64), Some(0x3fe << 52)),
            ("1=0x7fc00000", Float(32), Some(0x7fc0_0000)),
            ("1=1.5", Integer(32), None),
            ("1=256", Integer(8), None),
            ("1=-129", Integer(8), None),
            ("1=0,5", Float(32), None),
            ("1=2", Bool, None),
        ] {
            assert_eq!(bits_of(&text.parse::<Setting>().unwrap().value, ty), bits, "{text}: {ty}");
        }
    }
}
