//! The shader that follows recipes. An invocation's x is a dword of the template, and its y the first
//! of the sequences that it makes this dword of.

use bytemuck::{Pod, Zeroable};
use scoria_binary::VertexBufferSlot;
use scoria_hw::chip::Generation;
use scoria_hw::pm4::{Header, IB_ALIGN_DWORDS, IbControl, IndirectBuffer, NOP_PAD, Opcode};
use scoria_hw::regs::IndexType;
use scoria_ir::{Builder, Memory, Shader, Space, Stage, Type, Value};
use scoria_winsys::ADDRESS32_HIGH;

use super::Sequences;
use super::area::{Area, GENERATED_ALIGNMENT, LINK_DWORDS};
use super::template::{Kind, Recipe};

const WORKGROUP: [u32; 3] = [8, 8, 1];
/// There may be far fewer sequences than there could be, so not each gets invocations of its own.
const MAX_ROWS: u32 = 4096;
const MAX_IB_DWORDS: u32 = (1 << 20) - 1;

/// The push constants. An address of one dword is in the 32-bit window.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub(super) struct Arguments<T = u32> {
    pub input: [T; 2],
    pub input_stride: T,
    pub count: T,
    /// Zero if there is none.
    pub count_address: [T; 2],
    pub rows: T,
    pub recipes: T,
    /// With an execution set: the size of an entry, where a sequence has its index, and the shared recipes.
    pub entry_bytes: T,
    pub entry_offset: T,
    pub table: T,
    pub head: T,
    pub trailer: T,
    pub commands: T,
    pub command_dwords: T,
    /// How many sequences one indirect buffer holds.
    pub per_buffer: T,
    pub data: T,
    pub data_pitch: T,
    /// Those that this dispatch writes.
    pub data_dwords: T,
}

// SAFETY: it is `repr(C)`, and all its fields are dwords.
unsafe impl Pod for Arguments {}

impl Arguments {
    /// All but what concerns the recipes.
    pub fn new(
        sequences: &Sequences,
        area: Area,
        command_dwords: u32,
        data_dwords: u32,
    ) -> Arguments {
        let aligned = GENERATED_ALIGNMENT as u32 / 4 / IB_ALIGN_DWORDS as u32;
        Arguments {
            input: bytemuck::cast(sequences.address),
            input_stride: sequences.layout.stride,
            count: sequences.count,
            count_address: bytemuck::cast(sequences.count_address.unwrap_or(0)),
            rows: sequences.count.min(MAX_ROWS),
            head: area.head as u32,
            trailer: area.trailer as u32,
            commands: area.commands as u32,
            command_dwords,
            per_buffer: MAX_IB_DWORDS / command_dwords / aligned * aligned,
            data: area.data as u32,
            data_pitch: 4 * data_dwords,
            data_dwords,
            ..Arguments::zeroed()
        }
    }

    pub fn invocations(&self) -> [u32; 3] {
        [self.command_dwords + self.data_dwords, self.rows, 1]
    }
}

fn in_window(b: &mut Builder, start: Value, offset: Value) -> Value {
    let (low, high) = (b.iadd(start, offset), b.u32(ADDRESS32_HIGH));
    b.pack(low, high)
}

fn load(b: &mut Builder, address: Value, offset: u64) -> Value {
    let address = b.iadd_imm(address, offset);
    b.load(Type::B32, Memory::new(Space::Global), Value::NONE, address)
}

fn store(b: &mut Builder, start: Value, dword: Value, value: Value) {
    let offset = b.shl_imm(dword, 2);
    let address = in_window(b, start, offset);
    b.store(Memory::new(Space::Global), Value::NONE, address, value);
}

fn advance(b: &mut Builder, address: Value, bytes: Value) -> Value {
    let bytes = b.resize_unsigned(Type::B64, bytes);
    b.iadd(address, bytes)
}

