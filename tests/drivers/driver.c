/* Steps controllers through the C ABI. __init__.py describes the input. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <trimtab.h>

#include "input.h"

enum { MOST_PODS = 256, MOST_METRICS = 32, LONGEST_POLICY = 8192 };

static size_t length(size_t most) {
    size_t count = (size_t)whole();
    require(count <= most, "too many");
    return count;
}

static double real(void) {
    int64_t bits = whole();
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

/* The memory has exactly the size asked for, so that the sanitizer sees any overrun. */
static trimtab_controller *start(void) {
    unsigned char policy[LONGEST_POLICY] = {0};
    size_t stored = length(sizeof policy), bytes = 0;
    trimtab_controller *controller = NULL;
    for (size_t index = 0; index < stored; index++) {
        policy[index] = (unsigned char)whole();
    }
    require(!trimtab_storage_size_stored(policy, stored, &bytes, &message), message.text);
    require(!trimtab_init_stored(malloc(bytes), bytes, policy, stored, &controller, &message), message.text);
    return controller;
}

static trimtab_pod read_pod(void) {
    trimtab_pod pod = {0};
    pod.phase = (uint32_t)whole();
    pod.flags |= whole() ? TRIMTAB_POD_TERMINATING : 0;
    pod.flags |= whole() ? TRIMTAB_POD_STARTED : 0;
    pod.started_ms = whole();
    int64_t has_condition = whole();
    uint32_t condition = whole() ? TRIMTAB_POD_READY : TRIMTAB_POD_NOT_READY;
    pod.flags |= has_condition ? condition : 0;
    pod.ready_changed_ms = whole();
    return pod;
}

static trimtab_reading read_reading(double *numbers) {
    trimtab_reading reading = {0};
    reading.flags = whole() ? TRIMTAB_HAS_TIME : 0;
    reading.t_ms = whole();
    reading.window_ms = (uint32_t)whole();
    if (!whole()) {
        reading.kind = TRIMTAB_READING_VALUE;
        reading.value = real();
        return reading;
    }
    reading.kind = TRIMTAB_READING_PER_REPLICA;
    reading.count = (uint32_t)length(MOST_PODS);
    for (uint32_t index = 0; index < 2 * reading.count; index++) {
        numbers[index] = real();
    }
    reading.per_replica = numbers;
    reading.requests = numbers + reading.count;
    return reading;
}

static void decide(trimtab_controller *controller, const trimtab_observation *seen) {
    trimtab_decision decision = TRIMTAB_DECISION_INIT;
    require(!trimtab_step(controller, seen, &decision, &message), message.text);
    printf("%" PRIu32 " %s", decision.desired, trimtab_reason_name(decision.reason));
    for (int kind = TRIMTAB_CONDITION_ABLE_TO_SCALE; kind <= TRIMTAB_CONDITION_SCALED_TO_ZERO; kind++) {
        printf(" %s", decision.conditions[kind] ? trimtab_because_name(decision.conditions[kind]) : "-");
    }
    printf("\n");
}

static void step_on_total(trimtab_controller *controller) {
    trimtab_observation seen = TRIMTAB_OBSERVATION_INIT;
    trimtab_reading reading = {0};
    seen.t_ms = whole();
    seen.replicas = (uint32_t)whole();
    seen.ready = (uint32_t)whole();
    reading.kind = TRIMTAB_READING_VALUE;
    reading.value = real();
    seen.readings = &reading;
    seen.reading_count = 1;
    decide(controller, &seen);
}

static void step(trimtab_controller *controller) {
    static trimtab_pod pods[MOST_PODS];
    static trimtab_reading readings[MOST_METRICS];
    static double numbers[MOST_METRICS][2 * MOST_PODS];
    trimtab_observation seen = TRIMTAB_OBSERVATION_INIT;
    seen.flags = TRIMTAB_HAS_STATUS_REPLICAS | TRIMTAB_HAS_PODS;
    seen.t_ms = whole();
    seen.replicas = seen.ready = (uint32_t)whole();
    seen.status_replicas = (uint32_t)whole();
    seen.pods = pods;
    seen.pod_count = length(MOST_PODS);
    for (size_t index = 0; index < seen.pod_count; index++) {
        pods[index] = read_pod();
    }
    seen.readings = readings;
    seen.reading_count = length(MOST_METRICS);
    for (size_t index = 0; index < seen.reading_count; index++) {
        readings[index] = read_reading(numbers[index]);
    }
    decide(controller, &seen);
}

int main(void) {
    trimtab_controller *controller = NULL;
    char command;
    while (scanf(" %c", &command) == 1) {
        if (command == 'P') {
            free(controller);
            controller = start();
        } else if (command == 'T') {
            step_on_total(controller);
        } else {
            step(controller);
        }
    }
    free(controller);
    return 0;
}
