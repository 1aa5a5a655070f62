//! The validator. It checks a body in the shape that [`optimize`](crate::optimize) gives, locals allowed:
//!
//! - markers nest and link to each other, and nothing follows a `Break` in its scope;
//! - phis follow their marker and have an operand for each path, in scope where that path leaves;
//! - every other operand is defined earlier, in a scope that is still open;
//! - operands and results have the types of the operation's signature;
//! - immediates name locals, resources and intrinsics that exist.

use crate::text::print_marked;
use crate::{
    AtomicOp, Body, Class, Dimension, Image, ImageOperands, Inst, Locals, Memory, Op, RayField,
    Shader, Signature, Space, Type, Value,
};

/// What is wrong, with a listing in which the instruction is marked.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("invalid IR: {problem}\n{listing}")]
pub struct ValidationError {
    pub value: Value,
    pub problem: &'static str,
    pub listing: String,
}

impl std::fmt::Debug for ValidationError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

type Check = Result<(), &'static str>;

fn ensure(holds: bool, problem: &'static str) -> Check {
    if holds { Ok(()) } else { Err(problem) }
}

pub fn validate(shader: &Shader) -> Result<(), ValidationError> {
    let body = &shader.body;
    let mut structure = Structure::new(body);
    let check = |value| {
        let in_range = body.args(value).iter().all(|arg| arg.index() < body.value_count());
        let checked =
            ensure(in_range, "an operand does not exist").and_then(|()| check_types(shader, value));
        checked.and_then(|()| structure.visit(value)).map_err(|problem| (value, problem))
    };
    let found = body.values().try_for_each(check).err();
    let Some((value, problem)) =
        found.or(structure.open.last().map(|open| (open.marker, "the construct has no end")))
    else {
        return Ok(());
    };
    let mut listing = String::new();
    print_marked(&mut listing, body, value, problem).expect("a string takes any text");
    Err(ValidationError { value, problem, listing })
}

struct Open {
    marker: Value,
    /// For a loop, its breaks so far.
    breaks: Vec<Value>,
}

struct Structure<'a> {
    body: &'a Body,
    /// Where the scope of each value ends.
    scope_ends: Vec<Value>,
    open: Vec<Open>,
    /// The indices in `open` of the loops.
    loops: Vec<usize>,
    /// The kind of phi that may come next, and the places that its operands leave from.
    phis: Option<(Op, Vec<Value>)>,
    has_broken: bool,
}

impl Structure<'_> {
    fn new(body: &Body) -> Structure<'_> {
        let scope_ends = vec![Value::new(body.value_count()); body.value_count()];
        Structure {
            body,
            scope_ends,
            open: Vec::new(),
            loops: Vec::new(),
            phis: None,
            has_broken: false,
        }
    }

    fn is_visible(&self, value: Value, at: Value) -> bool {
        self.body[value].op.is_placeless() || (value < at && at <= self.scope_ends[value.index()])
    }

    fn visit(&mut self, value: Value) -> Check {
        let (inst, args) = (&self.body[value], self.body.args(value));
        ensure(
            inst.op == Op::LoopPhi || args.iter().all(|&arg| arg < value),
            "an operand is defined later",
        )?;
        if inst.op.is_placeless() {
            return Ok(());
        }
        if let Some(open) = self.open.last() {
            self.scope_ends[value.index()] = self.body[open.marker].link();
        }
        if inst.op.is_phi() {
            let (_, paths) = self
                .phis
                .as_ref()
                .filter(|(op, _)| *op == inst.op)
                .ok_or("the phi does not follow its marker")?;
            ensure(paths.len() == args.len(), "the phi needs an operand for each path")?;
            // The scope of a loop phi's second operand is checked where the loop ends.
            let checked = if inst.op == Op::LoopPhi { 1 } else { args.len() };
            let visible =
                args[..checked].iter().zip(paths).all(|(&arg, &path)| self.is_visible(arg, path));
            return ensure(visible, "an operand is out of scope");
        }
        self.phis = None;
        ensure(args.iter().all(|&arg| self.is_visible(arg, value)), "an operand is out of scope")?;
        let ends_scope = matches!(inst.op, Op::Else | Op::EndIf | Op::EndLoop);
        ensure(ends_scope || !self.has_broken, "an instruction follows a break")?;
        self.has_broken = inst.op == Op::Break;
        if ends_scope {
            self.end_scope(value)?;
        }
        match inst.op {
            Op::If | Op::Else => self.open.push(Open { marker: value, breaks: Vec::new() }),
            Op::Loop => {
                self.loops.push(self.open.len());
                self.open.push(Open { marker: value, breaks: Vec::new() });
                self.phis = Some((Op::LoopPhi, vec![value, inst.link()]));
            }
            Op::Break => {
                let innermost =
                    &mut self.open[*self.loops.last().ok_or("the break is in no loop")?];
                innermost.breaks.push(value);
                ensure(inst.link() == innermost.marker, "the break does not link to its loop")?;
            }
            _ => {}
        }
        Ok(())
    }

    fn end_scope(&mut self, marker: Value) -> Check {
        let (body, link) = (self.body, self.body[marker].link());
        let open = self.open.pop().ok_or("nothing is open")?;
        ensure(body[open.marker].link() == marker, "the markers do not link to each other")?;
        match (body[open.marker].op, body[marker].op) {
            (Op::If, Op::Else) => Ok(()),
            (Op::Else, Op::EndIf) => {
                self.phis = Some((Op::Phi, vec![open.marker, marker]));
                ensure(
                    link < marker && body[link].link() == open.marker,
                    "the markers do not link to each other",
                )
            }
            (Op::Loop, Op::EndLoop) => {
                self.loops.pop();
                self.phis = Some((Op::ExitPhi, open.breaks));
                let visible =
                    body.phis(open.marker).all(|phi| self.is_visible(body.args(phi)[1], marker));
                ensure(visible, "the next value of a loop phi is out of scope")?;
                ensure(link == open.marker, "the markers do not link to each other")
            }
            _ => Err("the markers do not nest"),
        }
    }
}

