// The shaders of dxvk_scene.c: a deferred renderer with a shadow map, bloom and tone mapping.

cbuffer Object : register(b0) {
    float4 placement;  // Where the mesh goes, and its scale.
    float4 tint;       // Its colour, and its roughness.
};
Texture2D first : register(t0);
Texture2D second : register(t1);
Texture2D<float> depths : register(t2);
Texture2D<float> shadows : register(t3);
SamplerState repeating : register(s0);
SamplerState clamping : register(s1);
SamplerComparisonState comparing : register(s2);

static const float3 EYE = float3(0, 3.5, -13);
static const float3x3 TO_CAMERA = float3x3(1, 0, 0, 0, 0.96, 0.28, 0, -0.28, 0.96);
static const float3x3 TO_SUN = float3x3(0.8, 0, -0.6, 0.48, 0.6, 0.64, 0.36, -0.8, 0.48);
static const float2 ZOOM = float2(0.9, 1.6);
static const float NEAR = 0.1;

struct Vertex {
    float3 position : POSITION;
    float3 normal : NORMAL;
    float2 uv : TEXCOORD;
};

struct Surface {
    float4 position : SV_Position;
    float3 world : POSITION;
    float3 normal : NORMAL;
    float2 uv : TEXCOORD;
};

float3 in_world(Vertex v) { return placement.xyz + v.position * placement.w; }
float3 from_sun(float3 world) { return mul(TO_SUN, world) / float3(18, 18, 60) + float3(0, 0, 0.5); }

float4 shadow_vs(Vertex v) : SV_Position { return float4(from_sun(in_world(v)), 1); }

// Depth is reversed, and the far plane is at infinity.
Surface surface_vs(Vertex v) {
    Surface s;
    s.world = in_world(v);
    float3 seen = mul(TO_CAMERA, s.world - EYE);
    s.position = float4(seen.xy * ZOOM, NEAR, seen.z);
    s.normal = v.normal;
    s.uv = v.uv;
    return s;
}

void surface_ps(Surface s, out float4 albedo : SV_Target0, out float4 normal : SV_Target1) {
    float4 texel = first.Sample(repeating, s.uv);
    float2 slope = first.Sample(repeating, s.uv * 3).zw - 0.5;
    float3 n = normalize(s.normal);
    float3 tangent = normalize(ddx(s.world) * ddy(s.uv.y) - ddy(s.world) * ddx(s.uv.y));
    albedo = float4(tint.rgb * (0.4 + texel.rgb), tint.a);
    normal = float4(normalize(n + 0.4 * (slope.x * tangent + slope.y * cross(n, tangent))) * 0.5 + 0.5, 1);
}

struct Screen {
    float4 position : SV_Position;
    float2 uv : TEXCOORD;
};

Screen screen_vs(uint id : SV_VertexID) {
    Screen s;
    s.uv = float2(id & 1, id >> 1) * 2;
    s.position = float4(s.uv * float2(2, -2) + float2(-1, 1), 0, 1);
    return s;
}

// Lambert's diffuse light, and a GGX highlight.
float3 reflected(float4 albedo, float3 n, float3 to_eye, float3 to_light) {
    float facing = saturate(dot(n, normalize(to_eye + to_light)));
    float a2 = albedo.a * albedo.a;
    float d = facing * facing * (a2 - 1) + 1;
    return (albedo.rgb + 0.02 * a2 / (d * d)) * saturate(dot(n, to_light));
}

float4 light_ps(Screen s) : SV_Target {
    int3 pixel = int3(s.position.xy, 0);
    float depth = depths.Load(pixel);
    float3 ray = mul(float3((s.uv * float2(2, -2) + float2(-1, 1)) / ZOOM, 1), TO_CAMERA);
    [branch] if (depth == 0) return float4(lerp(float3(1, 0.8, 0.6), float3(0.1, 0.3, 0.9), saturate(ray.y * 3)), 1);

    float3 world = EYE + ray * NEAR / depth, to_eye = -normalize(ray);
    float4 albedo = first.Load(pixel);
    float3 n = normalize(second.Load(pixel).xyz * 2 - 1);
    float3 at = from_sun(world + n * 0.05) * float3(0.5, -0.5, 1) + float3(0.5, 0.5, 0);
    float lit = 0;
    [unroll] for (int tap = 0; tap < 4; tap++)
        lit += shadows.SampleCmpLevelZero(comparing, at.xy + (float2(tap & 1, tap >> 1) - 0.5) / 1024, at.z);
    float3 sum = albedo.rgb * 0.12 + reflected(albedo, n, to_eye, -TO_SUN[2]) * lit * 0.5;
    [loop] for (int lamp = 0; lamp < 6; lamp++) {
        float3 way = float3(lamp * 4 - 10, 2, (lamp & 1) * 7 - 6) - world;
        float far = dot(way, way);
        [branch] if (far < 25)
            sum += reflected(albedo, n, to_eye, way * rsqrt(far)) * float3(9, 2 + lamp, 1) * (1 / far - 0.04);
    }
    return float4(sum, 1);
}

float4 bright_ps(Screen s) : SV_Target { return max(first.Sample(clamping, s.uv) - 0.8, 0); }

// `placement` is the step between taps.
float4 blur_ps(Screen s) : SV_Target {
    float4 sum = 0;
    [unroll] for (int tap = -3; tap <= 3; tap++)
        sum += first.Sample(clamping, s.uv + tap * placement.xy) * (4 - abs(tap));
    return sum / 16;
}

float4 tone_ps(Screen s) : SV_Target {
    float3 light = first.Load(int3(s.position.xy, 0)).rgb + second.Sample(clamping, s.uv).rgb;
    return float4(pow(light / (1 + light), 1 / 2.2), 1);
}
