/* Steps a one-metric policy through the C ABI, for callgrind to count. usage: step RULE STEPS WINDOW_S PODS
 *
 * RULE is one of:
 * - hpa: an autoscaling/v2 manifest with `behavior` and its default limits, holding CPU at 60%;
 * - target: the native rule with its defaults, holding the same;
 * - knative or concurrency: 60 requests in flight on each replica, stepped every 2 s.
 * WINDOW_S is the down window of the first two, and the stable window of the others. The load wanders over a tenfold
 * range with 10% noise, and the fleet follows. With PODS of 0 the reading is one number.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <trimtab.h>

enum { MOST_PODS = 1000 };

static uint64_t memory[TRIMTAB_STORAGE_BYTES(1, 256) / 8 + 3600];

static trimtab_controller *start(const trimtab_setting *policy, size_t count, size_t *bytes) {
    trimtab_controller *controller = NULL;
    trimtab_storage_size(policy, count, bytes, NULL);
    trimtab_init(memory, sizeof memory, policy, count, &controller, NULL);
    return controller;
}

static trimtab_controller *start_hpa(double window_ms, size_t *bytes) {
    const trimtab_setting policy[] = {
        {TRIMTAB_SET_MAX, 2000, NULL},           {TRIMTAB_SET_KUBERNETES_VERSION, 0, "1.37"},
        {TRIMTAB_SET_UP_SELECT, 0, "loosest"},   {TRIMTAB_SET_DOWN_WINDOW, window_ms, NULL},
        {TRIMTAB_SET_UP_LIMIT, 0, NULL},         {TRIMTAB_SET_LIMIT_REPLICAS, 4, NULL},
        {TRIMTAB_SET_LIMIT_PER, 15000, NULL},    {TRIMTAB_SET_UP_LIMIT, 0, NULL},
        {TRIMTAB_SET_LIMIT_PERCENT, 100, NULL},  {TRIMTAB_SET_LIMIT_PER, 15000, NULL},
        {TRIMTAB_SET_DOWN_LIMIT, 0, NULL},       {TRIMTAB_SET_LIMIT_PERCENT, 100, NULL},
        {TRIMTAB_SET_LIMIT_PER, 15000, NULL},    {TRIMTAB_SET_HPA, 0, NULL},
        {TRIMTAB_SET_METRIC, 0, "cpu"},          {TRIMTAB_SET_HPA_SOURCE, 0, "Resource"},
        {TRIMTAB_SET_HPA_UTILIZATION, 60, NULL},
    };
    return start(policy, sizeof policy / sizeof *policy, bytes);
}

static trimtab_controller *start_target(double window_ms, size_t *bytes) {
    const trimtab_setting policy[] = {
        {TRIMTAB_SET_MAX, 2000, NULL},  {TRIMTAB_SET_DOWN_WINDOW, window_ms, NULL},
        {TRIMTAB_SET_TARGET, 0, NULL},  {TRIMTAB_SET_METRIC, 0, "cpu"},
        {TRIMTAB_SET_VALUE, 0.6, NULL},
    };
    return start(policy, sizeof policy / sizeof *policy, bytes);
}

static trimtab_controller *start_windowed(uint32_t rule, double window_ms, size_t *bytes) {
    const trimtab_setting policy[] = {
        {TRIMTAB_SET_MAX, 2000, NULL},
        {TRIMTAB_SET_INTERVAL, 2000, NULL},
        {rule, 0, NULL},
        {TRIMTAB_SET_METRIC, 0, "in_flight"},
        {TRIMTAB_SET_PER_REPLICA, 60, NULL},
        {TRIMTAB_SET_STABLE_WINDOW, window_ms, NULL},
    };
    return start(policy, sizeof policy / sizeof *policy, bytes);
}

/* In replicas at full CPU: a triangle wave from 3 to 30 every four hours, with noise. */
static double load_at(int step) {
    static uint32_t noise = 1;
    noise = noise * 1664525 + 1013904223;
    return (3 + 27 * abs(step % 960 - 480) / 480.0) * (0.9 + 0.2 * (noise >> 8) / (1 << 24));
}

int main(int argc, char **argv) {
    static trimtab_pod pods[MOST_PODS];
    static double usage[MOST_PODS], requests[MOST_PODS];
    size_t bytes = 0;
    int steps = argc == 5 ? atoi(argv[2]) : 0, listed = argc == 5 ? atoi(argv[4]) : 0, changes = 0;
    if (steps <= 0 || listed < 0 || listed > MOST_PODS) {
        fputs("usage: step RULE STEPS WINDOW_S PODS\n", stderr);
        return 2;
    }
    double window_ms = 1000 * atof(argv[3]);
    uint32_t windowed = !strcmp(argv[1], "knative")       ? TRIMTAB_SET_KNATIVE
                        : !strcmp(argv[1], "concurrency") ? TRIMTAB_SET_CONCURRENCY
                                                          : 0;
    trimtab_controller *controller = windowed                  ? start_windowed(windowed, window_ms, &bytes)
                                     : !strcmp(argv[1], "hpa") ? start_hpa(window_ms, &bytes)
                                                               : start_target(window_ms, &bytes);
    trimtab_reading reading = {.kind = listed ? TRIMTAB_READING_PER_REPLICA : TRIMTAB_READING_VALUE,
                               .count = (uint32_t)listed,
                               .per_replica = usage,
                               .requests = requests};
    trimtab_observation seen = TRIMTAB_OBSERVATION_INIT;
    trimtab_decision decision = TRIMTAB_DECISION_INIT;
    seen.readings = &reading;
    seen.reading_count = 1;
    seen.flags = listed ? TRIMTAB_HAS_PODS : 0;
    seen.pods = pods;
    seen.pod_count = (size_t)listed;
    decision.desired = 50;
    for (int step = 0; step < steps; step++) {
        seen.t_ms = 3600000 + (windowed ? 2000 : 15000) * (int64_t)step;
        seen.replicas = seen.ready = listed ? (uint32_t)listed : decision.desired;
        reading.value = windowed ? 100 * load_at(step) : load_at(step) / decision.desired;
        for (int pod = 0; pod < listed; pod++) {
            pods[pod].flags = TRIMTAB_POD_READY | TRIMTAB_POD_STARTED;
            usage[pod] = 0.25 + 0.001 * ((step + pod) % 100);
            requests[pod] = 0.5;
        }
        if (trimtab_step(controller, &seen, &decision, NULL) || decision.reason == TRIMTAB_REASON_SIGNAL_MISSING) {
            return 1;
        }
        changes += decision.desired != seen.replicas;
    }
    printf("bytes %lu\nchanges %d\n", (unsigned long)bytes, changes);
    return 0;
}