const NO_RESOURCE: &str = "no resource has that number";
const WRONG_TYPE: &str = "an operand or the result has the wrong type";

fn check_types(shader: &Shader, value: Value) -> Check {
    let body = &shader.body;
    let (inst, args) = (&body[value], body.args(value));
    ensure(
        inst.intrinsic().is_none_or(|row| (row as usize) < body.intrinsics.len()),
        "no intrinsic has that number",
    )?;
    let signature = body.info(inst).signature;
    let count = match signature {
        Signature::Same(count) | Signature::Fixed(count) => count as usize,
        Signature::Compare | Signature::Shift => 2,
        Signature::Count | Signature::Convert => 1,
        Signature::Variadic => args.len(),
    };
    ensure(args.len() == count, "the number of operands is wrong")?;
    ensure(
        args.iter().all(|&arg| arg.is_none() || body.ty(arg) != Type::VOID),
        "an operand has no value",
    )?;
    let types: smallvec::SmallVec<[Type; 12]> = args.iter().map(|&arg| body.ty(arg)).collect();
    let all_scalar = inst.ty.is_scalar() && types.iter().all(|ty| ty.is_scalar());
    let fits = match signature {
        Signature::Same(_) => all_scalar && types.iter().all(|&ty| ty == inst.ty),
        Signature::Compare => all_scalar && inst.ty == Type::BOOL && types[0] == types[1],
        Signature::Shift => all_scalar && types[..] == [inst.ty, Type::B32],
        Signature::Count => all_scalar && inst.ty == Type::B32,
        Signature::Convert => all_scalar,
        Signature::Fixed(_) | Signature::Variadic if inst.op.is_image() => {
            return check_image(shader, inst, args);
        }
        Signature::Fixed(_) | Signature::Variadic if inst.op.class() == Class::Memory => {
            return check_memory(shader, inst, &types);
        }
        Signature::Fixed(_) | Signature::Variadic if inst.op.class() == Class::Ray => {
            return check_ray(shader, inst, &types);
        }
        Signature::Fixed(_) | Signature::Variadic => {
            let is_known = |resource| usize::from(resource) < shader.resources.len();
            ensure(inst.resource().is_none_or(is_known), NO_RESOURCE)?;
            return ensure(has_own_types(body, inst, &types), WRONG_TYPE);
        }
    };
    ensure(
        fits && has_allowed_width(inst.op, inst.ty.bits(), types.first().map_or(0, |ty| ty.bits())),
        WRONG_TYPE,
    )
}

