/* The meter's C ABI. usage: meter TEST */
#define _DEFAULT_SOURCE
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <trimtab.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define NEAR(value, wanted, within) ((value) > (wanted) - (within) && (value) < (wanted) + (within))

enum { SLOTS = 3, BYTES = TRIMTAB_METER_BYTES(SLOTS), SECOND = 1000000 };

static unsigned char *memory;
static trimtab_meter *meter;
static trimtab_traffic traffic = TRIMTAB_TRAFFIC_INIT;

static void check(int holds, const char *condition, int line) {
    if (!holds) {
        fprintf(stderr, "line %d: %s\n", line, condition);
        exit(1);
    }
}

static void serve(uint32_t slot, uint64_t now_us, uint64_t duration_us) {
    if (trimtab_meter_try_start(meter, slot, now_us) != TRIMTAB_SHED)
        CHECK(trimtab_meter_finish(meter, slot, now_us, now_us + duration_us, TRIMTAB_OUTCOME_SERVED) == TRIMTAB_OK);
}

static void traffic_is_counted(void) {
    double seconds;
    CHECK(trimtab_meter_publish(meter, 0.75, TRIMTAB_NONE) == TRIMTAB_OK);
    for (uint64_t now_us = 0; now_us < 2 * SECOND; now_us += 10000)
        serve(0, now_us, 8000);
    CHECK(trimtab_meter_reject(meter, 1) == TRIMTAB_OK);
    CHECK(trimtab_meter_start(meter, 2, SECOND) == TRIMTAB_OK);

    CHECK(trimtab_meter_collect(meter, 2 * SECOND, &traffic) == TRIMTAB_OK);
    CHECK(traffic.arrived == 202 && traffic.served == 150 && traffic.rejected == 51 && traffic.in_flight == 1);
    CHECK(traffic.seconds == 2 && traffic.arrival_rate == 101 && traffic.served_rate == 75);
    CHECK(traffic.rejected_rate == 25.5 && traffic.mean_duration == 0.008 && NEAR(traffic.concurrency, 1.1, 0.01));
    CHECK(trimtab_meter_latency(meter, 0.99, &seconds) == TRIMTAB_OK && NEAR(seconds, 0.008, 0.001));
    double share;
    CHECK(trimtab_meter_slower_than(meter, 0.0001, &share) == TRIMTAB_OK && share == 1);
    CHECK(trimtab_meter_slower_than(meter, 0.01, &share) == TRIMTAB_OK && share == 0);
    CHECK(trimtab_meter_slower_than(meter, -1, &share) == TRIMTAB_UNKNOWN_VALUE);

    CHECK(trimtab_meter_collect(meter, 2 * SECOND, &traffic) == TRIMTAB_ABSENT);
    CHECK(trimtab_meter_collect(meter, 3 * SECOND, &traffic) == TRIMTAB_OK);
    CHECK(traffic.arrived == 0 && traffic.mean_duration == -1);
    CHECK(trimtab_meter_latency(meter, 0.99, &seconds) == TRIMTAB_ABSENT);
}

static void failures_are_not_served(void) {
    for (int request = 0; request < 4; request++)
        CHECK(trimtab_meter_start(meter, 0, 0) == TRIMTAB_OK);
    CHECK(trimtab_meter_finish(meter, 0, 0, 8000, TRIMTAB_OUTCOME_SERVED) == TRIMTAB_OK);
    CHECK(trimtab_meter_finish(meter, 0, 0, 1, TRIMTAB_OUTCOME_FAILED) == TRIMTAB_OK);
    CHECK(trimtab_meter_finish(meter, 0, 0, SECOND, TRIMTAB_OUTCOME_FAILED) == TRIMTAB_OK);
    CHECK(trimtab_meter_finish(meter, 0, 0, SECOND, 99) == TRIMTAB_UNKNOWN_VALUE);
    CHECK(trimtab_meter_collect(meter, 2 * SECOND, &traffic) == TRIMTAB_OK);
    CHECK(traffic.arrived == 4 && traffic.served == 1 && traffic.failed == 2 && traffic.in_flight == 1);
    CHECK(traffic.failed_rate == 1 && traffic.mean_duration == 0.008 && NEAR(traffic.concurrency, 1.5, 0.01));

    traffic.size -= 8;
    CHECK(trimtab_meter_collect(meter, 4 * SECOND, &traffic) == TRIMTAB_BAD_SIZE);
}

