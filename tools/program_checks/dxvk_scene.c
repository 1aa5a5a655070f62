// A Direct3D 11 program for DXVK, in the shape of a game's frame: a shadow map, a G-buffer, lighting,
// bloom and tone mapping. Each shader of dxvk_scene.hlsl is read from NAME.dxbc.
// Built for Linux it is a benchmark. Built for Windows it is a check, so it is small, holds still,
// and does without anisotropy, which each driver filters in its own way.
#include <d3d11.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef _WIN32
enum { WIDTH = 640, HEIGHT = 360, SHADOW = 512, MOTION = 0, TEXTURE_FILTER = D3D11_FILTER_MIN_MAG_MIP_LINEAR };

static HWND open_window(void) {
    RegisterClassA(&(WNDCLASSA){.lpfnWndProc = DefWindowProcA, .lpszClassName = "scene"});
    return CreateWindowA("scene", "scene", WS_POPUP | WS_VISIBLE, 0, 0, WIDTH, HEIGHT, NULL, NULL, NULL, NULL);
}
#else
enum { WIDTH = 1920, HEIGHT = 1080, SHADOW = 2048, MOTION = 1, TEXTURE_FILTER = D3D11_FILTER_ANISOTROPIC };

int SDL_Init(unsigned parts);
void *SDL_CreateWindow(const char *title, int width, int height, unsigned long flags);
enum { SDL_INIT_VIDEO = 0x20, SDL_WINDOW_VULKAN = 0x10000000 };

static HWND open_window(void) {
    SDL_Init(SDL_INIT_VIDEO);
    return SDL_CreateWindow("scene", WIDTH, HEIGHT, SDL_WINDOW_VULKAN);
}
#endif

enum { TEXTURE = 512, GRID = 24, ROWS = 8 };

static ID3D11Device *device;
static ID3D11DeviceContext *context;
static ID3D11Buffer *constants;

#define CHECK(result) do if (FAILED(result)) exit(fprintf(stderr, "line %d failed\n", __LINE__)); while (0)
#define CREATE(what, ...) CHECK(device->lpVtbl->Create##what(device, __VA_ARGS__))
#define DO(what, ...) context->lpVtbl->what(context, __VA_ARGS__)

typedef struct { float position[3], normal[3], uv[2]; } Vertex;
typedef struct { float placement[4], tint[4]; } Object;
typedef struct { size_t size; char bytes[1 << 16]; } Code;
typedef struct {
    D3D11_VIEWPORT viewport;
    ID3D11Resource *texture;
    ID3D11ShaderResourceView *source;
    ID3D11RenderTargetView *color;
    ID3D11DepthStencilView *depth;
} Image;

static const Code *load(const char *name) {
    static Code code;
    char path[64];
    snprintf(path, sizeof path, "%s.dxbc", name);
    FILE *file = fopen(path, "rb");
    code.size = fread(code.bytes, 1, sizeof code.bytes, file);
    fclose(file);
    return &code;
}

