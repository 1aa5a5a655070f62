// A Vulkan layer that follows frame_clock.c, and is preloaded too if there is a window. At each present
// it advances the clock by STEP_NS, and marks in the profile which jobs drew the frame and which presented it.
// It drops the draws and dispatches of the first LOADING_FRAMES frames, which would take minutes.
// After frame LAST_FRAME it holds the program still, so that the screen keeps that frame.
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vk_layer.h>

// There is one driver and no other layer, so these are the same for every instance and device.
static PFN_vkGetInstanceProcAddr next_of_instance;
static PFN_vkGetDeviceProcAddr next_of_device;
static PFN_vkCreateDevice next_create_device;
static PFN_vkQueuePresentKHR next_QueuePresentKHR;
static PFN_vkQueueWaitIdle wait_idle;
static _Atomic int frames;

#define SKIPPED_WHILE_LOADING(name, parameters, arguments) \
    static PFN_vk##name next_##name; \
    static void name parameters { \
        if (frames >= LOADING_FRAMES) next_##name arguments; \
    }
typedef uint32_t u32;
SKIPPED_WHILE_LOADING(CmdDispatch, (VkCommandBuffer to, u32 a, u32 b, u32 c), (to, a, b, c))
SKIPPED_WHILE_LOADING(CmdDraw, (VkCommandBuffer to, u32 a, u32 b, u32 c, u32 d), (to, a, b, c, d))
SKIPPED_WHILE_LOADING(CmdDrawIndexed, (VkCommandBuffer to, u32 a, u32 b, u32 c, int32_t d, u32 e), (to, a, b, c, d, e))
SKIPPED_WHILE_LOADING(CmdDrawMultiEXT, (VkCommandBuffer to, u32 a, const VkMultiDrawInfoEXT *b, u32 c, u32 d, u32 e),
                      (to, a, b, c, d, e))
SKIPPED_WHILE_LOADING(CmdDrawMultiIndexedEXT,
                      (VkCommandBuffer to, u32 a, const VkMultiDrawIndexedInfoEXT *b, u32 c, u32 d, u32 e, const int32_t *f),
                      (to, a, b, c, d, e, f))

// A job has written its line by the time that its fence signals.
static void mark(VkQueue queue, const char *name) {
    wait_idle(queue);
    FILE *profile = fopen(getenv("SCORIA_SIM_PROFILE"), "a");
    fprintf(profile, "{\"mark\": \"%s\"}\n", name);
    fclose(profile);
}

static int count_busy_threads(void) {
    glob_t threads;
    int busy = 0;
    glob("/proc/self/task/*/status", 0, NULL, &threads);
    for (size_t at = 0; at < threads.gl_pathc; at++) {
        char state = 0;
        FILE *status = fopen(threads.gl_pathv[at], "r");
        if (!status) continue;
        fscanf(status, "%*[^\n] Umask: %*o State: %c", &state);
        fclose(status);
        busy += state == 'R' || state == 'D';
    }
    globfree(&threads);
    return busy;
}

// Programs load textures and optimise pipelines on other threads, and draw without them meanwhile.
static void await_other_threads(void) {
    for (int calm = 0; calm < 5; calm = count_busy_threads() > 1 ? 0 : calm + 1)
        nanosleep(&(struct timespec){0, 5000000}, NULL);
}

static VkResult QueuePresentKHR(VkQueue queue, const VkPresentInfoKHR *info) {
    mark(queue, "drawn");
    VkResult result = next_QueuePresentKHR(queue, info);
    mark(queue, "presented");
    await_other_threads();
    fprintf(stderr, "\nframe %d\n", ++frames);
    if (frames == LAST_FRAME) {
        // A program's own handler would only ask its main loop to end.
        signal(SIGTERM, SIG_DFL);
        fputs("That was the last frame\n", stderr);
        for (;;) pause();
    }
    now_ns += STEP_NS;
    return result;
}

// The loader's instance and device records both begin with a type, a next one and a function.
static void *link_in(const void *chain, VkStructureType type) {
    const VkLayerDeviceCreateInfo *info = chain;
    while (info->sType != type || info->function != VK_LAYER_LINK_INFO) info = info->pNext;
    return (void *)info;
}

static VkResult create_instance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                                VkInstance *instance) {
    VkLayerInstanceCreateInfo *link = link_in(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    next_of_instance = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkResult result = ((PFN_vkCreateInstance)next_of_instance(NULL, "vkCreateInstance"))(info, allocator, instance);
    if (result != VK_SUCCESS) return result;
    next_create_device = (PFN_vkCreateDevice)next_of_instance(*instance, "vkCreateDevice");
    return result;
}

static VkResult create_device(VkPhysicalDevice card, const VkDeviceCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkDevice *device) {
    VkLayerDeviceCreateInfo *link = link_in(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    next_of_device = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    return next_create_device(card, info, allocator, device);
}

static PFN_vkVoidFunction of_device(VkDevice device, const char *name) {
    if (!strcmp(name, "vkGetDeviceProcAddr")) return (PFN_vkVoidFunction)of_device;
    PFN_vkVoidFunction next = next_of_device(device, name);
    wait_idle = (PFN_vkQueueWaitIdle)next_of_device(device, "vkQueueWaitIdle");
#define INTERCEPT(ours) \
    if (next && !strcmp(name, "vk" #ours)) return next_##ours = (PFN_vk##ours)next, (PFN_vkVoidFunction)ours
    INTERCEPT(QueuePresentKHR);
    INTERCEPT(CmdDispatch);
    INTERCEPT(CmdDraw);
    INTERCEPT(CmdDrawIndexed);
    INTERCEPT(CmdDrawMultiEXT);
    INTERCEPT(CmdDrawMultiIndexedEXT);
    return next;
}

static PFN_vkVoidFunction of_instance(VkInstance instance, const char *name) {
    if (!strcmp(name, "vkGetInstanceProcAddr")) return (PFN_vkVoidFunction)of_instance;
    if (!strcmp(name, "vkCreateInstance")) return (PFN_vkVoidFunction)create_instance;
    if (!strcmp(name, "vkCreateDevice")) return (PFN_vkVoidFunction)create_device;
    return next_of_instance(instance, name);
}

VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *interface) {
    interface->loaderLayerInterfaceVersion = 2;
    interface->pfnGetInstanceProcAddr = of_instance;
    interface->pfnGetDeviceProcAddr = of_device;
    return VK_SUCCESS;
}
