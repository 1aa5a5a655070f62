#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(binding = 0) buffer Data {
    dvec2 d; vec4 f; ivec2 i; uvec2 u; i64vec2 l; f16vec2 h; u16vec2 s; i8vec2 b;
};

void main() {
    uint carry, lane = gl_GlobalInvocationID.x;
    d = mod(d, sqrt(d.yx)) + ldexp(d, i) + dvec2(l);
    f = smoothstep(f, pow(f, f.yzwx), atan(f, vec4(lane))) + refract(f, unpackSnorm4x8(u.x), f.x);
    i = i / int(lane) + i % 7 + findMSB(i) + bitfieldInsert(i, ivec2(b), i.x, 3);
    umulExtended(uaddCarry(u.x, lane, carry), packHalf2x16(f.xy) + carry, u.x, u.y);
    l = l * lane / l.yx + i64vec2(f.zw) + (abs(l) >> b.x);
    h = clamp(fma(h, h.yx, f16vec2(s)), 0.0hf, 1.0hf) + exp2(h);
    s = mix(s << s.yx, min(s, uint16_t(lane)), lessThan(b, i8vec2(h)));
    b = b * b.yx - sign(i8vec2(lane));
}
