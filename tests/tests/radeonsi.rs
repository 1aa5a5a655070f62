//! The second witness: Debian's radeonsi, drawing offscreen through surfaceless EGL. It has another
//! compiler than RADV, and other packets and state. `tools/piglit.py` runs it on much more.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use scoria_tests::{Driver, repository, run_to_end};

const CHILD_MARK: &str = "SCORIA_TEST_CHILD";
const SIZE: i32 = 8;

type Handle = *mut c_void;

const EGL_PLATFORM_SURFACELESS: u32 = 0x31dd;
const EGL_OPENGL_API: u32 = 0x30a2;
const GL_QUADS: u32 = 0x7;
const GL_DEPTH_AND_COLOR_BITS: u32 = 0x4100;
const GL_DEPTH_TEST: u32 = 0xb71;
const GL_UNSIGNED_BYTE: u32 = 0x1401;
const GL_RGBA: u32 = 0x1908;
const GL_RENDERER: u32 = 0x1f01;
const GL_CLIP_PLANE0: u32 = 0x3000;
const GL_RGBA8: u32 = 0x8058;
const GL_DEPTH_COMPONENT24: u32 = 0x81a6;
const GL_COLOR_ATTACHMENT0: u32 = 0x8ce0;
const GL_DEPTH_ATTACHMENT: u32 = 0x8d00;
const GL_FRAMEBUFFER: u32 = 0x8d40;
const GL_RENDERBUFFER: u32 = 0x8d41;
const GL_FRAGMENT_SHADER: u32 = 0x8b30;

/// radeonsi gives a unit with nothing bound a null descriptor. A texture then reads as opaque black.
const UNBOUND: &CStr = c"#version 420 compatibility
    uniform sampler2D plain;
    layout(rgba8) readonly uniform image2D stored;
    void main() {
        vec4 texel = texture(plain, vec2(0.5));
        gl_FragColor = vec4(texel.aa, texel.r + imageLoad(stored, ivec2(0)).r, 1);
    }";

