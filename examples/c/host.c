/* A controller in static memory, closed around a toy queue. */
#include <inttypes.h>
#include <stdio.h>

#include <trimtab.h>

static const trimtab_setting policy[] = {
    {TRIMTAB_SET_MAX, 50, NULL},       {TRIMTAB_SET_QUEUE, 0, NULL}, /* Begins a rule. */
    {TRIMTAB_SET_RATE, 0, "arrivals"}, {TRIMTAB_SET_BACKLOG, 0, "depth"},
    {TRIMTAB_SET_CAPACITY, 10, NULL},  {TRIMTAB_SET_DRAIN, 30000, NULL},
};

static uint64_t memory[TRIMTAB_STORAGE_BYTES(1, 48) / 8];

int main(void) {
    trimtab_controller *controller;
    trimtab_message message;
    if (trimtab_init(memory, sizeof memory, policy, sizeof policy / sizeof *policy, &controller, &message)) {
        fprintf(stderr, "%s\n", message.text);
        return 1;
    }

    uint32_t replicas = 4;
    double arrivals = 70, depth = 600;
    for (int64_t t_ms = 0; t_ms < 45000; t_ms += 15000) {
        const trimtab_value values[] = {{"arrivals", arrivals}, {"depth", depth}};
        trimtab_tick tick = TRIMTAB_TICK_INIT;
        tick.now_us = (uint64_t)t_ms * 1000;
        tick.replicas = tick.ready = replicas;
        tick.values = values;
        tick.value_count = 2;

        trimtab_decision decision = TRIMTAB_DECISION_INIT;
        if (trimtab_step_meter(controller, NULL, &tick, &decision, &message)) {
            fprintf(stderr, "%s\n", message.text);
            return 1;
        }
        char why[512];
        trimtab_explain(controller, why, sizeof why, NULL);
        printf("%" PRId64 " ms: %s\n", t_ms, why);

        replicas = decision.desired;
        depth += 15 * (arrivals - 10.0 * replicas);
    }
    return 0;
}
