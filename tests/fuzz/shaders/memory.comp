#version 450
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#define lane gl_LocalInvocationID.x
layout(local_size_x_id = 1, local_size_y = 2) in;
layout(buffer_reference) buffer Node;
layout(buffer_reference, scalar) buffer Node { Node next; u8vec3 tag; uint64_t total; };
layout(binding = 0, scalar) coherent buffer Data { float sum; f16vec3 halves[]; } data[];
layout(set = 1, binding = 0) uniform Table { uvec4 rows[4]; };
layout(push_constant) uniform Push { Node head; uint16_t pick; };
shared uint counts[gl_WorkGroupSize.x * 4];
const uint primes[5] = uint[](2, 3, 5, 7, 11);

void main() {
    uint8_t seen[40];
    for (Node node = head; uint64_t(node) != 0; node = node.next) {
        seen[node.tag.x] = node.tag.z;
        atomicCompSwap(node.total, uint64_t(lane), uint64_t(rows[pick][lane]));
    }
    uint old = atomicAdd(counts[lane], primes[lane]);
    memoryBarrier();
    data[nonuniformEXT(lane)].halves[old] = data[0].halves[seen[old]];
    atomicExchange(data[pick].sum, float(data[1].halves.length() + gl_NumWorkGroups.y));
}