/// Draws a near red quad that a clip plane cuts, then a far green one over all but the last row.
/// The first row is then painted yellow by [`UNBOUND`].
///
/// # Safety
///
/// `egl` must be an EGL library.
unsafe fn draw(egl: &libloading::Library) -> Vec<[u8; 4]> {
    type GetProcAddress = unsafe extern "C" fn(*const c_char) -> Handle;
    // SAFETY: each function is given its signature from the EGL and OpenGL specifications, and each
    // pointer has the room that the call needs.
    unsafe {
        let find = egl.get::<GetProcAddress>(b"eglGetProcAddress").unwrap();
        macro_rules! call {
            ($name:ident($($value:expr => $type:ty),*) $(-> $result:ty)?) => {{
                let function = find(concat!(stringify!($name), "\0").as_ptr().cast());
                assert!(!function.is_null(), stringify!($name));
                std::mem::transmute::<Handle, unsafe extern "C" fn($($type),*) $(-> $result)?>(function)($($value),*)
            }};
        }
        let none: Handle = null_mut();
        let display = call!(eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS => u32, none => Handle, none => Handle) -> Handle);
        assert_eq!(
            call!(eglInitialize(display => Handle, none => Handle, none => Handle) -> u32),
            1
        );
        call!(eglBindAPI(EGL_OPENGL_API => u32) -> u32);
        let context = call!(eglCreateContext(display => Handle, none => Handle, none => Handle, null() => *const i32) -> Handle);
        call!(eglMakeCurrent(display => Handle, none => Handle, none => Handle, context => Handle) -> u32);
        let renderer = CStr::from_ptr(call!(glGetString(GL_RENDERER => u32) -> *const c_char));
        assert!(renderer.to_string_lossy().contains("radeonsi"), "{renderer:?}");

        call!(glBindFramebufferEXT(GL_FRAMEBUFFER => u32, 1 => u32));
        let targets =
            [(GL_RGBA8, GL_COLOR_ATTACHMENT0), (GL_DEPTH_COMPONENT24, GL_DEPTH_ATTACHMENT)];
        for (name, (format, attachment)) in (1..).zip(targets) {
            call!(glBindRenderbufferEXT(GL_RENDERBUFFER => u32, name => u32));
            call!(glRenderbufferStorage(GL_RENDERBUFFER => u32, format => u32, SIZE => i32, SIZE => i32));
            call!(glFramebufferRenderbuffer(GL_FRAMEBUFFER => u32, attachment => u32, GL_RENDERBUFFER => u32, name => u32));
        }
        call!(glViewport(0 => i32, 0 => i32, SIZE => i32, SIZE => i32));
        call!(glClearColor(0.0 => f32, 0.0 => f32, 1.0 => f32, 1.0 => f32));
        call!(glClear(GL_DEPTH_AND_COLOR_BITS => u32));
        call!(glEnable(GL_DEPTH_TEST => u32));
        call!(glClipPlane(GL_CLIP_PLANE0 => u32, &[-1.0, 0.0, 0.0, 0.0] => &[f64; 4]));
        call!(glEnable(GL_CLIP_PLANE0 => u32));
        for (red, depth) in [(1.0, -0.5), (0.0, 0.5)] {
            call!(glColor3f(red => f32, 1.0 - red => f32, 0.0 => f32));
            call!(glBegin(GL_QUADS => u32));
            for [x, y] in [[-1.0, -1.0], [1.0, -1.0], [1.0, 0.75], [-1.0, 0.75]] {
                call!(glVertex3f(x => f32, y => f32, depth => f32));
            }
            call!(glEnd());
            call!(glDisable(GL_CLIP_PLANE0 => u32));
        }
        let program = call!(glCreateShaderProgramv(GL_FRAGMENT_SHADER => u32, 1 => i32, &UNBOUND.as_ptr() => &*const c_char) -> u32);
        call!(glUseProgram(program => u32));
        call!(glDisable(GL_DEPTH_TEST => u32));
        call!(glRectf(-1.0 => f32, -1.0 => f32, 1.0 => f32, -0.75 => f32));
        let mut pixels = vec![[0; 4]; (SIZE * SIZE) as usize];
        let into: Handle = pixels.as_mut_ptr().cast();
        call!(glReadPixels(0 => i32, 0 => i32, SIZE => i32, SIZE => i32, GL_RGBA => u32, GL_UNSIGNED_BYTE => u32, into => Handle));
        pixels
    }
}

#[test]
fn radeonsi_clears_clips_tests_depth_and_samples_nothing() {
    if std::env::var_os(CHILD_MARK).is_some() {
        // SAFETY: this is the system's EGL library, which is never unloaded.
        let pixels =
            unsafe { draw(Box::leak(Box::new(libloading::Library::new("libEGL.so.1").unwrap()))) };
        let expected = (0..SIZE * SIZE).map(|index| match (index % SIZE, index / SIZE) {
            (_, 0) => [255, 255, 0, 255],
            (_, 7) => [0, 0, 255, 255],
            (..4, _) => [255, 0, 0, 255],
            _ => [0, 255, 0, 255],
        });
        return assert_eq!(pixels, expected.collect::<Vec<_>>());
    }
    let vendor = repository().join("target/oracles/usr/share/glvnd/egl_vendor.d/50_mesa.json");
    assert!(vendor.exists(), "{} is missing: run the tests with tools/test", vendor.display());
    for chip in ["navi21,strict", "vangogh,strict"] {
        let mut command = Driver::Radv.command(std::env::current_exe().unwrap());
        command.env(CHILD_MARK, "1").env("SCORIA_SIM", chip);
        let output = run_to_end(command.env("__EGL_VENDOR_LIBRARY_FILENAMES", &vendor));
        assert!(output.as_ref().is_ok_and(|text| text.contains("1 passed")), "{output:#?}");
    }
}