fn has_allowed_width(op: Op, result: u32, source: u32) -> bool {
    use Op::*;
    match op {
        And | Or | Xor | Not | Intrinsic => true,
        Any | All => source == 1,
        _ if op.info().is_packed_dot => source == 32,
        UBitfield | IBitfield | FDot2x16 | DdxCoarse | DdyCoarse | DdxFine | DdyFine => {
            source == 32
        }
        UMul24 | IMul24 | FunnelShift => source == 32,
        FExp2 | FLog2 | FSin | FCos => source == 16 || source == 32,
        CountBelow => source == 64,
        ZeroExtend | SignExtend => 1 < source && source < result,
        Truncate => 1 < result && result < source,
        High => result * 2 == source && result > 1,
        FToF => source >= 16 && result >= 16 && source != result,
        FToFDirected => 16 <= result && result < source,
        FToI | FToU | FToISat | FToUSat => source >= 16 && result > 1,
        IToF | UToF | IToFDirected | UToFDirected => source > 1 && result >= 16,
        _ if op.reads_floats() => source >= 16,
        _ => source > 1,
    }
}

/// The operations that no common signature describes.
fn has_own_types(body: &Body, inst: &Inst, types: &[Type]) -> bool {
    let ty = inst.ty;
    let is_optional_index = |ty: Type| ty == Type::VOID || ty == Type::B32;
    let is_component = |ty: Type| ty == Type::B32 || ty == Type::BOOL;
    let local = body.locals.get(inst.imm as usize).map(|local| local.ty);
    match (inst.op, types) {
        (Op::Intrinsic, _) => true,
        (Op::Parameter | Op::CallResult, _) => ty.is_scalar(),
        (Op::Call | Op::Return, _) => ty == Type::VOID && types.iter().all(|ty| ty.is_scalar()),
        (Op::Address, _) => ty == Type::B32 || ty == Type::B64,
        (Op::Allocate, _) => ty == Type::B32,
        (Op::Release, _) => ty == Type::VOID && types == [Type::B32],
        (Op::Undef, _) => ty.is_scalar(),
        (Op::Const, _) => ty.is_scalar() && inst.imm & !ty.mask() == 0,
        (Op::Pack, &[low, high]) => {
            low == high && low.is_scalar() && ty.is_scalar() && ty.bits() == 2 * low.bits()
        }
        (Op::Select, _) => ty.is_scalar() && types == [Type::BOOL, ty, ty],
        (Op::Vector, [_, _, ..]) => {
            types.len() == ty.components() as usize
                && types.iter().all(|&part| part == ty.element())
        }
        (Op::Extract, &[whole]) => ty == whole.element() && inst.imm < whole.components().into(),
        (Op::Elect | Op::IsHelper, _) => ty == Type::BOOL,
        (Op::Clock, _) => ty == Type::B64,
        (Op::Handle, &[element]) => ty == Type::B64 && is_optional_index(element),
        (Op::MatrixProduct, &[left, right, sum]) => left == right && left.bits() == 32 && sum == ty,
        (Op::Ballot, _) => ty == Type::B64 && types == [Type::BOOL],
        (Op::LoadInput | Op::LoadOutput, &[vertex]) => {
            is_component(ty) && is_optional_index(vertex)
        }
        (Op::InterpolateAtOffset | Op::InterpolateAtSample, _) => {
            is_component(ty) && types.iter().all(|&ty| ty == Type::B32)
        }
        (Op::StoreOutput, &[vertex, value]) => {
            ty == Type::VOID && is_optional_index(vertex) && is_component(value)
        }
        (Op::Demote | Op::Terminate | Op::If, _) => ty == Type::VOID && types == [Type::BOOL],
        (Op::LoadLocal, _) => local == Some(ty) && types == [Type::B32],
        (Op::BeginLocals, _) => {
            ty == Type::VOID && Locals::from(inst.imm).range().end <= body.locals.len()
        }
        (Op::StoreLocal, &[index, value]) => {
            ty == Type::VOID && index == Type::B32 && local == Some(value)
        }
        (Op::Phi | Op::LoopPhi | Op::ExitPhi, _) => {
            ty.is_scalar() && types.iter().all(|&operand| operand == ty)
        }
        (op, _) => op != Op::None && ty == Type::VOID && types.is_empty(),
    }
}

