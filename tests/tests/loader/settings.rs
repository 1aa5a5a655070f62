//! The driver's environment variables, as people really type them.

use scoria_tests::Driver;

/// What `vulkaninfo --summary` prints on both streams, whether or not it finds a device.
fn summary(variables: &[(&str, &str)]) -> String {
    let mut command = Driver::Scoria.command("vulkaninfo");
    let output = command.arg("--summary").envs(variables.iter().copied()).output().unwrap();
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into()
}

#[test]
fn letter_case_and_spaces_do_not_matter() {
    let output = summary(&[
        ("SCORIA_DEVICE", " AmdGpu\r\n"),
        ("SCORIA_DEBUG", "NoCache , VALIDATE,"),
        ("SCORIA_LOG", " Warn, scoria_winsys = DEBUG "),
    ]);
    assert!(output.contains("deviceName") && !output.contains("SCORIA_"), "{output}");
}

#[test]
fn an_unknown_word_is_named() {
    let output = summary(&[("SCORIA_DEBUG", "asm,spirv,wave32,wave64"), ("SCORIA_LOG", "loud")]);
    assert!(output.contains("SCORIA_DEBUG has no word \"spirv\""), "{output}");
    assert!(output.contains("both wave32 and wave64"), "{output}");
    assert!(output.contains("SCORIA_LOG: \"loud\""), "{output}");
    assert!(output.contains("deviceName"), "{output}");
}

#[test]
fn a_misspelt_device_choice_offers_no_device() {
    let output = summary(&[("SCORIA_DEVICE", "simulator")]);
    assert!(
        output.contains("must be auto, amdgpu or sim") && !output.contains("deviceName"),
        "{output}"
    );
}
