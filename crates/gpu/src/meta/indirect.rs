//! Copies whose addresses and extents are in memory.
//!
//! Each is one dispatch of about as many workgroups as the chip holds, which read the command and then
//! stride over its bytes or tiles. So no earlier dispatch has to size it, and nothing is waited for.

use std::ops::Range;

use scoria_hw::format::Format;
use scoria_ir::{
    Access, Builder, Memory, Resource, ResourceKind, Shader, Slot, Space, Stage, Type, Value,
    Values,
};

use super::image::Side;
use super::packing::unpack;
use super::transfer::Destination;
use super::transfer_shader::{self as shader, At, PARAMETERS};
use super::{Corner, Key};
use crate::{BindPoint, Flush, Plane, Recorder};

const LANES: u32 = 256;
/// What a lane moves at once.
const CHUNK: u32 = 16;
/// The side of what a workgroup writes of an image at once.
const TILE: u32 = 16;
const GROUPS_PER_UNIT: u32 = 4;
/// However many copies there are, one of them may be most of the work.
const MIN_GROUPS: u32 = 8;

fn dwords(b: &mut Builder, address: Value, first: u32, count: u32) -> Values {
    let memory = Memory { access: Access::READ_ONLY, ..Memory::new(Space::Global) };
    let address = b.iadd_imm(address, (4 * first).into());
    let loaded = b.load(Type::vector(32, count), memory, Value::NONE, address);
    b.components(loaded)
}

/// Runs `body` for `first`, `first + step` and so on, below `end`.
fn stride(b: &mut Builder, [first, step, end]: [Value; 3], body: impl FnOnce(&mut Builder, Value)) {
    let next = |b: &mut Builder, now: &[Value]| {
        body(b, now[0]);
        [b.iadd(now[0], step)]
    };
    b.while_loop(&[first], |b, now| b.ult(now[0], end), next);
}

