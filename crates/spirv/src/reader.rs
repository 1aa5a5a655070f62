//! The reader's state: what each id stands for, and checked ways to fetch and define values.

use scoria_ir::{
    Access, Builder, Flags, NumberKind, Shader, SiteLevel, Sources, Type, Value, Values,
};
use spirv::FPFastMathMode;

use crate::aggregate::Aggregates;
use crate::aliasing::Accesses;
use crate::amd::AmdSet;
use crate::debug::Debug;
use crate::decorations::DecorationTable;
use crate::error::{MISMATCH, Problem, Result, ensure};
use crate::flow::Flow;
use crate::handles::Handles;
use crate::heaps::Heaps;
use crate::interface::Interface;
use crate::memberwise::Memberwise;
use crate::modes::Entry;
use crate::pointer::Pointer;
use crate::rays::Rays;
use crate::shared::SharedMemory;
use crate::types::{Kind, TypeRef, Types};
use crate::words::{self, Id, Instruction};
use crate::{BoundShader, Options, kernel};

/// The limit on instructions read and scalars made, once calls are inlined and aggregates split.
const MAX_WORK: usize = 3 << 19;

/// What an id stands for. Those with a number index a table of their own, or the module's words.
#[derive(Clone, Copy, Default)]
pub enum Item {
    #[default]
    Undefined,
    Type(TypeRef),
    /// A flat list of scalars that starts at this index of [`Reader::scalars`].
    Value(TypeRef, u32),
    /// A large value, which is not taken apart.
    Aggregate(u32),
    Pointer(u32),
    Handles(u32),
    /// A global variable that has not been used yet.
    Variable(u32),
    /// In a module of kernels, a constant or a global variable that has no value in this function yet.
    Declared(u32),
    /// A variable of a kernel's function that is not in memory.
    Held(u32),
    Block(u32),
    Function(u32),
    Glsl,
    OpenCl,
    Amd(AmdSet),
    /// An instruction set with no meaning, such as debug information.
    NonSemantic,
}

/// A scalar, vector or matrix type, reduced to what arithmetic needs.
#[derive(Clone, Copy)]
pub struct Shape {
    pub scalar: Type,
    pub len: usize,
}

impl Shape {
    pub fn of(scalar: Type, len: usize) -> Shape {
        Shape { scalar, len }
    }
}

pub struct Reader<'a> {
    pub words: &'a [u32],
    pub options: Options<'a>,
    /// Where the instruction being read starts.
    pub position: usize,
    pub b: Builder,
    pub shader: Shader,
    pub entry: Entry<'a>,
    pub decorations: DecorationTable<'a>,
    pub debug: Debug<'a>,
    pub types: Types,
    pub pointers: Vec<Pointer>,
    pub handles: Vec<Handles>,
    pub heaps: Heaps,
    pub aggregates: Aggregates,
    pub memberwise: Memberwise,
    pub accesses: Accesses,
    /// What the pointers into shared and global memory that have become values asked of their accesses.
    pub pointer_access: Access,
    pub shared: SharedMemory,
    /// The positions of the global variables that have an initializer.
    pub initialized: Vec<usize>,
    pub interface: Interface,
    pub rays: Rays,
    pub flow: Flow,
    /// The module is OpenCL's, and the next two apply.
    pub is_kernel: bool,
    pub kernel: kernel::State<'a>,
    pub arithmetic: kernel::Arithmetic,
    pub items: Vec<Item>,
    pub scalars: Vec<Value>,
    pub work: usize,
}

