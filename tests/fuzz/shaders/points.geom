#version 450
layout(triangles, invocations = 2) in;
layout(points, max_vertices = 3) out;
layout(location = 0, xfb_offset = 0, stream = 1) out dvec2 wide;

void main() {
    for (int i = 0; i < 3; i++) {
        gl_Position = gl_in[i].gl_Position;
        gl_Layer = gl_InvocationID;
        EmitStreamVertex(0);
        wide = gl_in[i].gl_Position.xy;
        EmitStreamVertex(1);
    }
    EndStreamPrimitive(0);
}
