//! Turning the graphics shader objects that are bound into the two halves of a pipeline.

use std::sync::{Arc, Weak};

use scoria_gpu::Piece;
use scoria_pipeline::Half;

use super::{Code, FRAGMENT, GRAPHICS_STAGES, MESH, VERTEX};
use crate::command::CommandBuffer;
use crate::device::DeviceState;
use crate::error::Result;
use crate::pipeline::key;
use crate::pipeline::shaders::Shaders;

/// Shaders by address.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Combination {
    shaders: [usize; GRAPHICS_STAGES],
}

pub(super) struct Combined {
    /// Keeps the addresses from being used again.
    members: Vec<Weak<Code>>,
    geometry: Arc<Piece>,
    primitive_id: bool,
    shaders: Arc<Shaders>,
}

/// The graphics shader objects of a command buffer.
#[derive(Default)]
pub struct BoundObjects {
    stages: [Option<Arc<Code>>; GRAPHICS_STAGES],
    /// What the last draw used.
    current: Option<Combination>,
}

impl BoundObjects {
    #[inline]
    pub fn can_draw(&self) -> bool {
        self.source().is_some()
    }

    /// The shader that the vertices come from.
    #[inline]
    fn source(&self) -> Option<&Code> {
        self.stages[VERTEX].as_deref().or(self.stages[MESH].as_deref())
    }

    #[inline]
    pub fn unbind(&mut self) {
        if self.stages.iter().any(Option::is_some) {
            *self = BoundObjects::default();
        }
    }

    pub(super) fn bind(&mut self, position: usize, code: Option<Arc<Code>>) {
        (self.stages[position], self.current) = (code, None);
    }

    fn combination(&self) -> Combination {
        Combination {
            shaders: self
                .stages
                .each_ref()
                .map(|code| code.as_ref().map_or(0, |code| Arc::as_ptr(code).addr())),
        }
    }

    fn combine(
        &self,
        device: &DeviceState,
        source: &Code,
        wanted: Combination,
    ) -> Result<Arc<Shaders>> {
        let mut known = source.combinations.lock();
        if let Some(combined) = known.get(&wanted) {
            return Ok(combined.shaders.clone());
        }
        let fragment = match self.stages[FRAGMENT].as_ref().and_then(|code| code.alone.clone()) {
            Some(compiled) => compiled,
            None => {
                source
                    .compile(
                        device,
                        &key::half(Vec::new(), source.state.clone(), Half::Fragment, false),
                    )?
                    .1
            }
        };
        let primitive_id = fragment.pipeline.interface.reads_primitive_id();
        let without_fragment = |mut combination: Combination| {
            combination.shaders[FRAGMENT] = 0;
            combination
        };
        let shared = known.iter().find(|&(&other, combined)| {
            without_fragment(other) == without_fragment(wanted)
                && combined.primitive_id == primitive_id
        });
        let stages: Vec<_> =
            self.stages[..FRAGMENT].iter().flatten().map(|code| code.stage.clone()).collect();
        let alone = source.alone.as_ref().filter(|_| stages.len() == 1 && !primitive_id);
        let geometry = match alone.or(shared.map(|(_, combined)| &combined.geometry)) {
            Some(compiled) => compiled.clone(),
            None => {
                let mut state = source.state.clone();
                let others = self.stages[..FRAGMENT].iter().flatten();
                others.for_each(|code| state.layout.complete_from(&code.state.layout));
                let key = key::half(stages, state, Half::Geometry, primitive_id);
                source.compile(device, &key)?.1
            }
        };
        let shaders = Shaders::new([geometry.clone(), fragment]);
        let members = self.stages.iter().flatten().map(Arc::downgrade).collect();
        known.retain(|_, combined| combined.members.iter().all(|member| member.strong_count() > 0));
        known
            .insert(wanted, Combined { members, geometry, primitive_id, shaders: shaders.clone() });
        Ok(shaders)
    }
}

impl CommandBuffer {
    /// Binds what the shader objects, if there are any, amount to. A draw goes ahead only if this says so.
    #[inline(never)]
    pub fn combine_objects(&mut self) -> bool {
        let Some(source) = self.objects.source() else { return true };
        let wanted = self.objects.combination();
        if self.objects.current == Some(wanted) {
            return true;
        }
        // A combination that was refused would be compiled, and reported, again at each draw.
        match self.status().and_then(|()| self.objects.combine(&self.device, source, wanted)) {
            Ok(shaders) => {
                self.objects.current = Some(wanted);
                self.bind_shaders(Some(shaders));
                true
            }
            Err(error) => {
                self.fail(error);
                false
            }
        }
    }
}
