//! Image instructions. Addresses stay separate dwords, as far as the encoding can name them one by one.

use scoria_ir::{Access, Value};
use scoria_isa::Opcode;
use scoria_isa::Operation;

use super::Accesses;
use super::cache_policy;
use crate::abi::File;
use crate::amd::{ImageFields, Intrinsic};
use crate::backend::Error;
use crate::backend::emit::Dwords;
use crate::backend::mir::{Flags, ImageControl, Marks, Op, Operand, pack};

impl Accesses<'_, '_> {
    pub fn image(&mut self, value: Value, args: &[Value]) -> Result<(), Error> {
        let inst = &self.body[value];
        let ImageFields { opcode, access, .. } = inst.imm.into();
        let opcode = Opcode::all()[usize::from(opcode)];
        if !self.e.has(opcode) {
            return Err(Error::Unsupported(opcode.name().into()));
        }
        let address = self.image_address(&args[4..]);
        let described = |this: &mut Self| {
            this.with_descriptors([args[0], args[1]], access, |this, descriptors| {
                this.image_access(value, descriptors, &address)
            })
        };
        let writes = Intrinsic::of(inst) == Some(Intrinsic::ImageWrite);
        let result = if writes { self.without_helpers(described) } else { described(self) };
        // Derivatives read the whole quad's coordinates, so lanes that a waterfall has served keep theirs.
        if access.contains(Access::NON_UNIFORM)
            && Intrinsic::of(inst) == Some(Intrinsic::ImageSample)
        {
            self.e.push(Op::Fence, &[], &address);
        }
        self.values.set_dwords(value, &result);
        Ok(())
    }

    fn image_address(&mut self, dwords: &[Value]) -> Dwords {
        let named = self.e.program.isa.features().scattered_image_addresses as usize;
        let (apart, together) =
            dwords.split_at(if dwords.len() > named { named - 1 } else { dwords.len() });
        let mut address: Dwords =
            apart.iter().map(|&dword| self.e.in_vgpr(self.values.get(dword))).collect();
        if !together.is_empty() {
            let rest: Dwords = together.iter().map(|&dword| self.values.get(dword)).collect();
            address.push(self.e.tuple(File::Vgpr, &rest));
        }
        address
    }

    fn image_access(
        &mut self,
        value: Value,
        [image, sampler]: [Operand; 2],
        address: &[Operand],
    ) -> Dwords {
        let (inst, args) = (&self.body[value], self.body.args(value));
        let ImageFields { opcode, dim, mut dmask, access, sparse } = inst.imm.into();
        let opcode = Opcode::all()[usize::from(opcode)];
        let operation = opcode.info().operation;
        let mut flags = cache_policy(self.e.program.isa, access, opcode);
        flags.set(
            Flags::REORDER,
            matches!(Intrinsic::of(inst), Some(Intrinsic::ImageSample | Intrinsic::ImageFetch)),
        );

        flags.set(Flags::SPARSE, sparse);

        let components = inst.ty.components() as usize - usize::from(sparse);
        let dword_count = components * self.values.component_dwords(value);
        let mut used =
            u32::from(self.values.usage.uses[value.index()].components) & ((1 << dword_count) - 1);
        let d16 = self.values.bits(value) == 16;
        let mut data = Operand::UNDEFINED;
        let mut result_parts = match operation {
            Operation::Store(_) | Operation::Atomic(_) => {
                data = self.atomic_data(args[2], args[3]);
                dmask = (1 << data.dwords()) - 1;
                if used != 0 {
                    data.marks |= Marks::TIED;
                    flags |= Flags::GLC;
                }
                if used != 0 { data.dwords() } else { 0 }
            }
            Operation::Gather => {
                used = 0xf;
                4
            }
            _ if self.values.bits(value) == 64 => dmask.count_ones(),
            _ => {
                used = used.max(1);
                let channels = (0..4).filter(|channel| dmask >> channel & 1 != 0);
                dmask = channels
                    .enumerate()
                    .map(|(component, channel)| (used as u8 >> component & 1) << channel)
                    .sum();
                used.count_ones()
            }
        };

        if sparse {
            result_parts += 1;
            used |= 1 << dword_count;
            data = self.unbound_result(result_parts);
        }

        let mut sources = Dwords::from_slice(&[address[0], data, image, sampler]);
        sources.extend_from_slice(&address[1..]);
        let element = if d16 { 2 } else { 4 };
        let result = (result_parts > 0)
            .then(|| self.e.temp(File::Vgpr, (result_parts * element).div_ceil(4)));
        self.emit_access(access, opcode, result.as_slice(), &sources)
            .set(flags, pack(ImageControl { dim, dmask, d16 }));

        let Some(result) = result else { return Dwords::new() };
        let mut loaded = Dwords::new();
        self.e.unpack(result, result_parts * element, element, &mut loaded);
        let mut loaded = loaded.into_iter();
        let is_loaded = |dword: usize| used >> dword & 1 != 0 || inst.ty.bits() == 64;
        (0..dword_count + usize::from(sparse))
            .map(|dword| is_loaded(dword).then(|| loaded.next()).flatten().unwrap_or(Operand::ZERO))
            .collect()
    }
}