/// The push constants have 64 bits each: the first command, the stride, and the lanes of one copy.
pub(super) fn memory_shader() -> Shader {
    let (mut b, workgroup_size) = (Builder::new(), [LANES, 1, 1]);
    let constants = b.push_constants(0, 6);
    let [first, pitch, lanes] = b.regroup(&constants, Type::B64)[..] else { unreachable!() };
    let [lane, index] = [0, 1].map(|axis| {
        let id = b.global_invocation_id(workgroup_size, axis);
        b.resize_unsigned(Type::B64, id)
    });
    let offset = b.imul(index, pitch);
    let command = b.iadd(first, offset);
    let [from, to, size] = [0, 2, 4].map(|at| {
        let halves = dwords(&mut b, command, at, 2);
        b.pack(halves[0], halves[1])
    });
    let mask = b.u64(!u64::from(CHUNK - 1));
    let (start, bulk) = (b.u64(0), b.and(size, mask));
    for (bytes, start, end) in [(CHUNK, start, bulk), (4, bulk, size)] {
        let [own, step] = [lane, lanes].map(|count| b.imul_imm(count, bytes.into()));
        let own = b.iadd(start, own);
        stride(&mut b, [own, step, end], |b, offset| {
            let memory = Memory { align: 4, ..Memory::new(Space::Global) };
            let [from, to] = [from, to].map(|start| b.iadd(start, offset));
            let data = b.load(Type::vector(32, bytes / 4), memory, Value::NONE, from);
            b.store(memory, Value::NONE, to, data);
        });
    }
    Shader { workgroup_size: Some(workgroup_size), ..Shader::new(Stage::Compute, b.finish()) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ImageKey {
    destination: shader::Destination,
    channels: Option<Format>,
    bytes: u32,
    block: [u32; 2],
}

impl ImageKey {
    /// The push constants are the destination's parameters, the address of the command, the slices of
    /// the source to skip, and the workgroups along x. Those along y are the slices.
    pub fn shader(&self) -> Shader {
        let mut b = Builder::new();
        let constants = b.push_constants(0, PARAMETERS as u32 + 4);
        let (to, &[low, high, skipped, groups]) = constants.split_at(PARAMETERS) else {
            unreachable!()
        };
        let command = b.pack(low, high);
        let source = dwords(&mut b, command, 0, 4);
        let (offset, extent) = (dwords(&mut b, command, 8, 2), dwords(&mut b, command, 11, 2));
        let padded = [0, 1].map(|axis| b.umax(source[2 + axis], extent[axis]));
        let [origin, size, [columns, rows]] = [&offset[..], &extent, &padded]
            .map(|texels| [0, 1].map(|axis| div_ceil(&mut b, texels[axis], self.block[axis])));
        let row_pitch = b.imul_imm(columns, self.bytes.into());
        let from = [source[0], source[1], row_pitch, b.imul(row_pitch, rows)];

        let [group, slice] = [0, 1].map(|axis| b.built_in(Slot::WorkgroupId, axis));
        let local = [0, 1].map(|axis| b.built_in(Slot::LocalInvocationId, axis));
        let [across, down] = size.map(|elements| div_ceil(&mut b, elements, TILE));
        let (tiles, source_slice) = (b.imul(across, down), b.iadd(slice, skipped));
        stride(&mut b, [group, groups, tiles], |b, tile| {
            let row = b.udiv(tile, across);
            let before = b.imul(row, across);
            let tile = [b.isub(tile, before), row];
            let place = [0, 1].map(|axis| {
                let first = b.imul_imm(tile[axis], TILE.into());
                b.iadd(first, local[axis])
            });
            let is_inside = [0, 1].map(|axis| b.ult(place[axis], size[axis]));
            let is_inside = b.and(is_inside[0], is_inside[1]);
            b.if_then(is_inside, |b| {
                let at = |[x, y]: [Value; 2], z| At { corner: [x, y, z], row: 0, sample: 0 };
                let source = shader::Source::Memory { bytes: self.bytes };
                let mut texel = source.read(b, &from, at(place, source_slice));
                if let Some(format) = self.channels {
                    texel = unpack(b, format, &texel);
                }
                let place = [0, 1].map(|axis| b.iadd(origin[axis], place[axis]));
                self.destination.write(b, to, at(place, slice), texel);
            });
        });
        Shader {
            workgroup_size: Some([TILE, TILE, 1]),
            resources: [ResourceKind::SampledImage, ResourceKind::StorageImage]
                .map(Resource::new)
                .into(),
            ..Shader::new(Stage::Compute, b.finish())
        }
    }
}

fn div_ceil(b: &mut Builder, value: Value, divisor: u32) -> Value {
    let (raised, divisor) = (b.iadd_imm(value, (divisor - 1).into()), b.u32(divisor));
    b.udiv(raised, divisor)
}

impl Recorder {
    /// How many workgroups each of so many pieces of work gets.
    fn share_of_groups(&self, pieces: u32) -> u32 {
        (GROUPS_PER_UNIT * self.gpu.card.topology.compute_units / pieces.max(1)).max(MIN_GROUPS)
    }

    /// Comes before indirect copies. The application's barrier shows their commands only to the command processor.
    pub fn show_commands_to_shaders(&mut self) {
        self.flush(Flush::INVALIDATE_SHADER_READS);
    }

    /// Each command is the source, the destination and the size, of 64 bits each and multiples of 4.
    pub fn copy_buffers_indirect(&mut self, commands: u64, stride: u64, count: u32) {
        let groups = self.share_of_groups(count);
        self.with_meta_program(Key::CopyIndirect, |recorder| {
            let constants = [commands, stride, (groups * LANES).into()];
            recorder.push_constants(0, bytemuck::bytes_of(&constants));
            recorder.dispatch([0; 3], [groups, count, 1]);
        });
    }

    /// The command's dwords are the address of the rows, their length and the height of a slice (each in texels, or
    /// zero), four that are not read, and then three each for the origin and the extent, of which x and y count.
    pub fn copy_to_image_indirect(
        &mut self,
        plane: &Plane,
        level: u32,
        slices: Range<u32>,
        command: u64,
    ) {
        let (corner, count) = (Corner { plane, level, origin: [0, 0, slices.start] }, slices.len());
        // It may be any part of the slices, so the rest must keep its texels.
        self.ready_for_stores(corner, [0, 0, count as u32]);
        let [width, height, _] = plane.in_elements(plane.level_extent(level));
        let step = if Side::Image(corner).spans_slices([0; 3]) { count.max(1) } else { 1 };
        let tiles = width.div_ceil(TILE) * height.div_ceil(TILE);
        let groups = self.share_of_groups(step as u32).min(tiles);
        for slice in slices.clone().step_by(step) {
            let elements = &plane.as_elements(level, slice);
            let to = Destination::bits(Corner { plane: elements, level, origin: [0, 0, slice] });
            let (bytes, block) = (plane.texel.bytes(), plane.block());
            let key = ImageKey { destination: to.key, channels: to.channels, bytes, block };
            self.with_meta_program(Key::CopyToImageIndirect(key), |recorder| {
                let table = recorder.upload([[0; 8], to.image.0].as_flattened());
                recorder.bind_set(BindPoint::Compute, 0, table);
                let [low, high] = bytemuck::cast(command);
                let rest = [low, high, slice - slices.start, groups];
                recorder.push_constants(0, bytemuck::bytes_of(&to.parameters));
                recorder.push_constants(4 * PARAMETERS, bytemuck::bytes_of(&rest));
                recorder.dispatch([0; 3], [groups, step as u32, 1]);
            });
        }
    }
}
