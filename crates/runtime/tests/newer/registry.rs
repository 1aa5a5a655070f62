//! What `vk.xml` says, by name.

use std::collections::HashMap;

use roxmltree::{Document, Node};

pub struct Registry<'a> {
    pub types: HashMap<&'a str, Node<'a, 'a>>,
    pub commands: HashMap<&'a str, Node<'a, 'a>>,
    pub extensions: HashMap<&'a str, Node<'a, 'a>>,
    /// The values of enums and flags, wherever they are declared, in the registry's order.
    pub values: Vec<Value<'a>>,
}

pub struct Value<'a> {
    pub name: &'a str,
    pub of_type: &'a str,
    pub number: i64,
    /// The extension that adds it to the type.
    pub extension: Option<&'a str>,
}

/// A member of a structure, or a parameter.
pub struct Declaration<'a> {
    pub name: &'a str,
    pub of_type: &'a str,
    /// Whether each pointer points to something constant, from the innermost out.
    pub pointers: Vec<bool>,
    pub lengths: Vec<String>,
}

/// Some of the registry is about Vulkan SC only.
fn is_vulkan(node: &Node) -> bool {
    node.ancestors()
        .all(|it| it.attribute("api").is_none_or(|apis| apis.split(',').any(|api| api == "vulkan")))
}

pub fn child_text<'a>(node: Node<'a, 'a>, tag: &str) -> Option<&'a str> {
    node.descendants().find(|it| it.has_tag_name(tag) && *it != node)?.text()
}

pub fn declarations<'a>(parent: Node<'a, 'a>, tag: &str) -> Vec<Declaration<'a>> {
    let declaration = |node: Node<'a, 'a>| {
        let parts = node.children().filter(|part| !part.has_tag_name("comment"));
        let text: String = parts.filter_map(|part| part.text()).collect();
        let mut pointers: Vec<_> =
            text.split('*').map(|before| before.contains("const ")).collect();
        pointers.pop();
        Declaration {
            name: child_text(node, "name").unwrap(),
            of_type: child_text(node, "type").unwrap(),
            pointers,
            lengths: text.split('[').skip(1).map(|it| it.trim_end_matches(']').into()).collect(),
        }
    };
    parent
        .children()
        .filter(|node| node.has_tag_name(tag) && is_vulkan(node))
        .map(declaration)
        .collect()
}

fn value<'a>(node: Node<'a, 'a>) -> Option<Value<'a>> {
    let integer = |text: &str| match text.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    };
    let own = |name| node.attribute(name).and_then(integer);
    let extension = node.ancestors().find(|it| it.has_tag_name("extension"));
    let in_block = || {
        let block = own("extnumber").or_else(|| integer(extension?.attribute("number")?))?;
        let number = 1_000_000_000 + 1000 * (block - 1) + own("offset")?;
        Some(if node.has_attribute("dir") { -number } else { number })
    };
    Some(Value {
        name: node.attribute("name")?,
        of_type: node.attribute("extends").or_else(|| node.parent()?.attribute("name"))?,
        number: own("value").or(own("bitpos").map(|bit| 1 << bit)).or_else(in_block)?,
        extension: extension.and_then(|it| it.attribute("name")),
    })
}

impl<'a> Registry<'a> {
    pub fn new(document: &'a Document<'a>) -> Registry<'a> {
        let section = |tag: &'static str| {
            let sections =
                document.root_element().children().filter(move |it| it.has_tag_name(tag));
            let nodes = sections.flat_map(|section| section.children()).filter(is_vulkan);
            nodes
                .filter_map(|it| Some((it.attribute("name").or(child_text(it, "name"))?, it)))
                .collect()
        };
        let values = document.descendants().filter(|it| it.has_tag_name("enum") && is_vulkan(it));
        Registry {
            types: section("types"),
            commands: section("commands"),
            extensions: section("extensions"),
            values: values.filter_map(value).collect(),
        }
    }

    pub fn number(&self, name: &str) -> i64 {
        self.values
            .iter()
            .find(|value| value.name == name)
            .unwrap_or_else(|| panic!("{name}"))
            .number
    }

    /// The name that a type has today, or for single bits that of their set.
    pub fn canonical(&self, name: &str) -> &'a str {
        let (&name, node) = self.types.get_key_value(&*name.replace("FlagBits", "Flags")).unwrap();
        node.attribute("alias").map_or(name, |newer| self.canonical(newer))
    }
}
