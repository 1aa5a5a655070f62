//! What a driver may leave in `NOP` packets and in its shaders, for whatever watches them run.
//!
//! The chip skips a `NOP`, so markers change nothing that it does. The body is a tag, the kind's
//! 64-bit numbers with the low dword first, and UTF-8 text padded with zero bytes.

use super::{Header, Opcode, Packet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker<'a> {
    /// What the packets from here to the next such marker, or to the job's end, carry out. Their
    /// [`Purpose`] is `Work` until a marker says otherwise.
    Command(&'a str),
    /// The application's name for the part of its work that those packets belong to, such as a pass.
    Label(&'a str),
    Purpose(Purpose),
    /// Names a range of addresses for this job and all later ones. Ranges may nest. With no text,
    /// the range that has this address and size loses its name.
    Name {
        address: u64,
        size: u64,
        text: &'a str,
    },
    /// The kernel's buffer that is mapped at this address is the application's memory.
    Memory {
        address: u64,
        contents: Contents,
    },
    /// The application's buffer or image is the only one in the mapping that holds it, and in the
    /// `margin` bytes on either side. So whatever reaches those meant to reach this. With no size, the
    /// resource at this address is forgotten.
    Resource {
        address: u64,
        size: u64,
        margin: u64,
        is_image: bool,
    },
    /// The application has destroyed the resource at this address, or freed its memory.
    Destroyed {
        address: u64,
    },
    /// From here on these bytes are undefined. The text says why, as in "`loadOp` was `DONT_CARE`".
    Discarded {
        address: u64,
        size: u64,
        text: &'a str,
    },
    /// From here on these bytes count as written, though only metadata may have changed.
    Defined {
        address: u64,
        size: u64,
    },
    /// The packets before have copied these bytes, and so what was unwritten among them.
    Copied {
        from: u64,
        to: u64,
        size: u64,
    },
    /// New code lies here, and the sites of the old are forgotten.
    Code {
        address: u64,
        size: u64,
    },
    Site(Site<'a>),
    /// The next wait for this sync object is the driver's own, and tells the application nothing.
    OwnWait {
        handle: u32,
    },
}

/// The dword with which a driver fills [`Contents::Mapped`] memory. As a float it is nearly zero.
pub const UNWRITTEN: u32 = 0x8053_c7e1;
/// How many bytes at the start of such memory it fills. The rest it leaves untouched.
pub const UNWRITTEN_BYTES: u64 = 4 << 20;

macro_rules! numbered {
    ($($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident,)+ })+) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$doc])* $variant,)+ }

        impl $name {
            pub fn from_number(number: u64) -> Option<$name> {
                [$($name::$variant),+].get(usize::try_from(number).ok()?).copied()
            }
        }
    )+};
}

numbered! {
    /// Why the driver sends some packets.
    Purpose {
        /// They are the application's own draw or dispatch.
        Work,
        /// They copy, blit, resolve, fill or clear, outside a render pass.
        Transfer,
        /// They clear or resolve the attachments of a render pass.
        Attachment,
        /// They change how an image is stored, or where a buffer is, and not what it holds.
        Transition,
    }

    /// Who may write some memory, besides the jobs of this device.
    Contents {
        Private,
        /// The host, through a mapping. It starts as [`UNWRITTEN`].
        Mapped,
        /// Anything, unseen: it is shared with another device, or was the program's own.
        External,
    }

    /// The kind of shader that an instruction was compiled from.
    SiteStage {
        Compute,
        Vertex,
        TessellationControl,
        TessellationEvaluation,
        Geometry,
        Fragment,
        /// OpenCL's.
        Kernel,
        Task,
        Mesh,
        RayGeneration,
        Intersection,
        AnyHit,
        ClosestHit,
        Miss,
        Callable,
    }

    /// The memory that the application's source reaches at a site.
    SiteMemory {
        /// None, or only the driver's own.
        Nothing,
        Uniform,
        /// A storage buffer, texel buffer or image, or whatever a pointer leads to.
        Storage,
        /// A sampled image or a uniform texel buffer.
        Sampled,
        InputAttachment,
        VertexAttribute,
        Shared,
    }

    /// The immediate of an `s_ttracedata_imm`, which does nothing unless a thread trace is being taken.
    Trace {
        /// A barrier of the source, which needs no other instruction within one wave, stands here.
        LanesMeet,
        /// The active lanes index an array of descriptors otherwise than the first lane does, and
        /// the source does not say that they may.
        DivergentIndex,
    }
}

