//! Parsing. Instructions enter the body exactly as written, so the result may need [`validate`](crate::validate).

use std::str::FromStr;

use rustc_hash::FxHashMap;

use super::properties;
use crate::{Body, Flags, ImageOperands, Inst, Op, OpInfo, Shader, Stage, Type, Value};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct ParseError {
    pub line: usize,
    pub problem: String,
}

/// Reads the text form. `intrinsics` gives the names beyond the core operations.
pub fn parse(text: &str, intrinsics: &'static [OpInfo]) -> Result<Shader, ParseError> {
    let body = Body { intrinsics, ..Body::default() };
    let mut parser = Parser { shader: Shader::new(Stage::default(), body), ..Parser::default() };
    for (line, content) in (1..).zip(text.lines()) {
        let code = content.split('#').next().unwrap_or_default();
        parser.line(line, code).map_err(|problem| ParseError { line, problem })?;
    }
    for (line, phi, name) in parser.forward {
        let next = parser
            .names
            .get(name)
            .ok_or(ParseError { line, problem: format!("{name} is not defined") })?;
        parser.shader.body.args_mut(phi)[1] = *next;
    }
    if !parser.open.is_empty() {
        return Err(ParseError {
            line: text.lines().count(),
            problem: "an if or a loop has no end".into(),
        });
    }
    Ok(parser.shader)
}

impl FromStr for Type {
    type Err = String;

    fn from_str(text: &str) -> Result<Type, String> {
        let (bits, count) = text.split_once('x').unwrap_or((text, "1"));
        match (bits.strip_prefix('b').map(str::parse), count.parse()) {
            (Some(Ok(bits @ (1 | 8 | 16 | 32 | 64))), Ok(count @ 1..=Type::MAX_COMPONENTS)) => {
                Ok(Type::vector(bits, count))
            }
            _ => Err(format!("`{text}` is not a type")),
        }
    }
}

#[derive(Default)]
struct Parser<'a> {
    shader: Shader,
    names: FxHashMap<&'a str, Value>,
    constants: FxHashMap<(Op, Type, u64), Value>,
    /// The loop phis whose second operand comes later: the line, the phi and the name.
    forward: Vec<(usize, Value, &'a str)>,
    /// The first and the latest marker of each open construct.
    open: Vec<(Value, Value)>,
}

fn number(text: &str) -> Result<u64, String> {
    let parsed = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse::<i128>().ok().map(|number| number as u64),
    };
    parsed.ok_or_else(|| format!("`{text}` is not a number"))
}

fn immediate_field(info: &OpInfo, name: &str, value: &str) -> Result<u64, String> {
    if name == "imm" && info.fields.is_empty() {
        return number(value);
    }
    let index = info.fields.iter().position(|field| field.name == name);
    let index = index.ok_or_else(|| format!("{} has no field `{name}`", info.name))?;
    let field = &info.fields[index];
    let bits = field
        .values
        .iter()
        .position(|&known| known == value)
        .map_or_else(|| number(value), |index| Ok(index as u64))?;
    Ok((bits & ((1 << field.bits) - 1))
        << info.fields[..index].iter().map(|field| field.bits).sum::<u32>())
}

