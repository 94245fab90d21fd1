/* What service.c has in place of real clients and replicas. A replica answers 25 requests a second. */
#include <inttypes.h>

static struct {
    uint64_t rate, decisions;
    uint32_t requested, ready, answered, timed_out, sent;
    uint64_t ready_at_us, busy_until_us;
} pretend = {.requested = 1, .ready = 1};

static uint64_t whole_number(const char *text) {
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < 0 || number > 1000000) {
        fprintf(stderr, "%s is not a whole number from 0 to 1000000\n", text);
        exit(1);
    }
    return (uint64_t)number;
}

static void pretend_begin(int argc, char **argv) {
    if (argc != 5) {
        fprintf(stderr, "usage: service POLICY FOLDER REQUESTS_A_SECOND DECISIONS\n");
        exit(1);
    }
    pretend.rate = whole_number(argv[3]);
    pretend.decisions = whole_number(argv[4]);
}

/* Sends one interval's requests, unless there have been enough decisions. */
static bool pretend_requests(uint32_t interval_ms, void (*on_request)(void)) {
    if (pretend.decisions-- == 0)
        return false;
    pretend.sent = pretend.answered = pretend.timed_out = 0;
    for (uint64_t began_us = trimtab_now_us(), passed_ms = 0; passed_ms < interval_ms;) {
        usleep(1000);
        passed_ms = (trimtab_now_us() - began_us) / 1000;
        for (; pretend.sent < passed_ms * pretend.rate / 1000; pretend.sent++)
            on_request();
    }
    return true;
}

static uint32_t fleet_requested(void) {
    return pretend.requested;
}

static uint32_t fleet_ready(void) {
    if (pretend.ready > pretend.requested || trimtab_now_us() >= pretend.ready_at_us)
        pretend.ready = pretend.requested;
    return pretend.ready;
}

static void fleet_request(const trimtab_decision *decision, uint32_t startup_ms) {
    printf("%" PRIu32 " served, %" PRIu32 " failed, %" PRIu32 " shed, %" PRIu32 " ready: request %" PRIu32 " (%s)\n",
           pretend.answered, pretend.timed_out, pretend.sent - pretend.answered - pretend.timed_out, fleet_ready(),
           decision->desired, trimtab_reason_name(decision->reason));
    fflush(stdout);
    if (decision->desired > pretend.requested)
        pretend.ready_at_us = trimtab_now_us() + startup_ms * UINT64_C(1000);
    pretend.requested = decision->desired;
}

/* A request that would wait for over a second times out. */
static bool fleet_answers(void) {
    uint64_t now_us = trimtab_now_us(), free_us = pretend.busy_until_us > now_us ? pretend.busy_until_us : now_us;
    bool answers = fleet_ready() > 0 && free_us <= now_us + 1000000;
    if (answers)
        pretend.busy_until_us = free_us + 1000000 / 25 / pretend.ready;
    ++*(answers ? &pretend.answered : &pretend.timed_out);
    return answers;
}
