//! Printing and parsing.

use scoria_ir::{Effect, OpInfo, Signature, immediate, parse};

immediate! {
    struct Export { target: u8, done: bool }
}
const INTRINSICS: &[OpInfo] =
    &[OpInfo::new("export", Signature::Fixed(1), Effect::Write).fields(Export::FIELDS)];

#[test]
fn printing_what_was_parsed_gives_the_same_text() {
    let text = "\
stage Fragment
workgroup_size none
constant_data 1 2 3
depth_layout Less
clockwise false
float_controls none none true false none none
resource CombinedImageSampler 3 2
local b16 4
%1 = load_input.b32 _ location=2 interpolation=Flat
%2 = handle.b64 %1
%3 = image_fetch.b32x4 %2, _, %1 dimension=D1
loop !dont_flatten
  %4 = loop_phi.b32 0, %6
  %5 = flt.b1 %4, 0x3f800000 !exact
  if %5
    break
  else
  end_if
  %6 = extract.b32 %3 imm=3
end_loop
%7 = exit_phi.b32 %4
store_local %7, undef:b16
export true target=7 done=1
";
    let shader = parse(text, INTRINSICS).unwrap();
    scoria_ir::validate(&shader).unwrap();
    assert_eq!(shader.to_string(), text);
}

#[test]
fn mistakes_are_named_with_their_line() {
    for (text, message) in [
        ("\n%1 = iadd.b32 %9, 1", "line 2: %9 is not defined"),
        ("%1 = add.b32 1, 1", "line 1: `add` is not an operation"),
        ("%1 = iadd.b7 1, 1", "line 1: `b7` is not a type"),
        ("barrier loudly=1", "line 1: barrier has no field `loudly`"),
        ("if true\nend_if", "line 2: `end_if` is out of place"),
        ("loop", "line 1: an if or a loop has no end"),
        ("stage Sideways", "line 1: `stage` has a wrong value"),
    ] {
        assert_eq!(parse(text, &[]).unwrap_err().to_string(), message);
    }
}
