#version 450
#extension GL_EXT_demote_to_helper_invocation : require
layout(binding = 0) uniform textureCubeArray sky;
layout(binding = 1) uniform sampler filtered;
layout(binding = 3) uniform isampler2DMS samples;
layout(binding = 4) uniform samplerBuffer texels;
layout(binding = 5) uniform sampler3D volume;
layout(binding = 6, input_attachment_index = 0) uniform subpassInput below;
layout(location = 0) in Block { centroid vec4 at; flat int pick; };
layout(location = 0) out vec4 color;
layout(location = 2) out uvec2 ids;

void main() {
    color = textureGrad(samplerCubeArray(sky, filtered), at, dFdx(at.xyz), at.zyx) + subpassLoad(below);
    for (int i = 0; i < textureSamples(samples); i++) {
        if (texelFetch(samples, ivec2(at), i).x == pick) demote;
        color += textureProjOffset(volume, color, ivec3(1), 0.5) * texelFetch(texels, i);
    }
    ids = uvec2(textureQueryLod(volume, at.xyz)) + gl_PrimitiveID + uint(helperInvocationEXT());
    gl_FragDepth = gl_FrontFacing ? gl_SamplePosition.x : interpolateAtOffset(at, color.xy).x;
    gl_SampleMask[0] = gl_SampleMaskIn[0] + gl_Layer;
}