static void the_limit_spans_slots(void) {
    CHECK(trimtab_meter_publish(meter, 1, 4) == TRIMTAB_OK);
    for (uint32_t request = 0; request < 4; request++)
        CHECK(trimtab_meter_try_start(meter, request % 2, 0) == TRIMTAB_OK);
    CHECK(trimtab_meter_try_start(meter, 2, 0) == TRIMTAB_SHED);
    CHECK(trimtab_meter_finish(meter, 1, 0, 5, TRIMTAB_OUTCOME_SERVED) == TRIMTAB_OK &&
          trimtab_meter_try_start(meter, 2, 0) == TRIMTAB_OK);
    CHECK(trimtab_meter_publish(meter, 1, 0) == TRIMTAB_OK && trimtab_meter_try_start(meter, 2, 0) == TRIMTAB_SHED);
    CHECK(trimtab_meter_publish(meter, 1, TRIMTAB_NONE) == TRIMTAB_OK &&
          trimtab_meter_try_start(meter, 2, 0) == TRIMTAB_OK);
}

/* Each worker is killed with `slot` requests in flight, while the parent collects. */
static void processes_share_it(void) {
    enum { EACH = 200000 };
    for (uint32_t slot = 0; slot < SLOTS; slot++) {
        pid_t worker = fork();
        CHECK(worker >= 0);
        if (worker == 0) {
            CHECK(trimtab_meter_attach(memory, BYTES, &meter) == TRIMTAB_OK);
            for (int request = 0; request < EACH; request++)
                serve(slot, 0, 100);
            for (uint32_t left = 0; left < slot; left++)
                trimtab_meter_start(meter, slot, 0);
            raise(SIGKILL);
        }
    }
    uint64_t now_us = 0, arrived = 0, served = 0;
    for (int working = 1; working; usleep(200)) {
        working = waitpid(-1, NULL, WNOHANG) >= 0;
        CHECK(trimtab_meter_collect(meter, now_us += SECOND, &traffic) == TRIMTAB_OK);
        arrived += traffic.arrived;
        served += traffic.served;
    }
    CHECK(served == SLOTS * EACH && arrived == served + 3 && traffic.in_flight == 3);

    uint32_t abandoned;
    CHECK(trimtab_meter_reclaim(meter, 1, now_us, NULL) == TRIMTAB_OK);
    CHECK(trimtab_meter_reclaim(meter, 2, now_us, &abandoned) == TRIMTAB_OK && abandoned == 2);
    CHECK(trimtab_meter_collect(meter, now_us + SECOND, &traffic) == TRIMTAB_OK);
    CHECK(traffic.in_flight == 0 && traffic.served == 0 && traffic.concurrency == 0);
}

static void check_every_call(trimtab_meter *wrong, trimtab_status wanted) {
    double seconds;
    CHECK(trimtab_meter_try_start(wrong, 0, 0) == wanted && trimtab_meter_reject(wrong, 0) == wanted);
    CHECK(trimtab_meter_start(wrong, 0, 0) == wanted &&
          trimtab_meter_finish(wrong, 0, 0, 0, TRIMTAB_OUTCOME_SERVED) == wanted);
    CHECK(trimtab_meter_reclaim(wrong, 0, 0, NULL) == wanted && trimtab_meter_publish(wrong, 1, 1) == wanted);
    CHECK(trimtab_meter_collect(wrong, 1, &traffic) == wanted && trimtab_meter_latency(wrong, 1, &seconds) == wanted);
    CHECK(trimtab_meter_attach(wrong, BYTES / 2, &meter) == wanted);
}