/// Some adjoining instructions, and the place in the application's shader that they come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site<'a> {
    pub address: u64,
    pub size: u64,
    pub stage: SiteStage,
    pub memory: SiteMemory,
    /// An access past the end of its buffer has a defined result.
    pub is_robust: bool,
    /// The source means it to race: it is volatile, or the shader orders memory through atomics.
    pub may_race: bool,
    /// What it loads is only stored elsewhere as it is, or is one of a select's choices.
    pub is_copied: bool,
    /// Where the shared variable that it accesses starts, and its size, if those are known.
    pub shared_bytes: Option<(u32, u32)>,
    /// From 1, or 0 if it is not known. Any of the texts may be empty, and none holds a line break.
    pub line: u32,
    pub file: &'a str,
    /// That line of the source.
    pub text: &'a str,
    /// What is accessed, such as `set 0, binding 2, "counts"`.
    pub object: &'a str,
}

impl<'a> Marker<'a> {
    /// Longer text is cut.
    pub const MAX_TEXT_BYTES: usize = 1024;

    /// The whole packet, header included.
    pub fn encode(self) -> Vec<u32> {
        match self {
            Marker::Command(text) => packet(b"CMD:", &[], &[text]),
            Marker::Label(text) => packet(b"LBL:", &[], &[text]),
            Marker::Purpose(purpose) => packet(b"FOR:", &[purpose as u64], &[]),
            Marker::Name { address, size, text } => packet(b"MEM:", &[address, size], &[text]),
            Marker::Memory { address, contents } => {
                packet(b"APP:", &[address, contents as u64], &[])
            }
            Marker::Resource { address, size, margin, is_image } => {
                packet(b"RES:", &[address, size, margin, is_image.into()], &[])
            }
            Marker::Destroyed { address } => packet(b"DEL:", &[address], &[]),
            Marker::Discarded { address, size, text } => packet(b"UND:", &[address, size], &[text]),
            Marker::Defined { address, size } => packet(b"DEF:", &[address, size], &[]),
            Marker::Copied { from, to, size } => packet(b"CPY:", &[from, to, size], &[]),
            Marker::Code { address, size } => packet(b"COD:", &[address, size], &[]),
            Marker::OwnWait { handle } => packet(b"OWN:", &[handle.into()], &[]),
            Marker::Site(site) => {
                let Site { address, size, stage, memory, is_robust, may_race, is_copied, .. } =
                    site;
                let flags = [is_robust, may_race, is_copied].map(u8::from);
                let [robust, races, copied] = flags;
                let traits =
                    u64::from_le_bytes([stage as u8, memory as u8, robust, races, copied, 0, 0, 0]);
                let (start, bytes) = site.shared_bytes.unwrap_or_default();
                let numbers = [address, size, traits, site.line.into(), start.into(), bytes.into()];
                packet(b"SRC:", &numbers, &[site.file, site.text, site.object])
            }
        }
    }

