/* Steps an `slo` policy through two days of traffic, then through surges, silence, deploys, outages and gaps.
 * Callgrind counts each call of `measured`. */
#include <stdint.h>
#include <stdio.h>
#include <trimtab.h>

enum { DAY = 86400, INTERVAL = 15, MEASURED_STEPS = 2000, METRICS = 4 };

static const trimtab_setting SETTINGS[] = {
    {TRIMTAB_SET_MAX, 1000, NULL},           {TRIMTAB_SET_SLO, 0, NULL},
    {TRIMTAB_SET_RATE, 0, "requests"},       {TRIMTAB_SET_SLOW, 0, "late"},
    {TRIMTAB_SET_SLO_UTILIZATION, 0, "cpu"}, {TRIMTAB_SET_IN_FLIGHT, 0, "active"},
    {TRIMTAB_SET_BUDGET, 0.01, NULL},
};
static trimtab_controller *controller;
static trimtab_decision decision = TRIMTAB_DECISION_INIT;

__attribute__((noinline)) trimtab_status measured(const trimtab_observation *observation) {
    volatile trimtab_status status = trimtab_step(controller, observation, &decision, NULL);
    return status;
}

/* A sawtooth from 0 to 1. Periods that share no factor meet in every combination. */
static double phase(int step, int period) {
    return (double)((step % period + period) % period) / period;
}

int main(void) {
    static uint64_t memory[16384 / 8];
    size_t bytes = 0, count = sizeof SETTINGS / sizeof *SETTINGS;
    if (trimtab_storage_size(SETTINGS, count, &bytes, NULL) ||
        trimtab_init(memory, sizeof memory, SETTINGS, count, &controller, NULL)) {
        return 1;
    }
    trimtab_reading readings[METRICS] = {{0}};
    trimtab_observation observation = TRIMTAB_OBSERVATION_INIT;
    observation.readings = readings;
    observation.reading_count = METRICS;
    observation.replicas = observation.ready = 40;
    for (int step = -2 * DAY / INTERVAL; step < MEASURED_STEPS; step++) {
        const int troubled = step >= 0;
        const double level = !troubled ? 300 : phase(step, 211) < 0.1 ? 0 : phase(step, 97) < 0.2 ? 3000 : 300;
        const double rate = level * (0.8 + 0.4 * phase(7 * step, 23));
        const double load = rate / (troubled && phase(step, 701) > 0.5 ? 5 : 10) / observation.ready;
        const double sick = troubled && phase(step, 499) > 0.8 ? 0.3 : 0;
        const double values[METRICS] = {rate, rate * (load > 1 ? 1 : sick), load > 1 ? 1 : load, rate * (1 + load)};
        for (int index = 0; index < METRICS; index++) {
            readings[index].kind = troubled && step % 53 == index ? TRIMTAB_READING_MISSING : TRIMTAB_READING_VALUE;
            readings[index].value = values[index];
        }
        observation.t_ms += 1000LL * (troubled && step % 307 == 306 ? DAY : INTERVAL);
        if (troubled ? measured(&observation) : trimtab_step(controller, &observation, &decision, NULL)) {
            return 1;
        }
        observation.replicas = decision.desired;
        if (observation.replicas < observation.ready || step % 4 == 0) {
            observation.ready = observation.replicas;
        }
    }
    printf("bytes %zu\n", bytes);
    return 0;
}
