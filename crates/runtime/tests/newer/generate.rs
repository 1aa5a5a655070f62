//! From the registry to the input of the macros in `src/newer/mod.rs`.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use heck::{ToShoutySnakeCase, ToSnakeCase};

use crate::registry::{Declaration, Registry, Value, child_text, declarations};

struct Generator<'a> {
    registry: &'a Registry<'a>,
    is_offered: &'a dyn Fn(&str) -> bool,
    /// The types of `ash`, by their canonical names in C, each as Rust names it.
    known: HashMap<&'a str, String>,
    /// The lines of each macro, or under "" the plain items.
    output: BTreeMap<&'static str, BTreeSet<String>>,
}

/// The names that `ash` declares, each with whether it has a lifetime.
fn ash_types(source: &str) -> HashMap<&str, bool> {
    let declares = [
        "pub struct ",
        "pub union ",
        "pub type ",
        "handle_nondispatchable ! (",
        "define_handle ! (",
    ];
    let openings =
        declares.iter().flat_map(|opening| [opening.to_string(), opening.replace(" ! ", "!")]);
    let rests = openings.flat_map(|opening| source.split(&opening).skip(1).collect::<Vec<_>>());
    rests
        .map(|rest| {
            let rest = rest.trim_start();
            let end = rest.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap();
            (&rest[..end], rest[end..].starts_with("<'"))
        })
        .collect()
}

impl<'a> Generator<'a> {
    fn add(&mut self, section: &'static str, item: String) {
        self.output.entry(section).or_default().insert(item);
    }

    /// As in `ash`, whatever holds a pointer has a lifetime.
    fn borrows(&self, name: &str) -> bool {
        let members = self.registry.types.get(name).map(|&node| declarations(node, "member"));
        members.iter().flatten().any(|it| !it.pointers.is_empty() || self.borrows(it.of_type))
    }

    /// What Rust calls a type, which is generated first if it is new.
    fn rust_type(&mut self, name: &str) -> String {
        if !name.starts_with("Vk") {
            return match name {
                "void" => "c_void".into(),
                "char" => "std::ffi::c_char".into(),
                "float" => "f32".into(),
                "size_t" => "usize".into(),
                _ => name.replace("uint", "u").replace("int", "i").replace("_t", ""),
            };
        }
        let name = self.registry.canonical(name);
        if !self.known.contains_key(name) {
            let ours = format!("{}{}", &name[2..], if self.borrows(name) { "<'a>" } else { "" });
            self.known.insert(name, ours.clone());
            self.generate(name, &ours);
        }
        self.known[name].clone()
    }

    fn declared_type(&mut self, declaration: &Declaration) -> String {
        let pointer = |to, &is_const| format!("*{} {to}", if is_const { "const" } else { "mut" });
        let element =
            declaration.pointers.iter().fold(self.rust_type(declaration.of_type), pointer);
        let array = |of, length: &String| {
            format!("[{of}; {}]", length.parse().unwrap_or_else(|_| self.registry.number(length)))
        };
        declaration.lengths.iter().rev().fold(element, array)
    }

    fn generate(&mut self, name: &str, ours: &str) {
        let (registry, node) = (self.registry, self.registry.types[name]);
        match node.attribute("category").unwrap() {
            "handle" => {
                let object_type = registry.number(node.attribute("objtypeenum").unwrap());
                self.add("handles", format!("{ours} = {object_type};"));
            }
            "enum" => self.generate_numbers(name, "i32"),
            "bitmask" if child_text(node, "type") == Some("VkFlags64") => {
                self.generate_numbers(name, "u64")
            }
            "bitmask" => self.generate_numbers(name, "u32"),
            kind => {
                let s_type = node.children().find_map(|member| member.attribute("values"));
                let s_type =
                    s_type.map_or(String::new(), |it| format!(" = {}", registry.number(it)));
                let mut text = format!("{kind} {ours}{s_type} {{\n");
                for member in declarations(node, "member") {
                    let field = if member.name == "type" {
                        "ty".into()
                    } else {
                        member.name.to_snake_case()
                    };
                    text += &format!("        {field}: {},\n", self.declared_type(&member));
                }
                self.add("records", text + "    }");
            }
        }
    }

