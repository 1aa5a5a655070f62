#version 450
layout(vertices = 3) out;
layout(location = 0) patch out vec2 middle;

void main() {
    gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
    barrier();
    middle = gl_out[1].gl_Position.xy;
    gl_TessLevelOuter[gl_InvocationID] = gl_TessLevelInner[0] = middle.x;
}