/// `values[index]`, or the last one for any greater index.
fn pick(b: &mut Builder, index: Value, values: &[Value]) -> Value {
    let (&last, others) = values.split_last().expect("there is a value");
    (0..).zip(others).fold(last, |rest, (number, &value)| {
        let is_it = b.ieq_imm(index, number);
        b.select(is_it, value, rest)
    })
}

fn choose(b: &mut Builder, condition: Value, [then, otherwise]: [u32; 2]) -> Value {
    let (then, otherwise) = (b.u32(then), b.u32(otherwise));
    b.select(condition, then, otherwise)
}

struct Generator {
    generation: Generation,
    arguments: Arguments<Value>,
    /// How many sequences there really are.
    count: Value,
}

impl Generator {
    /// The packet that goes on with sequence `next`, or with the trailer if there is none.
    fn jump(&self, b: &mut Builder, next: Value) -> [Value; LINK_DWORDS] {
        let Arguments { commands, command_dwords, per_buffer, trailer, .. } = self.arguments;
        let (left, skipped) = (b.isub(self.count, next), b.imul(next, command_dwords));
        let (is_last, held, skipped) =
            (b.ieq_imm(left, 0), b.umin(left, per_buffer), b.shl_imm(skipped, 2));
        let (start, size) = (b.iadd(commands, skipped), b.imul(held, command_dwords));
        let short = b.u32(IB_ALIGN_DWORDS as u32);
        let (address, size) = (b.select(is_last, trailer, start), b.select(is_last, short, size));
        let control = IbControl::ZERO.with_chain(true).with_valid(true);
        let [header, .., control] = IndirectBuffer { address: 0, control }.encode();
        [b.u32(header), address, b.u32(ADDRESS32_HIGH), b.iadd_imm(size, control.into())]
    }

    fn write_head_and_trailer(&self, b: &mut Builder, dword: Value) {
        let (zero, nothing) = (b.u32(0), b.u32(NOP_PAD));
        let head = [[nothing; IB_ALIGN_DWORDS - LINK_DWORDS], self.jump(b, zero)];
        let value = pick(b, dword, head.as_flattened());
        store(b, self.arguments.head, dword, value);
        store(b, self.arguments.trailer, dword, nothing);
    }

    /// One dword of what ends a sequence: a jump if the buffer ends there, and else a `NOP`.
    fn link(&self, b: &mut Builder, sequence: Value, dword: Value) -> Value {
        let next = b.iadd_imm(sequence, 1);
        let (place, is_last) = (b.umod(next, self.arguments.per_buffer), b.ieq(next, self.count));
        let is_full = b.ieq_imm(place, 0);
        let (ends, jump) = (b.or(is_last, is_full), self.jump(b, next));
        let (jump, nothing) =
            (pick(b, dword, &jump), b.u32(Header::new(Opcode::NOP, LINK_DWORDS - 1).0));
        b.select(ends, jump, nothing)
    }

    /// The kind, the offset and the value.
    fn recipe(&self, b: &mut Builder, input: Value, dword: Value) -> [Value; 3] {
        let Arguments { recipes, entry_bytes, entry_offset, table, .. } = self.arguments;
        let read = |b: &mut Builder, start, number| {
            let offset = b.imul_imm(number, size_of::<Recipe>() as u64);
            let address = in_window(b, start, offset);
            let first = load(b, address, 0);
            [b.and_imm(first, 0xffff), b.ushr_imm(first, 16), load(b, address, 4)]
        };
        let has_set = b.ine_imm(entry_bytes, 0);
        let entry = |b: &mut Builder| {
            let address = advance(b, input, entry_offset);
            let index = load(b, address, 0);
            let offset = b.imul(index, entry_bytes);
            [b.iadd(recipes, offset)]
        };
        let start = b.if_else(has_set, entry, |_| [recipes])[0];
        let own @ [kind, offset, _] = read(b, start, dword);
        let is_shared = b.ieq_imm(kind, Kind::Shared as u64);
        let recipe = b.if_else(is_shared, |b| read(b, table, offset), |_| own);
        [recipe[0], recipe[1], recipe[2]]
    }