    /// The registry grows, so the values of extensions that are new and not wanted are left out.
    fn generate_numbers(&mut self, name: &str, raw: &str) {
        let (bare, vendor) = name.split_at(name.trim_end_matches(char::is_uppercase).len());
        let prefix = bare.replace("Flags", "").to_shouty_snake_case() + "_";
        let mut text = format!("{}: {raw} {{\n", &name[2..]);
        for value in &self.registry.values {
            if value.of_type.replace("FlagBits", "Flags") == name
                && value.extension.is_none_or(self.is_offered)
            {
                let constant = value.name.trim_start_matches(&prefix).trim_end_matches(vendor);
                let constant = constant.trim_end_matches('_').trim_end_matches("_BIT");
                text += &format!("        {constant} = {},\n", value.number);
            }
        }
        self.add("numbers", text + "    }");
    }

    fn generate_command(&mut self, name: &str) {
        let mut node = self.registry.commands[name];
        while let Some(newer) = node.attribute("alias") {
            node = self.registry.commands[newer];
        }
        let mut text = format!(
            "#[expect(non_camel_case_types)]\npub type PFN_{name} = unsafe extern \"system\" fn(\n"
        );
        for parameter in declarations(node, "param") {
            text += &format!("    {},\n", self.declared_type(&parameter).replace("'a", "'_"));
        }
        text += &match declarations(node, "proto")[0].of_type {
            "void" => ");".into(),
            result => format!(") -> {};", self.rust_type(result)),
        };
        self.add("", text);
    }

    /// Gives one of `ash`'s types its new name too.
    fn require_type(&mut self, name: &str) {
        let theirs = self.rust_type(name);
        let ours = name[2..].replace("FlagBits", "Flags")
            + if theirs.ends_with('>') { "<'a>" } else { "" };
        if theirs.trim_start_matches("vk::") != ours {
            self.add("", format!("pub type {ours} = {theirs};"));
        }
    }

    fn require_extension(&mut self, name: &str) {
        let (registry, extension) = (self.registry, self.registry.extensions[name]);
        let revision = extension
            .descendants()
            .find(|it| it.attribute("name").is_some_and(|it| it.ends_with("_SPEC_VERSION")));
        let (module, revision) =
            (name.splitn(3, '_').last().unwrap(), revision.unwrap().attribute("value").unwrap());
        // Of two extensions with one name, the older keeps its vendor.
        let has_namesake = extension.attribute("promotedto").is_some_and(|it| it.ends_with(module));
        let vendor = if has_namesake {
            name[3..name.len() - module.len()].to_lowercase()
        } else {
            String::new()
        };
        self.add("extensions", format!("{vendor}{module} = c\"{name}\", {revision};"));
        let required = extension
            .children()
            .filter(|it| it.has_tag_name("require"))
            .flat_map(|it| it.children());
        for item in required {
            match (item.tag_name().name(), item.attribute("name")) {
                ("type", Some(name)) => self.require_type(name),
                ("command", Some(name)) => self.generate_command(name),
                _ => {}
            }
        }
        let is_own = |value: &&Value| {
            value.extension == Some(name)
                && !["VkStructureType", "VkObjectType"].contains(&value.of_type)
        };
        for &Value { name, of_type, number, .. } in registry.values.iter().filter(is_own) {
            let of_type = self.rust_type(of_type);
            self.add(
                "",
                format!(
                    "pub const {}: {of_type} =\n    {of_type}::from_raw({number});",
                    &name[3..]
                ),
            );
        }
    }
}

pub fn module(registry: &Registry, ash_source: &str, wanted: &[&str]) -> String {
    let ash = ash_types(ash_source);
    let mut names: Vec<_> = registry.types.keys().filter(|name| name.starts_with("Vk")).collect();
    // Of a type's names the last prevails, and that should be the one with no vendor.
    names.sort_unstable_by(|a, b| b.cmp(a));
    let is_offered = &|name: &str| wanted.contains(&name) || ash_source.contains(name);
    let known = names.into_iter().filter_map(|name| {
        let lifetime = if *ash.get(&name[2..])? { "<'a>" } else { "" };
        Some((registry.canonical(name), format!("vk::{}{lifetime}", &name[2..])))
    });
    let mut generator =
        Generator { registry, is_offered, known: known.collect(), output: BTreeMap::new() };
    for name in wanted {
        match name.starts_with("VK_") {
            true => generator.require_extension(name),
            false => generator.require_type(name),
        }
    }
    let mut text = String::from(
        "// Generated from Vulkan's registry, as `mod.rs` describes. Do not edit it.\n",
    );
    for (section, items) in generator.output {
        text += &match section {
            "" => items.into_iter().map(|item| format!("\n{item}\n")).collect(),
            _ => format!(
                "\n{section}! {{\n{}}}\n",
                items.into_iter().map(|it| format!("    {it}\n")).collect::<String>()
            ),
        };
    }
    text
}
