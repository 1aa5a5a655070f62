// Preloaded in glmark2, which animates by the clock: a slower driver would draw other frames.
// The program's own clock spreads FRAMES frames over a scene, and its libraries keep the real one.
// Before and after each frame, a line gives the real time and the process's CPU time.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

// glmark2 ends a scene after ten seconds.
#define STEP_NS (10000000000 / (FRAMES + 1))

static long now_ns = 1000000000;

static int is_in_program(void *address) {
    struct dl_find_object object;
    return _dl_find_object(address, &object) == 0 && !object.dlfo_link_map->l_name[0];
}

static int real_clock(clockid_t clock, struct timespec *time) {
    static int (*_Atomic real)(clockid_t, struct timespec *);
    if (!real) real = dlsym(RTLD_NEXT, "clock_gettime");
    return real(clock, time);
}

static double seconds(clockid_t clock) {
    struct timespec time;
    real_clock(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    if (!is_in_program(__builtin_return_address(0))) return real_clock(clock, time);
    *time = (struct timespec){now_ns / 1000000000, now_ns % 1000000000};
    return 0;
}

// The pulsar scene takes its speeds from `rand`, which it seeds with the date.
void srand(unsigned seed) {}

// glmark2 asks once before each frame whether a key was pressed.
int XPending(void *display) {
    static int drawn;
    now_ns += STEP_NS;
    fprintf(stderr, "\nframe %f %f\n", seconds(CLOCK_MONOTONIC), seconds(CLOCK_PROCESS_CPUTIME_ID));
    if (drawn++ == FRAMES) {
        // Left to itself, glmark2 may destroy its window while Zink still presents to it.
        fputs("That was the last frame\n", stderr);
        _exit(0);
    }
    return 0;
}
