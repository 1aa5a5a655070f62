#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_ballot : require
#define lane gl_LocalInvocationIndex
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { uint data[]; };
layout(constant_id = 0) const int count = 2;
struct Item { mat2 m; int16_t n[3]; };
shared Item items[4];

float measure(Item item, out int e) {
    if (item.n[lane] > 0) return frexp(item.m[1].x, e);
    return determinant(item.m);
}

void main() {
    int e;
    for (int i = 0; i < count + 1; i++) {
        switch (data[i]) {
            case 1: continue;
            case 2: e++;
            default: e += int(measure(items[i], e));
        }
        do { if (data[e] == lane) return; } while (--e > 3);
    }
    barrier();
    atomicMax(data[e], subgroupBallot(e < 0).y + uint(uint64_t(e) >> 7) + bitfieldExtract(e, 1, e));
}
