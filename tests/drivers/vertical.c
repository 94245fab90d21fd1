/* Drives recommenders through the C ABI. vertical.py describes the input. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <trimtab.h>

#include "input.h"

enum { PODS = 1000, MOST_SETTINGS = 64, REPLICAS = 4 };

static const char *const ACTIONS[] = {"keep", "evict", "resize", "wait", "at_creation"};

static trimtab_vertical *start(void) {
    trimtab_vertical_setting settings[MOST_SETTINGS] = {{0}};
    size_t count = (size_t)whole(), bytes = 0;
    trimtab_vertical *vertical = NULL;
    require(count <= MOST_SETTINGS, "too many settings");
    for (size_t index = 0; index < count; index++) {
        settings[index].key = (uint32_t)whole();
        require(scanf("%lf", &settings[index].number) == 1, "expected a number");
    }
    require(!trimtab_vertical_storage_size(PODS, &bytes), "no size");
    require(!trimtab_vertical_init(malloc(bytes), bytes, PODS, settings, count, &vertical, &message), message.text);
    return vertical;
}

static void take(trimtab_vertical *vertical, int is_kill) {
    int64_t t_ms = whole();
    uint64_t pod = (uint64_t)whole();
    int64_t first = whole();
    require(is_kill ? !trimtab_vertical_out_of_memory(vertical, t_ms, pod, first, NULL, &message)
                    : !trimtab_vertical_observe(vertical, t_ms, pod, first, whole(), NULL, &message),
            message.text);
}

static void recommend(const trimtab_vertical *vertical) {
    trimtab_container container = TRIMTAB_CONTAINER_INIT;
    const trimtab_container *containers[] = {&container};
    trimtab_vertical_pod pod = TRIMTAB_VERTICAL_POD_INIT;
    trimtab_update update = TRIMTAB_UPDATE_INIT;
    container.requests[TRIMTAB_RESOURCE_CPU] = whole();
    container.requests[TRIMTAB_RESOURCE_MEMORY] = whole();
    container.limits[TRIMTAB_RESOURCE_CPU] = whole();
    container.limits[TRIMTAB_RESOURCE_MEMORY] = whole();
    container.killed_after_ms = whole();
    pod.age_ms = (uint64_t)whole();
    pod.replicas = pod.running = REPLICAS;
    for (uint32_t resource = TRIMTAB_RESOURCE_CPU; resource <= TRIMTAB_RESOURCE_MEMORY; resource++) {
        trimtab_recommendation it = TRIMTAB_RECOMMENDATION_INIT;
        if (trimtab_vertical_recommend(vertical, &container, resource, &it) == TRIMTAB_ABSENT) {
            it.target = it.lower = it.upper = it.uncapped_target = it.limit = TRIMTAB_NONE;
        }
        printf("%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " ", it.target, it.lower, it.upper,
               it.uncapped_target, it.limit);
    }
    require(!trimtab_vertical_update(&vertical, containers, 1, &pod, &update), "no update");
    printf("%s %" PRIu32 " %.17g\n", ACTIONS[update.action], update.grows, update.difference);
}

int main(void) {
    trimtab_vertical *vertical = NULL;
    char command;
    while (scanf(" %c", &command) == 1) {
        if (command == 'V') {
            free(vertical);
            vertical = start();
        } else if (command == 'R') {
            recommend(vertical);
        } else {
            take(vertical, command == 'K');
        }
    }
    free(vertical);
    return 0;
}
