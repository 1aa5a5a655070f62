//! The immediates of memory, image, barrier and subgroup operations.

use crate::immediate::Field;
use crate::{NumberKind, Op, Type, Value, immediate, named_enum};

named_enum! {
    /// An address space. Offsets are in bytes and 32 bits wide, except in `Global`.
    pub enum Space {
        /// The uniform or storage buffer [`Memory::resource`].
        Buffer,
        PushConstant,
        /// The workgroup's [`Shader::shared_size`](crate::Shader::shared_size) bytes.
        Shared,
        /// The lane's own [`Shader::scratch_size`](crate::Shader::scratch_size) bytes. Offsets stay inside.
        Scratch,
        /// [`Shader::constant_data`](crate::Shader::constant_data). Offsets stay inside.
        Constant,
        /// The offset is a 64-bit address.
        Global,
        /// The [`Shader::payload_size`](crate::Shader::payload_size) bytes that a task shader's workgroup hands to its
        /// mesh shaders. Barriers order them as they order shared memory.
        Payload,
        /// What the shader that traced the ray, or called this one, has passed to it.
        RayPayload,
    }
}

bitflags::bitflags! {
    /// What is known about, or asked of, an access to memory or an image.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub struct Access: u8 {
        /// Nothing writes this memory while the shader runs, so loads can be merged and moved.
        const READ_ONLY = 1;
        /// Other workgroups must see the write, or the read must see theirs.
        const COHERENT = 2;
        const VOLATILE = 4;
        /// The array element may differ between lanes. Without this it does not, whatever analysis finds.
        const NON_UNIFORM = 8;
        const NON_TEMPORAL = 16;
        /// A checker watches this access, so a back end keeps it as it is and marks its instructions.
        const CHECKED = 32;
    }
}

impl Field for Access {
    const BITS: u32 = 6;
    fn pack(self) -> u64 {
        self.bits().into()
    }
    fn unpack(bits: u64) -> Access {
        Access::from_bits_truncate(bits as u8)
    }
}

named_enum! {
    /// Atomic loads and stores are plain ones with [`Access::COHERENT`] and [`Access::VOLATILE`]. A kernel's also
    /// have `Exchange`, which tells them from volatile ones that may be split.
    pub enum AtomicOp { Add, Sub, IMin, UMin, IMax, UMax, And, Or, Xor, Exchange, CompareExchange, FAdd, FMin, FMax }
}

immediate! {
    /// The immediate of `Load`, `Store`, `Atomic` and `BufferSize`.
    pub struct Memory {
        pub space: Space,
        /// An index into [`Shader::resources`](crate::Shader::resources), for [`Space::Buffer`].
        pub resource: u16,
        /// A power of two, at most 16, that divides the offset.
        pub align: u8,
        pub access: Access,
        pub atomic: AtomicOp,
        /// Outside [`Space::Buffer`]: 0, one of [`Sources::objects`](crate::Sources::objects), or [`Memory::INTERNAL`].
        pub object: u16,
    }
}

impl Memory {
    /// The `object` of shared or global memory that the application's source does not know of.
    pub const INTERNAL: u16 = u16::MAX;

    /// The `resource` of an access to a buffer whose element operand is a handle instead.
    /// [`optimize`](crate::optimize) leaves none.
    pub const BY_HANDLE: u16 = u16::MAX;

    #[inline]
    pub fn is_by_handle(self) -> bool {
        self.space == Space::Buffer && self.resource == Memory::BY_HANDLE
    }

    /// A dword-aligned access.
    pub fn new(space: Space) -> Memory {
        let read_only = matches!(space, Space::PushConstant | Space::Constant);
        let access = if read_only { Access::READ_ONLY } else { Access::empty() };
        Memory { space, align: 4, access, ..Memory::default() }
    }

    /// A dword-aligned access to a buffer.
    pub fn buffer(resource: u16) -> Memory {
        Memory { resource, ..Memory::new(Space::Buffer) }
    }
}

named_enum! {
    pub enum Dimension {
        D2,
        D1,
        D3,
        Cube,
        Buffer,
        /// An input attachment. The coordinate is an offset from the fragment's own pixel and layer.
        Subpass,
    }
}

impl Dimension {
    /// The number of coordinates, not counting the layer.
    pub fn coordinates(self) -> u32 {
        match self {
            Dimension::D1 | Dimension::Buffer => 1,
            Dimension::D2 | Dimension::Subpass => 2,
            Dimension::D3 | Dimension::Cube => 3,
        }
    }
}