static void misuse_changes_nothing(void) {
    static unsigned char before[BYTES];
    trimtab_traffic unsized = {0};
    double seconds;
    size_t bytes;
    serve(0, 0, 10);
    memcpy(before, memory, BYTES);

    check_every_call(NULL, TRIMTAB_NULL);
    check_every_call((trimtab_meter *)(memory + 8), TRIMTAB_MISALIGNED);
    check_every_call((trimtab_meter *)(memory + BYTES - 64), TRIMTAB_UNINITIALISED);
    CHECK(trimtab_meter_try_start(meter, SLOTS, 0) == TRIMTAB_UNKNOWN_VALUE);
    CHECK(trimtab_meter_start(meter, SLOTS, 0) == TRIMTAB_UNKNOWN_VALUE);
    CHECK(trimtab_meter_finish(meter, UINT32_MAX, 0, 0, TRIMTAB_OUTCOME_SERVED) == TRIMTAB_UNKNOWN_VALUE);
    CHECK(trimtab_meter_reject(meter, SLOTS) == TRIMTAB_UNKNOWN_VALUE);
    CHECK(trimtab_meter_reclaim(meter, SLOTS, 0, NULL) == TRIMTAB_UNKNOWN_VALUE);
    CHECK(trimtab_meter_publish(meter, NAN, 1) == TRIMTAB_UNKNOWN_VALUE);
    CHECK(trimtab_meter_publish(meter, 75, 1) == TRIMTAB_UNKNOWN_VALUE);
    CHECK(trimtab_meter_publish(meter, 1, -2) == TRIMTAB_UNKNOWN_VALUE);
    CHECK(trimtab_meter_latency(meter, 99, &seconds) == TRIMTAB_UNKNOWN_VALUE);
    CHECK(trimtab_meter_latency(meter, 0.5, NULL) == TRIMTAB_NULL);
    CHECK(trimtab_meter_collect(meter, 1, NULL) == TRIMTAB_NULL);
    CHECK(trimtab_meter_collect(meter, 1, &unsized) == TRIMTAB_BAD_SIZE);

    CHECK(trimtab_meter_size(0, &bytes) == TRIMTAB_BAD_SIZE && trimtab_meter_size(1, NULL) == TRIMTAB_NULL);
    CHECK(trimtab_meter_size(TRIMTAB_METER_MAX_SLOTS + 1, &bytes) == TRIMTAB_BAD_SIZE);
    CHECK(trimtab_meter_size(SLOTS, &bytes) == TRIMTAB_OK && bytes <= BYTES);
    CHECK(trimtab_meter_init(memory, bytes - 1, SLOTS, &meter) == TRIMTAB_TOO_SMALL);
    CHECK(trimtab_meter_init(memory + 8, bytes, SLOTS, &meter) == TRIMTAB_MISALIGNED);
    CHECK(trimtab_meter_init(memory, bytes, SLOTS, NULL) == TRIMTAB_NULL);
    CHECK(trimtab_meter_attach(memory, bytes - 1, &meter) == TRIMTAB_TOO_SMALL);
    CHECK(trimtab_meter_attach(memory, 3, &meter) == TRIMTAB_TOO_SMALL);
    CHECK(memcmp(before, memory, BYTES) == 0);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } tests[] = {
        {"traffic_is_counted", traffic_is_counted},         {"failures_are_not_served", failures_are_not_served},
        {"the_limit_spans_slots", the_limit_spans_slots},   {"processes_share_it", processes_share_it},
        {"misuse_changes_nothing", misuse_changes_nothing},
    };
    memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(argc == 2 && memory != MAP_FAILED);
    memset(memory, 0xa5, BYTES);
    CHECK(trimtab_meter_init(memory, BYTES, SLOTS, &meter) == TRIMTAB_OK);
    CHECK(trimtab_meter_collect(meter, 0, &traffic) == TRIMTAB_ABSENT);
    for (size_t index = 0; index < sizeof tests / sizeof *tests; index++) {
        if (strcmp(tests[index].name, argv[1]) == 0) {
            tests[index].run();
            return 0;
        }
    }
    return 2;
}