    /// `None` for any other packet: drivers also keep padding and data in a `NOP`.
    pub fn decode(packet: &Packet<'a>) -> Option<Marker<'a>> {
        let (tag, body) =
            packet.body.split_first().filter(|_| packet.header.opcode() == Opcode::NOP)?;
        Some(match &tag.to_le_bytes() {
            b"CMD:" => Marker::Command(fields::<0>(body)?.1),
            b"LBL:" => Marker::Label(fields::<0>(body)?.1),
            b"FOR:" => Marker::Purpose(Purpose::from_number(fields::<1>(body)?.0[0])?),
            b"MEM:" => {
                fields(body).map(|([address, size], text)| Marker::Name { address, size, text })?
            }
            b"APP:" => {
                let ([address, contents], _) = fields(body)?;
                Marker::Memory { address, contents: Contents::from_number(contents)? }
            }
            b"RES:" => {
                let ([address, size, margin, is_image], _) = fields(body)?;
                Marker::Resource { address, size, margin, is_image: is_image != 0 }
            }
            b"DEL:" => fields(body).map(|([address], _)| Marker::Destroyed { address })?,
            b"UND:" => {
                let ([address, size], text) = fields(body)?;
                Marker::Discarded { address, size, text }
            }
            b"DEF:" => {
                fields(body).map(|([address, size], _)| Marker::Defined { address, size })?
            }
            b"CPY:" => {
                fields(body).map(|([from, to, size], _)| Marker::Copied { from, to, size })?
            }
            b"COD:" => fields(body).map(|([address, size], _)| Marker::Code { address, size })?,
            b"OWN:" => Marker::OwnWait { handle: fields::<1>(body)?.0[0] as u32 },
            b"SRC:" => {
                let ([address, size, traits, line, start, bytes], texts) = fields(body)?;
                let ([stage, memory, robust, races, copied, ..], mut texts) =
                    (traits.to_le_bytes(), texts.split('\n'));
                Marker::Site(Site {
                    address,
                    size,
                    stage: SiteStage::from_number(stage.into())?,
                    memory: SiteMemory::from_number(memory.into())?,
                    is_robust: robust != 0,
                    may_race: races != 0,
                    is_copied: copied != 0,
                    shared_bytes: (bytes != 0).then_some((start as u32, bytes as u32)),
                    line: line as u32,
                    file: texts.next()?,
                    text: texts.next()?,
                    object: texts.next()?,
                })
            }
            _ => return None,
        })
    }
}

/// Several texts have line breaks between them.
fn packet(tag: &[u8; 4], numbers: &[u64], texts: &[&str]) -> Vec<u32> {
    let mut packet = vec![0, u32::from_le_bytes(*tag)];
    packet.extend(numbers.iter().flat_map(|&number| [number as u32, (number >> 32) as u32]));
    let cut = texts.iter().map(|text| &text[..text.floor_char_boundary(Marker::MAX_TEXT_BYTES)]);
    let (text, start) = (cut.collect::<Vec<_>>().join("\n"), packet.len());
    packet.resize(start + text.len().div_ceil(4), 0);
    bytemuck::cast_slice_mut(&mut packet[start..])[..text.len()].copy_from_slice(text.as_bytes());
    packet[0] = Header::new(Opcode::NOP, packet.len() - 1).0;
    packet
}

fn fields<const NUMBERS: usize>(body: &[u32]) -> Option<([u64; NUMBERS], &str)> {
    let (halves, text) = body.split_at_checked(2 * NUMBERS)?;
    let number =
        |index: usize| u64::from(halves[2 * index]) | u64::from(halves[2 * index + 1]) << 32;
    let text = str::from_utf8(bytemuck::cast_slice(text)).ok()?;
    Some((std::array::from_fn(number), text.trim_end_matches('\0')))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(dwords: &[u32]) -> Option<Marker<'_>> {
        Marker::decode(&Packet::first(dwords).unwrap().unwrap())
    }

    #[test]
    fn decoding_undoes_encoding() {
        let (address, size) = (0xffff_8001_0000_0100, 5 << 32);
        for text in ["", "four", "größe"] {
            let site = Site {
                address,
                size,
                stage: SiteStage::Fragment,
                memory: SiteMemory::Shared,
                is_robust: true,
                may_race: false,
                is_copied: true,
                shared_bytes: Some((16, 256)),
                line: 7,
                file: text,
                text: "x = 1;",
                object: text,
            };
            for marker in [
                Marker::Command(text),
                Marker::Label(text),
                Marker::Purpose(Purpose::Transition),
                Marker::Name { address, size, text },
                Marker::Memory { address, contents: Contents::Mapped },
                Marker::Resource { address, size, margin: 64, is_image: true },
                Marker::Destroyed { address },
                Marker::Discarded { address, size, text },
                Marker::Defined { address, size },
                Marker::Copied { from: address, to: 8, size },
                Marker::Code { address, size },
                Marker::Site(site),
                Marker::OwnWait { handle: 9 },
            ] {
                assert_eq!(decode(&marker.encode()), Some(marker));
            }
        }
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        let dwords = Marker::Command(&"€".repeat(400)).encode();
        assert_eq!(decode(&dwords), Some(Marker::Command(&"€".repeat(341))));
    }

    #[test]
    fn padding_is_no_marker() {
        assert_eq!(decode(&[Header::new(Opcode::NOP, 2).0, 0, 0]), None);
    }
}