    /// The logarithm of an index's size, and its type. Vulkan's numbers and DXGI's have none in common.
    fn index_format(b: &mut Builder, buffer: Value) -> [Value; 2] {
        const OF_32_BITS: [u64; 2] = [1, 42];
        const OF_8_BITS: [u64; 2] = [1_000_265_000, 62];
        let format = load(b, buffer, 12);
        let [is_long, is_byte] = [OF_32_BITS, OF_8_BITS].map(|numbers| {
            let [vulkan, dxgi] = numbers.map(|number| b.ieq_imm(format, number));
            b.or(vulkan, dxgi)
        });
        let types = [IndexType::INDEX_32, IndexType::INDEX_8, IndexType::INDEX_16].map(|it| it.0);
        [[2, 0, 1], types].map(|[long, byte, short]| {
            let (other, long) = (choose(b, is_byte, [byte, short]), b.u32(long));
            b.select(is_long, long, other)
        })
    }

    /// The size of the buffer that a sequence binds, which is zero if it has no address.
    fn size_of(b: &mut Builder, buffer: Value) -> Value {
        let [low, high, size] = [0, 4, 8].map(|offset| load(b, buffer, offset));
        let address = b.or(low, high);
        let is_null = b.ieq_imm(address, 0);
        b.select(is_null, address, size)
    }

    /// The last three dwords of [`VertexBufferSlot::descriptor`].
    fn vertex_descriptor(
        &self,
        b: &mut Builder,
        buffer: Value,
        element_bytes: Value,
    ) -> [Value; 3] {
        let (high, size, stride) =
            (load(b, buffer, 4), Self::size_of(b, buffer), load(b, buffer, 12));
        let (high, stride_bits) = (b.and_imm(high, 0xffff), b.shl_imm(stride, 16));
        let (fits, has_no_stride) = (b.uge(size, element_bytes), b.ieq_imm(stride, 0));
        let (rest, one, zero) = (b.isub(size, element_bytes), b.u32(1), b.u32(0));
        let divisor = b.umax(stride, one);
        let later = b.udiv(rest, divisor);
        let elements = b.iadd(later, one);
        let records = b.select(has_no_stride, size, elements);
        let slot = VertexBufferSlot { binding: 0, element_bytes: 1 };
        let counts_bytes = b.and(fits, has_no_stride);
        let bounds = [0, 1].map(|stride| slot.descriptor(self.generation, 0, 1, stride)[3]);
        [b.or(high, stride_bits), b.select(fits, records, zero), choose(b, counts_bytes, bounds)]
    }

    fn follow(&self, b: &mut Builder, sequence: Value, data: Value, dword: Value) -> Value {
        let Arguments { input: [low, high], input_stride, .. } = self.arguments;
        let (first, skipped) = (b.pack(low, high), b.imul(sequence, input_stride));
        let input = advance(b, first, skipped);
        let [kind, offset, value] = self.recipe(b, input, dword);
        let at = advance(b, input, offset);
        let halves = b.regroup(&[at], Type::B32);
        // Only the kinds that need the input may read it, since it can end anywhere.
        let mut result = value;
        let mut case = |kinds: &[Kind], make: &dyn Fn(&mut Builder) -> Vec<Value>| {
            let number = b.iadd_imm(kind, (kinds[0] as u32).wrapping_neg().into());
            let is_it = b.ult_imm(number, kinds.len() as u64);
            let then = |b: &mut Builder| {
                let values = make(b);
                [pick(b, number, &values)]
            };
            result = b.if_else(is_it, then, |_| [result])[0];
        };
        case(&[Kind::Input], &|b| {
            let input = load(b, at, 0);
            vec![b.umin(input, value)]
        });
        case(&[Kind::SequenceIndex], &|_| vec![sequence]);
        case(&[Kind::DataAddress, Kind::InputAddressLow, Kind::InputAddressHigh], &|b| {
            vec![b.iadd(data, offset), halves[0], halves[1]]
        });
        case(&[Kind::HeaderUnlessZero], &|b| {
            let (input, length) =
                (load(b, at, 0), b.and_imm(value, Header::ZERO.with_count(0x3fff).0.into()));
            let (is_zero, nothing) =
                (b.ieq_imm(input, 0), b.iadd_imm(length, Header::new(Opcode::NOP, 1).0.into()));
            vec![b.select(is_zero, nothing, value)]
        });
        case(&[Kind::IndexCount, Kind::IndexType], &|b| {
            let ([size_log2, index_type], size) = (Self::index_format(b, at), Self::size_of(b, at));
            vec![b.ushr(size, size_log2), b.or(value, index_type)]
        });
        case(&[Kind::VertexStride, Kind::VertexRecords, Kind::VertexBounds], &|b| {
            self.vertex_descriptor(b, at, value).into()
        });
        result
    }