impl<'a> Parser<'a> {
    fn line(&mut self, line: usize, code: &'a str) -> Result<(), String> {
        let mut words =
            code.split(|c: char| c.is_whitespace() || c == ',').filter(|word| !word.is_empty());
        let Some(mut head) = words.next() else { return Ok(()) };
        if let Some(parsed) = properties::parse_one(&mut self.shader, head, &mut words) {
            return parsed.ok_or_else(|| format!("`{head}` has a wrong value"));
        }
        let result = head.starts_with('%').then_some(head);
        if result.is_some() {
            head = words
                .next()
                .filter(|&word| word == "=")
                .and(words.next())
                .ok_or("expected `= operation`")?;
        }
        let (mut inst, info) = self.operation(head)?;
        let mut args = Vec::new();
        let mut forward = None;
        for word in words {
            if let Some(flag) = word.strip_prefix('!') {
                let flag =
                    Flags::from_name(&flag.to_uppercase()).filter(|_| inst.op != Op::Intrinsic);
                inst = inst.with_flags(
                    inst.flags() | flag.ok_or_else(|| format!("`{word}` is not a flag here"))?,
                );
            } else if let Some((name, value)) = word.split_once('=') {
                inst.imm |= immediate_field(info, name, value)?;
            } else if inst.op == Op::LoopPhi && args.len() == 1 && word.starts_with('%') {
                forward = Some(word);
                args.push(Value::NONE);
            } else {
                args.push(self.operand(word)?);
            }
        }
        if inst.op.is_image() {
            args.resize(args.len().max(ImageOperands::COUNT), Value::NONE);
        }
        let value = self.shader.body.push(inst, &args);
        self.forward.extend(forward.map(|name| (line, value, name)));
        if result.is_some_and(|name| self.names.insert(name, value).is_some()) {
            return Err("the name is defined twice".into());
        }
        self.link(value).ok_or_else(|| format!("`{head}` is out of place"))
    }

    fn operation(&self, word: &str) -> Result<(Inst, &'static OpInfo), String> {
        let (name, ty) = match word.rsplit_once('.') {
            Some((name, ty)) => (name, ty.parse()?),
            None => (word, Type::VOID),
        };
        let intrinsics = self.shader.body.intrinsics;
        if let Some(row) = intrinsics.iter().position(|info| info.name == name) {
            return Ok((
                Inst { detail: row as u8, ..Inst::new(Op::Intrinsic, ty, 0) },
                &intrinsics[row],
            ));
        }
        let op = Op::ALL
            .iter()
            .find(|op| op.info().name == name && !op.is_placeless() && **op != Op::Intrinsic);
        op.map(|&op| (Inst::new(op, ty, 0), op.info()))
            .ok_or_else(|| format!("`{name}` is not an operation"))
    }

    /// Besides what the printer writes, this takes negative integers and floats with a decimal point.
    fn operand(&mut self, word: &str) -> Result<Value, String> {
        if word.starts_with('%') {
            return self.names.get(word).copied().ok_or_else(|| format!("{word} is not defined"));
        }
        let (text, ty) = match word.split_once(':') {
            Some((text, ty)) => (text, ty.parse()?),
            None => (word, Type::B32),
        };
        let (op, ty, bits) = match (text, text.parse::<f64>()) {
            ("_", _) => return Ok(Value::NONE),
            ("undef", _) => (Op::Undef, ty, 0),
            ("true" | "false", _) => (Op::Const, Type::BOOL, u64::from(text == "true")),
            (_, Ok(float)) if text.contains('.') => {
                (Op::Const, ty, ty.float_bits(float) & ty.mask())
            }
            _ => (Op::Const, ty, number(text)? & ty.mask()),
        };
        Ok(*self
            .constants
            .entry((op, ty, bits))
            .or_insert_with(|| self.shader.body.push(Inst::new(op, ty, bits), &[])))
    }

    fn link(&mut self, marker: Value) -> Option<()> {
        let body = &mut self.shader.body;
        match body[marker].op {
            Op::If | Op::Loop => self.open.push((marker, marker)),
            Op::Break => body.set_link(
                marker,
                self.open.iter().rfind(|(first, _)| body[*first].op == Op::Loop)?.0,
            ),
            op @ (Op::Else | Op::EndIf | Op::EndLoop) => {
                let (first, latest) = self.open.pop()?;
                let follows = matches!(
                    (body[latest].op, op),
                    (Op::If, Op::Else) | (Op::Else, Op::EndIf) | (Op::Loop, Op::EndLoop)
                );
                follows.then_some(())?;
                body.set_link(latest, marker);
                body.set_link(marker, first);
                self.open.extend((op == Op::Else).then_some((first, marker)));
            }
            _ => {}
        }
        Some(())
    }
}
