/* The C ABI's guards and outputs. It prints each check that fails. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <trimtab.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define CHECK(holds) ((holds) ? (void)0 : (void)(failures++, printf("line %d: %s\n", __LINE__, #holds)))

static int failures;
static trimtab_message message;
static uint64_t memory[(TRIMTAB_STORAGE_BYTES(2, 48) + TRIMTAB_LEARNING_BYTES) / 8], spare[COUNT(memory)];

static const trimtab_setting jobs[] = {
    {TRIMTAB_SET_MAX, 10, NULL},
    {TRIMTAB_SET_TOTAL, 0, NULL},
    {TRIMTAB_SET_METRIC, 0,
     "j\xc3\xb6"
     "bs"},
    {TRIMTAB_SET_PER_REPLICA, 30, NULL},
};

static trimtab_controller *start(const trimtab_setting *settings, size_t count) {
    trimtab_controller *controller = NULL;
    CHECK(trimtab_init(memory, sizeof memory, settings, count, &controller, &message) == TRIMTAB_OK);
    return controller;
}

static trimtab_observation observe(int64_t t_ms, const trimtab_reading *reading) {
    trimtab_observation seen = TRIMTAB_OBSERVATION_INIT;
    seen.t_ms = t_ms;
    seen.replicas = seen.ready = 4;
    seen.readings = reading;
    seen.reading_count = 1;
    return seen;
}

static trimtab_decision step(trimtab_controller *controller, int64_t t_ms, double value) {
    trimtab_reading reading = {.kind = TRIMTAB_READING_VALUE, .value = value};
    trimtab_observation seen = observe(t_ms, &reading);
    trimtab_decision decision = TRIMTAB_DECISION_INIT;
    CHECK(trimtab_step(controller, &seen, &decision, NULL) == TRIMTAB_OK);
    return decision;
}

static void bad_memory_is_refused(void) {
    trimtab_controller *controller = NULL;
    size_t bytes = 0;
    CHECK(trimtab_storage_size(jobs, COUNT(jobs), &bytes, NULL) == TRIMTAB_OK);
    CHECK(bytes <= TRIMTAB_STORAGE_BYTES(1, 48));
    CHECK(trimtab_storage_size(NULL, 1, &bytes, NULL) == TRIMTAB_NULL);
    CHECK(trimtab_storage_size(jobs, COUNT(jobs), NULL, NULL) == TRIMTAB_NULL);
    CHECK(trimtab_init(NULL, bytes, jobs, COUNT(jobs), &controller, NULL) == TRIMTAB_NULL);
    CHECK(trimtab_init(memory, bytes, jobs, COUNT(jobs), NULL, NULL) == TRIMTAB_NULL);
    CHECK(trimtab_init(memory, bytes - 1, jobs, COUNT(jobs), &controller, NULL) == TRIMTAB_TOO_SMALL);
    CHECK(trimtab_init((char *)memory + 4, bytes, jobs, COUNT(jobs), &controller, NULL) == TRIMTAB_MISALIGNED);
    CHECK(controller == NULL);

    trimtab_reading reading = {0};
    trimtab_observation seen = observe(0, &reading);
    trimtab_decision decision = TRIMTAB_DECISION_INIT;
    for (int fill = 0; fill < 256; fill += 85) {
        memset(spare, fill, sizeof spare);
        CHECK(trimtab_step((trimtab_controller *)spare, &seen, &decision, NULL) == TRIMTAB_UNINITIALISED);
        CHECK(trimtab_attach(spare, sizeof spare, &controller) == TRIMTAB_UNINITIALISED);
    }
    CHECK(trimtab_step(NULL, &seen, &decision, &message) == TRIMTAB_NULL);
    CHECK(strcmp(message.text, "a pointer is null") == 0);
}

static void bad_settings_are_named(void) {
    static const struct {
        trimtab_setting last;
        const char *says;
    } cases[] = {
        {{TRIMTAB_SET_PER_REPLICA, NAN, NULL}, "rules[0].total.per_replica: must be"},
        {{TRIMTAB_SET_ONLY, 0, "sideways"}, "rules[0].total.only: must be"},
        {{TRIMTAB_SET_METRIC, 0, "again"}, "rules[0].total.metric: "},
        {{TRIMTAB_SET_CAPACITY, 1, NULL}, "rules[0].total.capacity: "},
        {{TRIMTAB_SET_ONLY, 0, NULL}, "rules[0].total.only: "},
        {{60000, 1, NULL}, "60000"},
        {{0x10000 + TRIMTAB_SET_PER_REPLICA, 1, NULL}, "no setting numbered"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        trimtab_setting settings[] = {jobs[0], jobs[1], jobs[2], cases[index].last};
        size_t bytes = 0;
        CHECK(trimtab_storage_size(settings, COUNT(settings), &bytes, &message) == TRIMTAB_BAD_POLICY);
        if (!strstr(message.text, cases[index].says)) {
            CHECK(puts(message.text) < 0);
        }
    }
}

static void a_refused_call_changes_nothing(void) {
    trimtab_controller *controller = start(jobs, COUNT(jobs)), *other = NULL;
    trimtab_decision decision = step(controller, 0, 120);
    memcpy(spare, memory, sizeof memory);
    const trimtab_reading good = {.kind = TRIMTAB_READING_VALUE, .value = 1}, unknown = {.kind = 3},
                          flagged = {.flags = 2}, no_list = {.kind = TRIMTAB_READING_PER_REPLICA, .count = 2};
    const trimtab_pod bad_pod = {.phase = 5};
    trimtab_observation seen;

#define REFUSED(change, status)                                                                                        \
    (seen = observe(15000, &good), (change), CHECK(trimtab_step(controller, &seen, &decision, NULL) == (status)))
    REFUSED(seen.size = 0, TRIMTAB_BAD_SIZE);
    REFUSED(seen.reading_stride = 0, TRIMTAB_BAD_SIZE);
    REFUSED(seen.readings = NULL, TRIMTAB_NULL);
    REFUSED(seen.readings = (const trimtab_reading *)((uintptr_t)&good + 1), TRIMTAB_MISALIGNED);
    REFUSED(seen.readings = &unknown, TRIMTAB_UNKNOWN_VALUE);
    REFUSED(seen.readings = &flagged, TRIMTAB_UNKNOWN_VALUE);
    REFUSED(seen.readings = &no_list, TRIMTAB_NULL);
    REFUSED(seen.reading_count = 0, TRIMTAB_BAD_OBSERVATION);
    REFUSED(seen.reading_count = SIZE_MAX, TRIMTAB_BAD_OBSERVATION);
    REFUSED(seen.replicas = UINT32_MAX, TRIMTAB_BAD_OBSERVATION);
    REFUSED(seen.flags = 1u << 31, TRIMTAB_UNKNOWN_VALUE);
    REFUSED((seen.flags = TRIMTAB_HAS_ADMITTED, seen.admitted = NAN), TRIMTAB_BAD_OBSERVATION);
    REFUSED((seen.flags = TRIMTAB_HAS_PODS, seen.pods = &bad_pod, seen.pod_count = 1), TRIMTAB_UNKNOWN_VALUE);
    REFUSED(decision.size = 8, TRIMTAB_BAD_SIZE);
    decision.size = sizeof decision;
    CHECK(trimtab_step(controller, NULL, &decision, NULL) == TRIMTAB_NULL);
    CHECK(trimtab_step(controller, &seen, NULL, NULL) == TRIMTAB_NULL);
    CHECK(trimtab_init(memory, sizeof memory, jobs, 2, &other, NULL) == TRIMTAB_BAD_POLICY);

    unsigned char snapshot[1024];
    size_t length = 0;
    CHECK(trimtab_snapshot(controller, NULL, 0, &length) == TRIMTAB_TOO_SMALL && length <= sizeof snapshot);
    CHECK(trimtab_snapshot(controller, snapshot, length, &length) == TRIMTAB_OK);
    CHECK(trimtab_restore(controller, snapshot, length - 1, 0, 0, NULL) == TRIMTAB_TRUNCATED);
    snapshot[length / 2] ^= 1;
    CHECK(trimtab_restore(controller, snapshot, length, 0, 0, NULL) == TRIMTAB_CORRUPT);
    CHECK(memcmp(spare, memory, sizeof memory) == 0);
}

static void structs_from_a_later_header_are_taken_if_their_new_fields_are_zero(void) {
    trimtab_controller *controller = start(jobs, COUNT(jobs));
    trimtab_reading reading = {.kind = TRIMTAB_READING_VALUE, .value = 150};
    struct {
        trimtab_observation seen;
        uint64_t later;
    } longer = {observe(0, &reading), 0};
    trimtab_decision decision = TRIMTAB_DECISION_INIT;
    longer.seen.size = sizeof longer;
    CHECK(trimtab_step(controller, &longer.seen, &decision, NULL) == TRIMTAB_OK && decision.desired == 5);
    longer.later = 1;
    CHECK(trimtab_step(controller, &longer.seen, &decision, NULL) == TRIMTAB_BAD_SIZE);
}

static void a_controller_can_be_moved(void) {
    trimtab_controller *moved = NULL;
    step(start(jobs, COUNT(jobs)), 0, 120);
    memcpy(spare, memory, sizeof memory);
    memset(memory, 0xff, sizeof memory);
    CHECK(trimtab_attach(spare, 1024, &moved) == TRIMTAB_TOO_SMALL);
    CHECK(trimtab_attach(spare, sizeof spare, &moved) == TRIMTAB_OK);
    trimtab_decision held = step(moved, 15000, 0);
    CHECK(held.desired == 4 && held.reason == TRIMTAB_REASON_DOWN_WINDOW && held.until_ms == 300000);
}

static void a_decision_can_be_asked_about(void) {
    trimtab_controller *controller = start(jobs, COUNT(jobs));
    trimtab_proposal proposal = TRIMTAB_PROPOSAL_INIT;
    trimtab_outline outline = TRIMTAB_OUTLINE_INIT;
    int64_t since = 0;
    char text[512];
    size_t needed = 0;
    CHECK(trimtab_explain(controller, text, sizeof text, NULL) == TRIMTAB_ABSENT);
    CHECK(trimtab_policy_outline(controller, &outline) == TRIMTAB_OK && outline.max == 10 && outline.metrics == 1);

    trimtab_decision decision = step(controller, 7, 600);
    CHECK(decision.desired == 10 && decision.proposed == 20 && decision.admit == 0.2);
    CHECK(decision.alerts == 1u << TRIMTAB_ALERT_AT_MAXIMUM && decision.warm_pool == TRIMTAB_NONE);
    CHECK(trimtab_alert_since(controller, TRIMTAB_ALERT_AT_MAXIMUM, &since) == TRIMTAB_OK && since == 7);
    CHECK(trimtab_alert_since(controller, TRIMTAB_ALERT_FLAPPING, &since) == TRIMTAB_ABSENT);
    CHECK(trimtab_alert_since(controller, 999, &since) == TRIMTAB_UNKNOWN_VALUE);
    CHECK(trimtab_rule_proposal(controller, 0, &proposal) == TRIMTAB_OK);
    CHECK(proposal.count == 20 && proposal.reading == 600 && proposal.release_below == 90);
    CHECK(trimtab_rule_proposal(controller, 1, &proposal) == TRIMTAB_UNKNOWN_VALUE);

    CHECK(trimtab_explain(controller, NULL, 0, &needed) == TRIMTAB_TOO_SMALL);
    CHECK(trimtab_explain(controller, text, needed, NULL) == TRIMTAB_OK && strlen(text) + 1 == needed);
    CHECK(strstr(text, "Scale from 4 to 10 (maximum)") == text);
    CHECK(trimtab_metric_name(controller, 0, text, 3, &needed) == TRIMTAB_TOO_SMALL);
    CHECK(strcmp(text, "j") == 0 && needed == 6);
    CHECK(trimtab_metric_index(controller, "j", &needed) == TRIMTAB_UNKNOWN_VALUE && needed == 6);
    CHECK(trimtab_metric_index(controller, "\xff", &needed) == TRIMTAB_UNKNOWN_VALUE);
    CHECK(trimtab_metric_index(controller, NULL, &needed) == TRIMTAB_NULL);
    CHECK(trimtab_status_describe(9999, text, sizeof text, NULL) == TRIMTAB_OK && !strcmp(text, "unknown status"));
    CHECK(!strcmp(trimtab_reason_name(decision.reason), "maximum") && !strcmp(trimtab_alert_name(999), "unknown"));
}

static void a_schedule_and_a_primed_forecast_follow_calendar_time(void) {
    static const trimtab_setting settings[] = {
        {TRIMTAB_SET_MAX, 100, NULL},         {TRIMTAB_SET_FORECAST, 0, NULL},
        {TRIMTAB_SET_METRIC, 0, "arrivals"},  {TRIMTAB_SET_PER_REPLICA, 10, NULL},
        {TRIMTAB_SET_SCHEDULE, 0, NULL},      {TRIMTAB_SET_FROM, 0, "0 1 * * *"},
        {TRIMTAB_SET_UNTIL, 0, "0 2 * * *"},  {TRIMTAB_SET_ZONE, 0, "CET-1CEST,M3.5.0,M10.5.0/3"},
        {TRIMTAB_SET_SCHEDULE_MIN, 30, NULL},
    };
    trimtab_controller *controller = start(settings, COUNT(settings));
    int64_t times[72];
    double demand[72];
    for (int hour = 0; hour < 72; hour++) {
        times[hour] = hour * INT64_C(3600000);
        demand[hour] = 100;
    }
    CHECK(trimtab_forecast_prime(controller, 1, times, demand, 72, NULL) == TRIMTAB_BAD_OBSERVATION);
    CHECK(trimtab_forecast_prime(controller, 0, times, demand, 72, NULL) == TRIMTAB_OK);
    trimtab_forecast hour = TRIMTAB_FORECAST_INIT;
    CHECK(trimtab_forecast_hour(controller, 0, 47, &hour, NULL) == TRIMTAB_OK && hour.replicas == 12);

    trimtab_reading reading = {.kind = TRIMTAB_READING_VALUE, .value = 100};
    trimtab_observation seen = observe(0, &reading);
    trimtab_decision decision = TRIMTAB_DECISION_INIT;
    seen.flags = TRIMTAB_HAS_UNIX_MS;
    seen.unix_ms = 72 * INT64_C(3600000);
    CHECK(trimtab_step(controller, &seen, &decision, NULL) == TRIMTAB_OK);
    CHECK(decision.proposed == 12 && decision.desired == 30 && decision.reason == TRIMTAB_REASON_FLOOR);
}

static void ready_defaults_to_replicas_and_may_still_be_zero(void) {
    trimtab_reading reading = {.kind = TRIMTAB_READING_VALUE, .value = 120};
    trimtab_observation seen = TRIMTAB_OBSERVATION_INIT;
    seen.replicas = 4;
    seen.readings = &reading;
    seen.reading_count = 1;
    const uint32_t readies[] = {seen.ready, 0, 1};
    const double admitted[] = {1, 0, 0.25};
    for (size_t each = 0; each < COUNT(readies); each++) {
        trimtab_controller *controller = start(jobs, COUNT(jobs));
        trimtab_decision decision = TRIMTAB_DECISION_INIT;
        seen.ready = readies[each];
        for (seen.t_ms = 0; seen.t_ms < 300000; seen.t_ms += 15000)
            CHECK(trimtab_step(controller, &seen, &decision, NULL) == TRIMTAB_OK);
        CHECK(decision.desired == 4 && decision.admit == admitted[each]);
    }
    trimtab_decision decision = TRIMTAB_DECISION_INIT;
    seen.ready = UINT32_MAX;
    CHECK(trimtab_step(start(jobs, COUNT(jobs)), &seen, &decision, NULL) == TRIMTAB_BAD_OBSERVATION);
}

int main(void) {
    ready_defaults_to_replicas_and_may_still_be_zero();
    bad_memory_is_refused();
    bad_settings_are_named();
    a_refused_call_changes_nothing();
    structs_from_a_later_header_are_taken_if_their_new_fields_are_zero();
    a_controller_can_be_moved();
    a_decision_can_be_asked_about();
    a_schedule_and_a_primed_forecast_follow_calendar_time();
    return failures != 0;
}
