//! The lines before a shader's body: a name and words for each thing that it declares.

use crate::immediate::Field;
use crate::{
    Access, DepthLayout, FloatControls, Interlock, Io, LocalArray, Primitive, QuadShape, Resource,
    ResourceKind, Shader, Spacing, Stage, Type, XfbOutput,
};

pub type Words<'a, 'b> = &'a mut dyn Iterator<Item = &'b str>;

trait Property: Sized {
    /// Appends words, each after a space.
    fn show(&self, line: &mut String);
    fn parse(words: Words<'_, '_>) -> Option<Self>;
}

macro_rules! plain {
    ($($ty:ty),+) => {$(
        impl Property for $ty {
            fn show(&self, line: &mut String) {
                *line += &format!(" {self}");
            }
            fn parse(words: Words<'_, '_>) -> Option<Self> {
                words.next()?.parse().ok()
            }
        }
    )+};
}
plain!(bool, u8, u32, u64, Type);

macro_rules! named {
    ($($ty:ty),+) => {$(
        impl Property for $ty {
            fn show(&self, line: &mut String) {
                *line += &format!(" {self:?}");
            }
            fn parse(words: Words<'_, '_>) -> Option<Self> {
                let word = words.next()?;
                Some(Self::ALL[Self::VALUES.iter().position(|&name| name == word)?])
            }
        }
    )+};
}
named!(Stage, ResourceKind, DepthLayout, Primitive, Spacing, Interlock, QuadShape);

macro_rules! record {
    ($($ty:ident { $($field:ident),+ })+) => {$(
        impl Property for $ty {
            fn show(&self, line: &mut String) {
                $(self.$field.show(line);)+
            }
            fn parse(words: Words<'_, '_>) -> Option<Self> {
                Some($ty { $($field: Property::parse(words)?),+ })
            }
        }
    )+};
}
record! {
    Resource { kind, count, access }
    LocalArray { ty, len }
    XfbOutput { io, buffer, offset }
    FloatControls { preserve_denormals, round_toward_zero }
}

impl Property for Access {
    fn show(&self, line: &mut String) {
        self.bits().show(line);
    }
    fn parse(words: Words<'_, '_>) -> Option<Access> {
        Access::from_bits(u8::parse(words)?)
    }
}

impl Property for Io {
    fn show(&self, line: &mut String) {
        u64::from(*self).show(line);
    }
    fn parse(words: Words<'_, '_>) -> Option<Io> {
        u64::parse(words).map(Io::from)
    }
}

impl<T: Property> Property for Option<T> {
    fn show(&self, line: &mut String) {
        match self {
            Some(value) => value.show(line),
            None => *line += " none",
        }
    }
    fn parse(words: Words<'_, '_>) -> Option<Self> {
        match words.next()? {
            "none" => Some(None),
            word => T::parse(&mut std::iter::once(word).chain(words)).map(Some),
        }
    }
}

impl<T: Property> Property for Vec<T> {
    fn show(&self, line: &mut String) {
        self.iter().for_each(|element| element.show(line));
    }
    fn parse(words: Words<'_, '_>) -> Option<Self> {
        let mut words = words.peekable();
        std::iter::from_fn(|| words.peek().is_some().then(|| T::parse(&mut words))).collect()
    }
}

impl<T: Property + Clone, const N: usize> Property for [T; N] {
    fn show(&self, line: &mut String) {
        self.to_vec().show(line);
    }
    fn parse(words: Words<'_, '_>) -> Option<Self> {
        Vec::parse(words)?.try_into().ok()
    }
}

macro_rules! properties {
    (once { $($name:literal $($field:ident).+,)+ } each { $($list_name:literal $($list:ident).+,)+ }) => {
        pub fn show_all(shader: &Shader, text: &mut String) {
            let default = Shader::new(Stage::default(), Default::default());
            let mut line = |name: &str, show: &dyn Fn(&mut String)| {
                *text += name;
                show(text);
                text.push('\n');
            };
            $(if shader.$($field).+ != default.$($field).+ {
                line($name, &|text| shader.$($field).+.show(text));
            })+
            $(for element in &shader.$($list).+ {
                line($list_name, &|text| element.show(text));
            })+
        }

        /// Takes in one line. `None` means that no property has the name; `Some(None)`, that the words are wrong.
        pub fn parse_one(shader: &mut Shader, name: &str, words: Words<'_, '_>) -> Option<Option<()>> {
            Some(match name {
                $($name => Property::parse(words).map(|value| shader.$($field).+ = value),)+
                $($list_name => Property::parse(words).map(|value| shader.$($list).+.push(value)),)+
                _ => return None,
            })
        }
    };
}

properties! {
    once {
        "stage" stage,
        "workgroup_size" workgroup_size,
        "inlined" is_inlined,
        "whole_workgroups" whole_workgroups,
        "robust_buffers" robust_buffers,
        "sparse_buffers" sparse_buffers,
        "shared_size" shared_size,
        "payload_size" payload_size,
        "quad_shape" quad_shape,
        "scratch_size" scratch_size,
        "constant_data" constant_data,
        "clip_distances" clip_distances,
        "cull_distances" cull_distances,
        "early_tests" fragment.early_tests,
        "post_depth_coverage" fragment.post_depth_coverage,
        "whole_quads" fragment.whole_quads,
        "sample_shading" fragment.sample_shading,
        "depth_layout" fragment.depth_layout,
        "interlock" fragment.interlock,
        "domain" tessellation.domain,
        "spacing" tessellation.spacing,
        "clockwise" tessellation.clockwise,
        "point_mode" tessellation.point_mode,
        "output_vertices" tessellation.output_vertices,
        "input_primitive" geometry.input,
        "output_primitive" geometry.output,
        "max_vertices" geometry.max_vertices,
        "max_primitives" geometry.max_primitives,
        "invocations" geometry.invocations,
        "float_controls" float_controls,
        "xfb_strides" xfb_strides,
        "ray_queries" ray_queries,
    }
    each {
        "resource" resources,
        "xfb_output" xfb_outputs,
        "local" body.locals,
    }
}
