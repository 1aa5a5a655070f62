//! Which values a compiled shader asks the command stream for.

use std::sync::Arc;

use scoria_binary::UserData;
use scoria_hw::chip::Card;
use scoria_ir::{Builder, Memory, Resource, ResourceKind, Shader, Stage, Value};
use scoria_pipeline::{
    Binary, BindingDesc, Capture, Compiler, DescriptorKind, Error, SetLayout, StateKey,
};
use scoria_spirv::{BindingPoint, BoundShader};

/// A compute shader that stores the sum of some push constants to a buffer in each of some sets,
/// compiled for a layout of `layout_sets`.
fn compile(sets: u32, push_dwords: u32, layout_sets: usize) -> Result<Binary, Error> {
    let mut b = Builder::new();
    let (zero, pushed) = (b.u32(0), b.push_constants(0, push_dwords));
    let sum = pushed.into_iter().fold(zero, |sum, dword| b.iadd(sum, dword));
    (0..sets).for_each(|set| b.store(Memory::buffer(set as u16), Value::NONE, zero, sum));
    let mut shader = Shader::new(Stage::Compute, b.finish());
    // The last resource is declared, but neither used nor in the layout.
    let bindings: Vec<_> = (0..sets).chain([99]).map(|set| BindingPoint::new(set, 0)).collect();
    shader.resources = vec![Resource::new(ResourceKind::StorageBuffer); bindings.len()];

    let set = SetLayout::new(vec![BindingDesc::new(0, DescriptorKind::StorageBuffer, 1)]).unwrap();
    let mut state = StateKey::default();
    state.layout.sets = vec![Some(Arc::new(set)); layout_sets];
    Ok(Compiler::new(Card::NAVI21)
        .compile_ir(vec![BoundShader { shader, bindings }], &state, Capture::default())?
        .shaders
        .remove(0))
}

fn in_registers(binary: &Binary) -> Vec<UserData> {
    binary.user_data.iter().map(|sgpr| sgpr.value).collect()
}

#[test]
fn a_few_push_constants_need_no_memory() {
    let binary = compile(1, 2, 4).unwrap();
    assert_eq!(
        in_registers(&binary),
        [UserData::Set(0), UserData::PushConstant(0), UserData::PushConstant(1)]
    );
}

#[test]
fn sets_that_find_no_register_are_spilled() {
    let binary = compile(32, 64, 32).unwrap();
    let mut all = in_registers(&binary);
    assert!(
        all.len() <= 16
            && all.contains(&UserData::PushConstants)
            && all.contains(&UserData::SpillTable)
    );
    all.extend(&binary.spilled_user_data);
    assert!((0..32).all(|set| all.contains(&UserData::Set(set))), "{all:?}");
}

#[test]
fn a_binding_that_is_used_must_be_in_the_layout() {
    assert!(matches!(compile(2, 0, 1), Err(Error::MissingBinding { set: 1, binding: 0 })));
}
