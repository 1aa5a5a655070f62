// Follows one path for each pixel, and adds its light to the pixel's sum.
#extension GL_EXT_ray_query : require
#extension GL_EXT_scalar_block_layout : require

layout(local_size_x = 8, local_size_y = 8) in;

struct Object { vec3 color; float gloss; uint first_triangle; };

layout(binding = 0) uniform accelerationStructureEXT scene;
layout(binding = 1, scalar) readonly buffer Objects { Object objects[]; };
layout(binding = 2, scalar) readonly buffer Triangles { uvec3 triangles[]; };
layout(binding = 3, scalar) readonly buffer Normals { vec3 normals[]; };
layout(binding = 4, scalar) buffer Sums { vec3 sums[]; };
layout(push_constant, scalar) uniform View { vec3 eye; vec3 target; uvec2 size; uint sample_index; uint bounces; };

const vec3 SUN = normalize(vec3(-0.75, 0.62, 0.45));
const float FAR = 1000;

uint seed;

float random() {
    seed = seed * 747796405u + 2891336453u;
    uint word = (seed >> (seed >> 28) + 4 ^ seed) * 277803737u;
    return float((word >> 22 ^ word) >> 8) / 16777216;
}

// Evenly spread over each 64 samples of a pixel, by the plastic number's sequence. Each call shuffles them anew.
vec2 spread() {
    vec2 start = vec2(random(), random());
    uint shuffled = (sample_index ^ seed >> 26) * (seed >> 18 | 1) & 63;
    shuffled = (shuffled ^ shuffled >> 3) * (seed >> 12 | 1) & 63 | sample_index & ~63;
    return fract(start + float(shuffled) * vec2(0.75487767, 0.56984029));
}

vec3 on_sphere(vec2 at) {
    float z = 2 * at.x - 1, turn = 6.2831853 * at.y;
    return vec3(sqrt(1 - z * z) * vec2(cos(turn), sin(turn)), z).xzy;
}

vec3 sky(vec3 direction) {
    vec3 air = mix(vec3(0.95, 0.78, 0.62), vec3(0.12, 0.3, 0.72), sqrt(clamp(1.6 * direction.y, 0, 1)));
    return 0.8 * air + vec3(6, 4.6, 3) * pow(max(dot(direction, SUN), 0), 48);
}

bool is_shaded(vec3 origin, vec3 direction) {
    rayQueryEXT query;
    uint flags = gl_RayFlagsOpaqueEXT | gl_RayFlagsTerminateOnFirstHitEXT;
    rayQueryInitializeEXT(query, scene, flags, 0xff, origin, 0, direction, FAR);
    rayQueryProceedEXT(query);
    return rayQueryGetIntersectionTypeEXT(query, true) != gl_RayQueryCommittedIntersectionNoneEXT;
}

void main() {
    uvec2 pixel = gl_GlobalInvocationID.xy;
    uint index = pixel.y * size.x + pixel.x;
    seed = (index ^ index << 13) * 2654435761u;
    vec2 screen = (2 * (pixel + spread()) - size) / size.y * 0.36;
    vec3 forward = normalize(target - eye), right = normalize(cross(forward, vec3(0, 1, 0)));
    vec3 origin = eye, direction = normalize(forward + screen.x * right + screen.y * cross(forward, right));
    vec3 light = vec3(0), weight = vec3(1);
    for (uint bounce = 0; bounce < bounces; bounce++) {
        rayQueryEXT query;
        rayQueryInitializeEXT(query, scene, gl_RayFlagsOpaqueEXT, 0xff, origin, 0, direction, FAR);
        rayQueryProceedEXT(query);
        if (rayQueryGetIntersectionTypeEXT(query, true) == gl_RayQueryCommittedIntersectionNoneEXT) {
            light += weight * sky(direction);
            break;
        }
        Object object = objects[rayQueryGetIntersectionInstanceIdEXT(query, true)];
        uvec3 corners = triangles[object.first_triangle + rayQueryGetIntersectionPrimitiveIndexEXT(query, true)];
        vec2 weights = rayQueryGetIntersectionBarycentricsEXT(query, true);
        vec3 normal = mat3(normals[corners.x], normals[corners.y], normals[corners.z])
            * vec3(1 - weights.x - weights.y, weights);
        normal = normalize(normal * mat3(rayQueryGetIntersectionWorldToObjectEXT(query, true)));
        normal = faceforward(normal, direction, normal);
        origin += rayQueryGetIntersectionTEXT(query, true) * direction + 0.002 * normal;

        bool is_metal = object.gloss > 0.5;
        float grazing = object.gloss > 0 ? pow(1 + dot(normal, direction), 5) : 0;
        float mirrored = is_metal ? 1 : mix(object.gloss, 1, grazing);
        vec3 to_sun = normalize(SUN + 0.03 * on_sphere(spread()));
        float sunlight = (1 - mirrored) * dot(normal, to_sun);
        if (sunlight > 0 && !is_shaded(origin, to_sun)) {
            light += weight * object.color * sunlight * vec3(1.9, 1.55, 1.15);
        }
        vec3 scatter = on_sphere(spread());
        if (spread().x < mirrored) {
            direction = normalize(reflect(direction, normal) + (is_metal ? 0.5 * (1 - object.gloss) : 0) * scatter);
            weight *= is_metal ? object.color : vec3(1);
        } else {
            direction = normalize(normal + 0.999 * scatter);
            weight *= object.color;
        }
    }
    sums[index] += min(light, 3);
}