impl<'a> Reader<'a> {
    pub fn new(words: &'a [u32], options: &Options<'a>) -> Result<Reader<'a>> {
        let bound = words::id_bound(words)?;
        let level = options.sites;
        let debug = if level == SiteLevel::Off { Debug::default() } else { Debug::scan(words) };
        let mut shader = Shader::new(options.stage, Default::default());
        shader.sources = Sources { level, lines: debug.lines.clone(), ..Sources::default() };
        Ok(Reader {
            words,
            options: *options,
            position: 0,
            b: Builder::with_capacity(&[], (words.len() / 3).min(1 << 14)),
            shader,
            debug,
            entry: Entry::default(),
            decorations: DecorationTable::new(bound),
            types: Types::default(),
            pointers: Vec::new(),
            handles: Vec::new(),
            heaps: Heaps::default(),
            aggregates: Aggregates::default(),
            memberwise: Memberwise::default(),
            accesses: Accesses::default(),
            pointer_access: Access::empty(),
            shared: SharedMemory::default(),
            initialized: Vec::new(),
            interface: Interface::default(),
            rays: Rays::default(),
            flow: Flow::default(),
            is_kernel: false,
            kernel: Default::default(),
            arithmetic: Default::default(),
            items: vec![Item::Undefined; bound],
            scalars: Vec::with_capacity(words.len() / 2),
            work: 0,
        })
    }

    pub fn read(&mut self) -> Result<()> {
        self.read_declarations()?;
        self.apply_layout_ids()?;
        self.apply_modes()?;
        self.start_globals()?;
        self.start_output_count();
        self.start_decision();
        self.walk_entry_point()?;
        self.finish_decision();
        self.finish_outputs()?;
        self.spend(0)
    }

    pub fn finish(self) -> BoundShader {
        let mut shader = Shader { body: self.b.finish(), ..self.shader };
        shader.shared_size = self.shared.finish(&mut shader.body, &mut shader.sources);
        self.accesses.mark_constant_loads(&mut shader.body);
        let points = self.accesses.bindings.iter().map(|binding| binding.point);
        BoundShader { shader, bindings: points.collect() }
    }

    /// Counts work against the limit, before it is done.
    #[inline]
    pub fn spend(&mut self, work: usize) -> Result<()> {
        self.work = self.work.saturating_add(work);
        let within_limit = self.work.max(self.b.value_count()) <= MAX_WORK;
        ensure(within_limit, Problem::Limit("operations after inlining", MAX_WORK))
    }

    /// Sets the freedom of the float arithmetic that computes `result`, whose operands have this type.
    pub fn set_float_flags(&mut self, result: Id, scalar: Type) {
        let decorations = self.decorations.of(result);
        let default = self.entry.float_flags(scalar);
        let mut flags = decorations.fast_math.map_or(default, fast_math_flags)
            | default & (Flags::UNFOLDED | Flags::FLUSHES | Flags::INVARIANT);
        if decorations.no_contraction {
            flags |= Flags::EXACT;
        }
        self.b.float_flags = flags;
    }

    #[inline]
    pub fn item(&self, id: Id) -> Item {
        self.items.get(id as usize).copied().unwrap_or_default()
    }

    /// Gives an id its meaning. Values get a new one each time their function is inlined.
    #[inline]
    pub fn define(&mut self, id: Id, item: Item) -> Result<()> {
        match self.items.get_mut(id as usize) {
            Some(Item::Type(_) | Item::Block(_) | Item::Function(_)) => {
                Err(Problem::BadId(id, "defined only once"))
            }
            Some(place) if id != 0 => {
                *place = item;
                if self.is_kernel {
                    self.kernel.defined.push(id);
                }
                Ok(())
            }
            _ => Err(Problem::BadId(id, "below the bound")),
        }
    }

    #[inline]
    pub fn check_scalars(&mut self, ty: TypeRef, scalars: &[Value]) -> Result<()> {
        let info = &self.types[ty];
        ensure(scalars.len() == info.scalars as usize, MISMATCH)?;
        let types_match = match info.scalar {
            Type::VOID => {
                let types = self.scalar_types(ty)?;
                scalars.iter().map(|&value| self.b.ty(value)).eq(types)
            }
            scalar => scalars.iter().all(|&value| self.b.ty(value) == scalar),
        };
        ensure(types_match, MISMATCH)
    }

    /// Makes a value of a type from its scalars.
    pub fn value(&mut self, ty: TypeRef, scalars: &[Value]) -> Result<Item> {
        self.check_scalars(ty, scalars)?;
        self.spend(scalars.len() / 4)?;
        let start = self.scalars.len() as u32;
        self.scalars.extend_from_slice(scalars);
        Ok(Item::Value(ty, start))
    }

    /// Defines the result of an instruction that starts with a result type and a result id.
    pub fn set_result(&mut self, inst: Instruction<'_>, scalars: &[Value]) -> Result<()> {
        let [ty, id] = inst.words()?;
        let item = self.value(self.ty(ty)?, scalars)?;
        self.define(id, item)
    }

    /// The same from a value of any form, which takes the result type if it is a list of scalars.
    #[inline]
    pub fn set_result_item(&mut self, inst: Instruction<'_>, item: Item) -> Result<()> {
        let [ty, id] = inst.words()?;
        let ty = self.ty(ty)?;
        match item {
            Item::Value(actual, start) if actual != ty => {
                self.scalars_as(item, ty)?;
                self.define(id, Item::Value(ty, start))
            }
            _ => self.define(id, item),
        }
    }

    #[inline]
    pub fn ty(&self, id: Id) -> Result<TypeRef> {
        match self.item(id) {
            Item::Type(ty) => Ok(ty),
            _ => Err(Problem::BadId(id, "a type")),
        }
    }

    /// The type and scalars of a value that is a list of scalars.
    #[inline]
    pub fn typed(&self, id: Id) -> Result<(TypeRef, &[Value])> {
        match self.item(id) {
            Item::Value(ty, start) => Ok((ty, self.scalars_at(ty, start))),
            _ => Err(Problem::BadId(id, "a value")),
        }
    }

    #[inline]
    pub fn scalars_at(&self, ty: TypeRef, start: u32) -> &[Value] {
        &self.scalars[start as usize..][..self.types[ty].scalars as usize]
    }

    /// A value of any form, with what its id's decorations say of a pointer or an image.
    #[inline]
    pub fn operand(&mut self, id: Id) -> Result<Item> {
        match self.item(id) {
            item @ (Item::Value(..) | Item::Aggregate(_)) => Ok(item),
            Item::Pointer(_) | Item::Variable(_) => {
                self.pointer(id).map(|it| self.pointer_item(it))
            }
            Item::Handles(_) => self.handles_of(id).map(|it| self.handles_item(it)),
            _ => Err(Problem::BadId(id, "a value")),
        }
    }

    /// The scalars of a value of any form.
    pub fn scalars_of(&mut self, item: Item) -> Result<Values> {
        match item {
            Item::Value(ty, start) => {
                self.spend(self.types[ty].scalars as usize / 4)?;
                Ok(Values::from_slice(self.scalars_at(ty, start)))
            }
            Item::Aggregate(index) => self.explode(index),
            Item::Pointer(index) => self.flatten_pointer(&{ self.pointers[index as usize] }),
            Item::Handles(index) => Ok(self.flatten_handles(&{ self.handles[index as usize] })),
            _ => Err(MISMATCH),
        }
    }

    /// The same for a value that must have the given type.
    pub fn scalars_as(&mut self, item: Item, ty: TypeRef) -> Result<Values> {
        let scalars = self.scalars_of(item)?;
        if !matches!(item, Item::Value(actual, _) if actual == ty) {
            self.check_scalars(ty, &scalars)?;
        }
        Ok(scalars)
    }

    pub fn flat(&mut self, id: Id) -> Result<Values> {
        let item = self.operand(id)?;
        self.scalars_of(item)
    }

    /// The shape of a scalar, vector or matrix type.
    #[inline]
    pub fn shape(&self, ty: TypeRef) -> Result<Shape> {
        let info = &self.types[ty];
        ensure(info.scalar != Type::VOID, MISMATCH)?;
        Ok(Shape::of(info.scalar, info.scalars as usize))
    }

    #[inline]
    pub fn result_shape(&self, inst: Instruction<'_>) -> Result<Shape> {
        self.shape(self.ty(inst.word(0)?)?)
    }

    /// A scalar, vector or matrix operand of any shape.
    #[inline]
    pub fn numbers(&self, id: Id) -> Result<(Shape, Values)> {
        let (ty, scalars) = self.typed(id)?;
        Ok((self.shape(ty)?, Values::from_slice(scalars)))
    }

    pub fn floats(&self, id: Id) -> Result<(Shape, Values)> {
        ensure(self.types[self.typed(id)?.0].number == NumberKind::Float, MISMATCH)?;
        self.numbers(id)
    }

    pub fn integers(&self, id: Id) -> Result<(Shape, Values)> {
        let (shape, scalars) = self.numbers(id)?;
        ensure(shape.scalar != Type::BOOL, MISMATCH)?;
        Ok((shape, scalars))
    }

    /// An operand that must have the given shape.
    #[inline]
    pub fn shaped(&self, id: Id, shape: Shape) -> Result<Values> {
        let (actual, scalars) = self.numbers(id)?;
        ensure(actual.scalar == shape.scalar && actual.len == shape.len, MISMATCH)?;
        Ok(scalars)
    }

    pub fn scalar(&self, id: Id, ty: Type) -> Result<Value> {
        Ok(self.shaped(id, Shape::of(ty, 1))?[0])
    }

    /// An integer scalar of any width.
    pub fn integer(&self, id: Id) -> Result<Value> {
        let (ty, scalars) = self.typed(id)?;
        ensure(
            matches!(self.types[ty].kind, Kind::Scalar) && self.types[ty].scalar != Type::BOOL,
            MISMATCH,
        )?;
        Ok(scalars[0])
    }

    /// An integer scalar, zero-extended or truncated to 32 bits.
    pub fn index(&mut self, id: Id) -> Result<Value> {
        let value = self.integer(id)?;
        Ok(self.b.resize_unsigned(Type::B32, value))
    }

    /// An integer that is known by now, after specialization.
    pub fn constant(&self, id: Id) -> Result<u32> {
        let bits = self.b.as_const(self.integer(id)?).ok_or(Problem::BadId(id, "a constant"))?;
        Ok(u32::try_from(bits).unwrap_or(u32::MAX))
    }
}

/// The limits that a `FPFastMathMode` mask leaves.
pub fn fast_math_flags(mask: u32) -> Flags {
    use FPFastMathMode as Mode;
    let mode = Mode::from_bits_truncate(mask);
    let mut flags = Flags::empty();
    if !mode.contains(Mode::FAST) {
        flags.set(Flags::SPECIAL_VALUES, !mode.contains(Mode::NOT_NAN | Mode::NOT_INF | Mode::NSZ));
        flags.set(
            Flags::EXACT,
            !mode.contains(Mode::ALLOW_CONTRACT | Mode::ALLOW_REASSOC | Mode::ALLOW_TRANSFORM),
        );
    }
    flags
}
