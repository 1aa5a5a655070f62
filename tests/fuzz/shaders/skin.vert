#version 450
layout(binding = 2) uniform Bones { mat4 bones[8]; };
layout(location = 0) in vec4 position;
layout(location = 1) in ivec2 pair;
layout(location = 0) out Block { vec4 at; flat int pick; };
out gl_PerVertex { invariant vec4 gl_Position; float gl_ClipDistance[2]; };

void main() {
    float weights[20];
    for (int i = 0; i < pair.y; i++) weights[i] = sin(i);
    gl_Position = bones[pair.x] * position * weights[gl_VertexIndex];
    gl_ClipDistance[gl_InstanceIndex] = position.w;
    at = vec4(inverse(mat2(position)));
    pick = 3;
}