immediate! {
    /// The immediate of the image operations.
    pub struct Image {
        pub dimension: Dimension,
        pub arrayed: bool,
        pub multisampled: bool,
        pub kind: NumberKind,
        /// The component that `ImageGather` reads.
        pub component: u8,
        /// A read gives one more component, which is zero if memory is bound to all of its texels.
        pub sparse: bool,
        pub access: Access,
        pub atomic: AtomicOp,
    }
}

macro_rules! image_operands {
    ($($(#[$meta:meta])* $name:ident),+) => {
        /// The operands of every image operation, in order. Those that are absent are [`Value::NONE`].
        #[derive(Clone, Copy, Debug, Default)]
        pub struct ImageOperands { $($(#[$meta])* pub $name: Value),+ }

        impl ImageOperands {
            pub const COUNT: usize = [$(stringify!($name)),+].len();

            pub fn to_array(self) -> [Value; Self::COUNT] {
                [$(self.$name),+]
            }

            /// Names the operands of an image operation.
            pub fn from_args(args: &[Value]) -> ImageOperands {
                let [$($name),+] = args.try_into().expect("an image operation has every operand");
                ImageOperands { $($name),+ }
            }
        }
    };
}

image_operands! {
    /// A handle.
    image,
    /// A handle, for the operations that sample. A combined image and sampler is both.
    sampler,
    /// A 32-bit scalar or vector, layer last, already divided if projective. Floats for sampling; integers
    /// otherwise, where a cube or cube array has three, the last being `6 * layer + face`.
    coordinate,
    /// A float for sampling, an integer otherwise.
    lod,
    bias,
    min_lod,
    /// The depth reference, or the expected value of an atomic compare-exchange.
    compare,
    /// Signed texel offsets.
    offset,
    ddx,
    ddy,
    sample,
    /// The texel of a store, with one to four components, or the operand of an atomic.
    data
}

named_enum! {
    pub enum Scope { None, Subgroup, Workgroup, Device }
}

immediate! {
    /// The immediate of `Barrier`: who waits for whom, and which memory is ordered for whom.
    pub struct Barrier {
        pub execution: Scope,
        pub memory: Scope,
        pub acquire: bool,
        pub release: bool,
        /// Buffers and global memory.
        pub buffers: bool,
        pub images: bool,
        pub shared: bool,
        /// The outputs of a tessellation control shader.
        pub outputs: bool,
        /// It is the memory order of an atomic or of another access. Only [`SiteLevel::Checks`](crate::SiteLevel::Checks) says so.
        pub is_of_access: bool,
    }
}

impl Barrier {
    /// The workgroup meets, and sees what it wrote to shared memory.
    pub fn workgroup() -> Barrier {
        let scope = Scope::Workgroup;
        Barrier {
            execution: scope,
            memory: scope,
            acquire: true,
            release: true,
            shared: true,
            ..Barrier::default()
        }
    }
}

named_enum! {
    pub enum ReduceOp { IAdd, IMul, IMin, UMin, IMax, UMax, And, Or, Xor, FAdd, FMul, FMin, FMax }
}

impl ReduceOp {
    /// The arithmetic that combines two values.
    pub fn operation(self) -> Op {
        match self {
            ReduceOp::IAdd => Op::IAdd,
            ReduceOp::IMul => Op::IMul,
            ReduceOp::IMin => Op::IMin,
            ReduceOp::UMin => Op::UMin,
            ReduceOp::IMax => Op::IMax,
            ReduceOp::UMax => Op::UMax,
            ReduceOp::And => Op::And,
            ReduceOp::Or => Op::Or,
            ReduceOp::Xor => Op::Xor,
            ReduceOp::FAdd => Op::FAdd,
            ReduceOp::FMul => Op::FMul,
            ReduceOp::FMin => Op::FMin,
            ReduceOp::FMax => Op::FMax,
        }
    }

    /// The result for no lanes at all.
    pub fn identity(self, ty: Type) -> u64 {
        match self {
            ReduceOp::IAdd | ReduceOp::UMax | ReduceOp::Or | ReduceOp::Xor | ReduceOp::FAdd => 0,
            ReduceOp::IMul => 1,
            ReduceOp::IMin => ty.mask() >> 1,
            ReduceOp::IMax => ty.sign_bit(),
            ReduceOp::UMin | ReduceOp::And => ty.mask(),
            ReduceOp::FMul => ty.float_bits(1.0),
            ReduceOp::FMin => ty.float_bits(f64::INFINITY),
            ReduceOp::FMax => ty.float_bits(f64::NEG_INFINITY),
        }
    }
}

immediate! {
    /// The immediate of `Reduce` and the scans.
    pub struct Reduction {
        pub op: ReduceOp,
        /// A power of two, or 0 for the whole subgroup. Scans have 0.
        pub cluster: u8,
    }
}