#define SHADER(stage, name) \
    ID3D11##stage##Shader *name; \
    const Code *name##_code = load(#name); \
    CREATE(stage##Shader, name##_code->bytes, name##_code->size, NULL, &name)

static ID3D11Buffer *buffer(UINT binding, UINT size, const void *bytes) {
    ID3D11Buffer *made;
    D3D11_BUFFER_DESC description = {size, D3D11_USAGE_IMMUTABLE, binding};
    if (!bytes) description = (D3D11_BUFFER_DESC){size, D3D11_USAGE_DYNAMIC, binding, D3D11_CPU_ACCESS_WRITE};
    CREATE(Buffer, &description, bytes ? &(D3D11_SUBRESOURCE_DATA){bytes} : NULL, &made);
    return made;
}

// With 0 levels, it has them all.
static Image image(UINT width, UINT height, UINT levels, DXGI_FORMAT format) {
    int is_depth = format == DXGI_FORMAT_R32_TYPELESS;
    UINT binding = D3D11_BIND_SHADER_RESOURCE | (is_depth ? D3D11_BIND_DEPTH_STENCIL : D3D11_BIND_RENDER_TARGET);
    D3D11_TEXTURE2D_DESC description = {width, height, levels, 1, format, {1}, D3D11_USAGE_DEFAULT, binding};
    description.MiscFlags = levels ? 0 : D3D11_RESOURCE_MISC_GENERATE_MIPS;
    Image made = {{0, 0, width, height, 0, 1}};
    CREATE(Texture2D, &description, NULL, (ID3D11Texture2D **)&made.texture);
    D3D11_SHADER_RESOURCE_VIEW_DESC floats = {DXGI_FORMAT_R32_FLOAT, D3D11_SRV_DIMENSION_TEXTURE2D, .Texture2D = {0, 1}};
    D3D11_DEPTH_STENCIL_VIEW_DESC depths = {DXGI_FORMAT_D32_FLOAT, D3D11_DSV_DIMENSION_TEXTURE2D};
    CREATE(ShaderResourceView, made.texture, is_depth ? &floats : NULL, &made.source);
    if (is_depth) CREATE(DepthStencilView, made.texture, &depths, &made.depth);
    else CREATE(RenderTargetView, made.texture, NULL, &made.color);
    return made;
}

static Image bricks(void) {
    static unsigned texels[TEXTURE * TEXTURE];
    for (unsigned at = 0; at < TEXTURE * TEXTURE; at++) {
        unsigned y = at / TEXTURE, x = at % TEXTURE + y / 32 * 32, noise = at * at * 2654435761u >> 2 & 0x3f3f3f3f;
        texels[at] = noise + (x % 64 < 4 || y % 32 < 4 ? 0x60202020 : 0x60708090);
    }
    Image made = image(TEXTURE, TEXTURE, 0, DXGI_FORMAT_R8G8B8A8_UNORM);
    DO(UpdateSubresource, made.texture, 0, NULL, texels, 4 * TEXTURE, 0);
    DO(GenerateMips, made.source);
    return made;
}

// A torus and then the ground, which share their indices.
static void bind_meshes(void) {
    static Vertex vertices[2][GRID + 1][GRID + 1];
    static unsigned short indices[GRID * GRID * 6];
    for (int i = 0, count = 0; i <= GRID; i++) {
        for (int j = 0; j <= GRID; j++) {
            float u = (float)i / GRID, v = (float)j / GRID, around = u * 2 * M_PI, across = v * 2 * M_PI;
            float c = cosf(around), s = sinf(around), out = cosf(across), z = -sinf(across), radius = 0.7 + 0.3 * out;
            vertices[0][i][j] = (Vertex){{c * radius, s * radius, 0.3 * z}, {c * out, s * out, z}, {2 * u, v}};
            vertices[1][i][j] = (Vertex){{2 * u - 1, 0, 2 * v - 1}, {0, 1, 0}, {12 * u, 12 * v}};
            const int corners[] = {0, 1, GRID + 1, GRID + 1, 1, GRID + 2};
            for (int k = 0; k < 6 && i < GRID && j < GRID; k++) indices[count++] = i * (GRID + 1) + j + corners[k];
        }
    }
    ID3D11Buffer *meshes = buffer(D3D11_BIND_VERTEX_BUFFER, sizeof vertices, vertices);
    DO(IASetVertexBuffers, 0, 1, &meshes, &(UINT){sizeof(Vertex)}, &(UINT){0});
    DO(IASetIndexBuffer, buffer(D3D11_BIND_INDEX_BUFFER, sizeof indices, indices), DXGI_FORMAT_R16_UINT, 0);
    DO(IASetPrimitiveTopology, D3D11_PRIMITIVE_TOPOLOGY_TRIANGLELIST);
}

static void bind_sampler(UINT slot, D3D11_FILTER filter, D3D11_TEXTURE_ADDRESS_MODE mode) {
    ID3D11SamplerState *sampler;
    D3D11_SAMPLER_DESC description = {filter, mode, mode, mode, 0, 4, D3D11_COMPARISON_LESS_EQUAL, .MaxLOD = 16};
    CREATE(SamplerState, &description, &sampler);
    DO(PSSetSamplers, slot, 1, &sampler);
}

static void set_object(Object object) {
    D3D11_MAPPED_SUBRESOURCE mapped;
    CHECK(DO(Map, (ID3D11Resource *)constants, 0, D3D11_MAP_WRITE_DISCARD, 0, &mapped));
    *(Object *)mapped.pData = object;
    DO(Unmap, (ID3D11Resource *)constants, 0);
}

// From near to far, as a game sorts them. Some lie outside the view.
static void draw_objects(int frame) {
    for (int at = 0; at < ROWS * ROWS; at++) {
        float x = at % ROWS * 3 - 10.5, y = 1.3 + 0.3 * sinf(at + frame), z = at / ROWS * 2.5 - 8;
        set_object((Object){{x, y, z, 1 + at % 3 * 0.2}, {0.3 + at % 2 * 0.5, 0.2 + at % 5 * 0.1, 0.6, 0.2}});
        DO(DrawIndexed, GRID * GRID * 6, 0, 0);
    }
    set_object((Object){{0, 0, 0, 30}, {0.5, 0.45, 0.35, 0.7}});
    DO(DrawIndexed, GRID * GRID * 6, 0, (GRID + 1) * (GRID + 1));
}

static void filter(ID3D11PixelShader *shader, const Image *target, ID3D11ShaderResourceView *sources[4]) {
    DO(OMSetRenderTargets, 1, &target->color, NULL);
    DO(RSSetViewports, 1, &target->viewport);
    DO(PSSetShaderResources, 0, 4, sources);
    DO(PSSetShader, shader, NULL, 0);
    DO(Draw, 3, 0);
}
#define FILTER(shader, target, ...) filter(shader, &target, (ID3D11ShaderResourceView *[4]){__VA_ARGS__})

int main(void) {
    HWND window = open_window();
    IDXGISwapChain *swapchain;
    DXGI_SWAP_CHAIN_DESC chain = {{WIDTH, HEIGHT, .Format = DXGI_FORMAT_R8G8B8A8_UNORM}, {1},
                                  DXGI_USAGE_RENDER_TARGET_OUTPUT, 2, window, TRUE, DXGI_SWAP_EFFECT_FLIP_DISCARD};
    D3D_FEATURE_LEVEL level, levels[] = {D3D_FEATURE_LEVEL_12_1, D3D_FEATURE_LEVEL_12_0, D3D_FEATURE_LEVEL_11_1,
                                         D3D_FEATURE_LEVEL_11_0};
    CHECK(D3D11CreateDeviceAndSwapChain(NULL, D3D_DRIVER_TYPE_HARDWARE, NULL, 0, levels, 4, D3D11_SDK_VERSION, &chain,
                                        &swapchain, &device, &level, &context));
    printf("The device has level %d_%d\n", level >> 12, level >> 8 & 15);
    fflush(stdout);
    Image screen = {{0, 0, WIDTH, HEIGHT, 0, 1}};
    CHECK(swapchain->lpVtbl->GetBuffer(swapchain, 0, &IID_ID3D11Texture2D, (void **)&screen.texture));
    CREATE(RenderTargetView, screen.texture, NULL, &screen.color);

    ID3D11InputLayout *layout;
    const D3D11_INPUT_ELEMENT_DESC attributes[] = {{"POSITION", 0, DXGI_FORMAT_R32G32B32_FLOAT, 0, 0},
                                                   {"NORMAL", 0, DXGI_FORMAT_R32G32B32_FLOAT, 0, 12},
                                                   {"TEXCOORD", 0, DXGI_FORMAT_R32G32_FLOAT, 0, 24}};
    SHADER(Vertex, surface_vs);
    CREATE(InputLayout, attributes, 3, surface_vs_code->bytes, surface_vs_code->size, &layout);
    SHADER(Vertex, shadow_vs);
    SHADER(Vertex, screen_vs);
    SHADER(Pixel, surface_ps);
    SHADER(Pixel, light_ps);
    SHADER(Pixel, bright_ps);
    SHADER(Pixel, blur_ps);
    SHADER(Pixel, tone_ps);

    ID3D11DepthStencilState *reversed;
    CREATE(DepthStencilState, &(D3D11_DEPTH_STENCIL_DESC){TRUE, D3D11_DEPTH_WRITE_MASK_ALL, D3D11_COMPARISON_GREATER}, &reversed);
    Image texture = bricks(), shadows = image(SHADOW, SHADOW, 1, DXGI_FORMAT_R32_TYPELESS);
    Image albedos = image(WIDTH, HEIGHT, 1, DXGI_FORMAT_R8G8B8A8_UNORM_SRGB);
    Image normals = image(WIDTH, HEIGHT, 1, DXGI_FORMAT_R10G10B10A2_UNORM);
    Image depths = image(WIDTH, HEIGHT, 1, DXGI_FORMAT_R32_TYPELESS);
    Image light = image(WIDTH, HEIGHT, 1, DXGI_FORMAT_R16G16B16A16_FLOAT);
    Image bloom = image(WIDTH / 4, HEIGHT / 4, 1, DXGI_FORMAT_R11G11B10_FLOAT);
    Image blurred = image(WIDTH / 4, HEIGHT / 4, 1, DXGI_FORMAT_R11G11B10_FLOAT);
    bind_meshes();
    bind_sampler(0, TEXTURE_FILTER, D3D11_TEXTURE_ADDRESS_WRAP);
    bind_sampler(1, D3D11_FILTER_MIN_MAG_MIP_LINEAR, D3D11_TEXTURE_ADDRESS_CLAMP);
    bind_sampler(2, D3D11_FILTER_COMPARISON_MIN_MAG_LINEAR_MIP_POINT, D3D11_TEXTURE_ADDRESS_CLAMP);
    constants = buffer(D3D11_BIND_CONSTANT_BUFFER, sizeof(Object), NULL);
    DO(VSSetConstantBuffers, 0, 1, &constants);
    DO(PSSetConstantBuffers, 0, 1, &constants);

    for (int frame = 0;; frame += MOTION) {
        DO(PSSetShaderResources, 0, 4, (ID3D11ShaderResourceView *[4]){texture.source});
        DO(IASetInputLayout, layout);
        DO(ClearDepthStencilView, shadows.depth, D3D11_CLEAR_DEPTH, 1, 0);
        DO(OMSetRenderTargets, 0, NULL, shadows.depth);
        DO(OMSetDepthStencilState, NULL, 0);
        DO(RSSetViewports, 1, &shadows.viewport);
        DO(VSSetShader, shadow_vs, NULL, 0);
        DO(PSSetShader, NULL, NULL, 0);
        draw_objects(frame);

        DO(ClearRenderTargetView, albedos.color, (float[4]){0});
        DO(ClearRenderTargetView, normals.color, (float[4]){0.5, 0.5, 1, 0});
        DO(ClearDepthStencilView, depths.depth, D3D11_CLEAR_DEPTH, 0, 0);
        DO(OMSetRenderTargets, 2, (ID3D11RenderTargetView *[]){albedos.color, normals.color}, depths.depth);
        DO(OMSetDepthStencilState, reversed, 0);
        DO(RSSetViewports, 1, &depths.viewport);
        DO(VSSetShader, surface_vs, NULL, 0);
        DO(PSSetShader, surface_ps, NULL, 0);
        draw_objects(frame);

        DO(IASetInputLayout, NULL);
        DO(VSSetShader, screen_vs, NULL, 0);
        FILTER(light_ps, light, albedos.source, normals.source, depths.source, shadows.source);
        FILTER(bright_ps, bloom, light.source);
        set_object((Object){{8.0 / WIDTH, 0}});
        FILTER(blur_ps, blurred, bloom.source);
        set_object((Object){{0, 8.0 / HEIGHT}});
        FILTER(blur_ps, bloom, blurred.source);
        FILTER(tone_ps, screen, light.source, bloom.source);
        CHECK(swapchain->lpVtbl->Present(swapchain, 0, 0));
    }
}
