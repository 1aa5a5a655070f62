//! The names of SPIR-V's numbers, and the features that they belong to. Only errors read this.
//!
//! `build.rs` writes the tables from rspirv's grammar. A row has four fields between tabs: the number,
//! the name, the numbers of the capabilities that enable it, and the extensions that do.

use std::fmt;

macro_rules! table {
    ($file:literal) => {
        include_str!(concat!(env!("OUT_DIR"), "/", $file))
    };
}

macro_rules! categories {
    ($($category:ident $noun:literal,)+) => {
        /// One of SPIR-V's enumerations.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Category {
            $($category,)+
        }

        impl Category {
            fn table(self) -> &'static str {
                match self {
                    $(Category::$category => table!($noun),)+
                }
            }
        }

        impl fmt::Display for Category {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Category::$category => $noun,)+
                })
            }
        }
    };
}

categories! {
    Opcode "opcode",
    Capability "capability",
    BuiltIn "built-in",
    StorageClass "storage class",
    ExecutionMode "execution mode",
    ExecutionModel "execution model",
    Decoration "decoration",
    Scope "scope",
    GroupOperation "group operation",
    Dimension "image dimension",
    FloatEncoding "float encoding",
}

/// What the grammar says of one number.
pub struct Enumerant {
    pub name: &'static str,
    /// Any one of these enables it.
    pub capabilities: Vec<u32>,
    pub extensions: Vec<&'static str>,
}

fn find(table: &'static str, key: &str) -> Option<Enumerant> {
    let row = table.lines().find_map(|row| row.strip_prefix(key)?.strip_prefix('\t'))?;
    let mut fields = row.split('\t');
    Some(Enumerant {
        name: fields.next()?,
        capabilities: fields.next()?.split_whitespace().flat_map(str::parse).collect(),
        extensions: fields.next()?.split_whitespace().collect(),
    })
}

pub fn enumerant(category: Category, number: u32) -> Option<Enumerant> {
    find(category.table(), &number.to_string())
}

pub fn extended_instruction(set: &str, number: u32) -> Option<Enumerant> {
    find(table!("extended instruction"), &format!("{set} {number}"))
}
