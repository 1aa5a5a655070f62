#version 450
layout(triangles) in;
layout(location = 0) patch in vec2 middle;

void main() {
    gl_Position = gl_in[gl_PrimitiveID].gl_Position * gl_TessCoord.z + middle.xyxy;
}