fn check_memory(shader: &Shader, inst: &Inst, types: &[Type]) -> Check {
    let memory = Memory::from(inst.imm);
    let is_buffer = memory.space == Space::Buffer;
    let is_known = |resource| usize::from(resource) < shader.resources.len();
    ensure(inst.resource().is_none_or(is_known), NO_RESOURCE)?;
    let is_element = match types[0] {
        ty if memory.is_by_handle() => ty == Type::B64,
        ty => ty == Type::VOID || (is_buffer && ty == Type::B32),
    };
    ensure(is_element, WRONG_TYPE)?;
    if inst.op == Op::BufferSize {
        return ensure(is_buffer && inst.ty == Type::B32, WRONG_TYPE);
    }
    ensure(
        memory.align.is_power_of_two() && memory.align <= 16,
        "the alignment is not a power of two up to 16",
    )?;
    ensure(
        types[1] == if memory.space == Space::Global { Type::B64 } else { Type::B32 },
        WRONG_TYPE,
    )?;
    let is_writable = !matches!(memory.space, Space::PushConstant | Space::Constant);
    ensure(inst.op == Op::Load || is_writable, "the space cannot be written")?;
    let moved = if inst.op == Op::Store { types[2] } else { inst.ty };
    let expected = if memory.atomic == AtomicOp::CompareExchange { moved } else { Type::VOID };
    let fits = match inst.op {
        Op::Store => inst.ty == Type::VOID,
        Op::Atomic => moved.is_scalar() && moved.bits() >= 32 && types[2..] == [moved, expected],
        _ => true,
    };
    ensure(fits && matches!(moved.bytes(), 1..=64), WRONG_TYPE)
}

fn check_ray(shader: &Shader, inst: &Inst, types: &[Type]) -> Check {
    use Op::*;
    let is_of_stage = matches!(inst.op, LoadRay | TraceRay | CallShader | TestHit | EndHit);
    let query = usize::from(RayField::from(inst.imm).query);
    ensure(is_of_stage || query < shader.ray_queries.len(), "no query has that number")?;
    let result = match inst.op {
        LoadRay | ReadQuery | TestHit => Type::B32,
        Proceed => Type::BOOL,
        _ => Type::VOID,
    };
    let dwords = match (inst.op, types) {
        (TraceRay, [Type::B64, dwords @ .., Type::VOID]) => dwords,
        (TraceRay | StartQuery, [Type::B64, dwords @ ..]) => dwords,
        (TraceRay | StartQuery, _) => return Err(WRONG_TYPE),
        (CallShader, [dwords @ .., Type::VOID]) => dwords,
        _ => types,
    };
    ensure(inst.ty == result && dwords.iter().all(|&ty| ty == Type::B32), WRONG_TYPE)
}

fn check_image(shader: &Shader, inst: &Inst, args: &[Value]) -> Check {
    let (body, image, operands) =
        (&shader.body, Image::from(inst.imm), ImageOperands::from_args(args));
    let axes = image.dimension.coordinates();
    let is_optional =
        |value: Value, count| value.is_none() || body.ty(value) == Type::vector(32, count);
    let coordinates = match inst.op {
        Op::ImageSize | Op::ImageLevels | Op::ImageSamples => 0,
        Op::ImageLod => axes,
        Op::ImageSample | Op::ImageSampleLod | Op::ImageGather | Op::ImageGatherImplicit => {
            axes + u32::from(image.arrayed)
        }
        _ => axes + u32::from(image.arrayed && image.dimension != Dimension::Cube),
    };
    let ImageOperands {
        sampler,
        coordinate,
        lod,
        bias,
        min_lod,
        offset,
        ddx,
        ddy,
        sample,
        data,
        ..
    } = operands;
    let fits = body.ty(coordinate).components() == coordinates
        && is_optional(coordinate, coordinates.max(1))
        && body.ty(operands.image) == Type::B64
        && body.ty(sampler) == if inst.op.has_sampler() { Type::B64 } else { Type::VOID }
        && [lod, bias, min_lod, sample].into_iter().all(|value| is_optional(value, 1))
        && [offset, ddx, ddy].into_iter().all(|value| is_optional(value, axes))
        && data.is_some() == matches!(inst.op, Op::ImageStore | Op::ImageAtomic)
        && (inst.ty == Type::VOID) == (inst.op == Op::ImageStore);
    ensure(fits, WRONG_TYPE)?;
    let has_level = lod.is_some() || (ddx.is_some() && ddy.is_some());
    ensure(
        inst.op != Op::ImageSampleLod || has_level,
        "explicit sampling needs a level or gradients",
    )
}
