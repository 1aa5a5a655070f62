#version 450
layout(binding = 0) uniform sampler2DArrayShadow shadows[2];
layout(binding = 1, r32ui) uniform uimage2D counts;
layout(push_constant) uniform Push { layout(row_major) mat3 m; int i; };
layout(location = 0) in vec4 at[2];
layout(location = 0) out vec4 color;

void main() {
    if (fwidth(at[i].x) > 1) discard;
    color = textureGatherOffset(shadows[i], m * at[0].xyz, 0.5, ivec2(i)) + interpolateAtSample(at[1], i);
    color[i] = imageAtomicAdd(counts, imageSize(counts), packUnorm4x8(color)) + texture(shadows[0], normalize(color));
    imageStore(counts, ivec2(gl_FragCoord), uvec4(color));
}