    fn write(&self, b: &mut Builder, sequence: Value, dword: Value) {
        let Arguments { commands, command_dwords, data, data_pitch, .. } = self.arguments;
        let (earlier_data, earlier_commands) =
            (b.imul(sequence, data_pitch), b.imul(sequence, command_dwords));
        let (data, in_data) = (b.iadd(data, earlier_data), b.isub(dword, command_dwords));
        let in_link = b.iadd_imm(in_data, LINK_DWORDS as u64);
        let is_link = b.ult_imm(in_link, LINK_DWORDS as u64);
        let value = b.if_else(
            is_link,
            |b| [self.link(b, sequence, in_link)],
            |b| [self.follow(b, sequence, data, dword)],
        )[0];
        let (is_command, in_commands) =
            (b.ult(dword, command_dwords), b.iadd(earlier_commands, dword));
        let (start, index) =
            (b.select(is_command, commands, data), b.select(is_command, in_commands, in_data));
        store(b, start, index, value);
    }
}

pub(crate) fn shader(generation: Generation) -> Shader {
    let mut builder = Builder::new();
    let b = &mut builder;
    let mut dwords = b.push_constants(0, size_of::<Arguments>() as u32 / 4).into_iter();
    let mut next = || dwords.next().expect("each argument is a dword");
    let arguments = Arguments {
        input: [next(), next()],
        input_stride: next(),
        count: next(),
        count_address: [next(), next()],
        rows: next(),
        recipes: next(),
        entry_bytes: next(),
        entry_offset: next(),
        table: next(),
        head: next(),
        trailer: next(),
        commands: next(),
        command_dwords: next(),
        per_buffer: next(),
        data: next(),
        data_pitch: next(),
        data_dwords: next(),
    };
    let count_address = b.pack(arguments.count_address[0], arguments.count_address[1]);
    let is_counted = b.ine_imm(count_address, 0);
    let lower = |b: &mut Builder| {
        let count = load(b, count_address, 0);
        [b.umin(count, arguments.count)]
    };
    let count = b.if_else(is_counted, lower, |_| [arguments.count])[0];
    let generator = Generator { generation, arguments, count };

    let [dword, row] = [0, 1].map(|axis| b.global_invocation_id(WORKGROUP, axis));
    let (is_first_row, is_early) = (b.ieq_imm(row, 0), b.ult_imm(dword, IB_ALIGN_DWORDS as u64));
    let writes_ends = b.and(is_first_row, is_early);
    b.if_then(writes_ends, |b| generator.write_head_and_trailer(b, dword));
    let step = |b: &mut Builder, sequence: &[Value]| {
        generator.write(b, sequence[0], dword);
        [b.iadd(sequence[0], arguments.rows)]
    };
    b.while_loop(&[row], |b, sequence| b.ult(sequence[0], count), step);
    Shader { workgroup_size: Some(WORKGROUP), ..Shader::new(Stage::Compute, builder.finish()) }
}
