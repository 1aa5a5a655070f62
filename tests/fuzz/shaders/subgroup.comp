#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_subgroup_extended_types_int8 : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
#define lane gl_SubgroupInvocationID
layout(local_size_x = 96) in;
layout(binding = 0) buffer Data { double d[4]; uint u[]; };

void main() {
    uint x = u[lane];
    while (subgroupAny(x > gl_SubgroupID)) {
        if (subgroupElect()) break;
        x = subgroupShuffle(x, u[x]) + subgroupExclusiveAdd(uint8_t(x)) + subgroupQuadSwapDiagonal(x);
    }
    d[lane] = subgroupClusteredMax(d[x], 4) + subgroupBroadcast(d[lane], 3);
    bool all = subgroupAllEqual(x) != subgroupInclusiveXor(x > 1);
    u[x] = subgroupBallotInclusiveBitCount(subgroupBallot(all) & gl_SubgroupLtMask);
}
