//! Recording a draw allocates nothing. This is a program of its own, since it replaces `malloc`.

use std::cell::Cell;
use std::ffi::c_void;

use ash::vk;
use scoria_tests::{
    Binding, Driver, GraphicsState, Image, Setup, fragment_shader, on, vertex_shader,
};

thread_local! {
    static ALLOCATIONS: Cell<u32> = const { Cell::new(0) };
}

/// Stands in front of each function, and counts its calls.
macro_rules! counted {
    ($($name:ident = $real:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> *mut c_void {
            unsafe extern "C" {
                fn $real($($argument: $type),*) -> *mut c_void;
            }
            ALLOCATIONS.set(ALLOCATIONS.get().wrapping_add(1));
            // SAFETY: it is the same function, under its other name.
            unsafe { $real($($argument),*) }
        }
    )*};
}

counted! {
    malloc = __libc_malloc(size: usize);
    calloc = __libc_calloc(count: usize, size: usize);
    realloc = __libc_realloc(block: *mut c_void, size: usize);
}

fn allocations_in(work: impl FnOnce()) -> u32 {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get().wrapping_sub(before)
}

#[test]
fn binding_and_drawing_allocate_nothing() {
    on(&[Setup(Driver::Scoria, &[])], |gpu| {
        let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT;
        let target = gpu.image(&Image::describe(vk::Format::R8G8B8A8_UNORM, [1, 1], usage));
        let (pass, uniforms) = (gpu.pass(&[&target], None), gpu.buffer(&[0f32; 4]));
        let vertex = vertex_shader(
            "layout(binding = 0) uniform Uniforms { vec4 offset; };
             layout(push_constant) uniform Push { vec4 corners[3]; };
             void main() { gl_Position = corners[gl_VertexIndex] + offset; }",
        );
        let fragment = fragment_shader(
            "layout(location = 0) out vec4 color; void main() { color = vec4(1); }",
        );
        let pipelines = [vk::CullModeFlags::NONE, vk::CullModeFlags::BACK].map(|cull_mode| {
            let mut state = GraphicsState::default();
            state.rasterization.cull_mode = cull_mode;
            gpu.graphics_pipeline(
                &pass,
                &[&vertex, &fragment],
                &[Binding::Uniform(&uniforms)],
                &state,
            )
        });
        gpu.record(0, |commands| {
            let draw = |pipeline| {
                commands.push(pipeline, &[0f32; 12]);
                commands.draw(pipeline, 3);
            };
            let first = || commands.in_pass(&pass, || draw(&pipelines[0]));
            assert!(allocations_in(first) > 0, "the first chunk of commands should be counted");
            commands.in_pass(&pass, || {
                assert_eq!(allocations_in(|| pipelines.iter().cycle().take(20).for_each(draw)), 0);
            });
        });
    });
}
