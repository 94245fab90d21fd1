/* The calls of a proxy that obeys, and the step that matches readings by name. It prints nothing if all is well. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <trimtab.h>

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))

static _Alignas(TRIMTAB_METER_ALIGN) unsigned char memory[TRIMTAB_PROXY_BYTES(3, 5)];
static char page[TRIMTAB_PAGE_BYTES(5) + 1];
static trimtab_message why;

static trimtab_status order(trimtab_proxy *proxy, const char *orders, size_t capacity) {
    trimtab_sync sync = TRIMTAB_SYNC_INIT;
    size_t length = 0;
    sync.is_local = 1;
    sync.body = orders;
    sync.body_length = strlen(orders);
    trimtab_status status = trimtab_proxy_sync(proxy, &sync, page, capacity, &length, &why);
    page[length] = '\0';
    return status;
}

static void obeying(void) {
    static const char workers[] = "trimtab-orders 1\nsender 1\nvalid_ms 9000\nworkers 2\nworker 1 10.1.2.3 80\nworker "
                                  "4 0:0:0:0:0:0:0:1 81\nend\n";
    trimtab_proxy *proxy;
    trimtab_request request;
    trimtab_sync stranger = TRIMTAB_SYNC_INIT;
    size_t length;
    int32_t ready;
    CHECK(trimtab_proxy_start((trimtab_proxy *)memory, 0, 0, 0, &request) == TRIMTAB_UNINITIALISED);
    CHECK(trimtab_proxy_init(memory, 4096, 3, 5, 9, &proxy) == TRIMTAB_TOO_SMALL);
    CHECK(trimtab_proxy_init(memory, sizeof memory, 1, TRIMTAB_PROXY_WORKERS + 1, 9, &proxy) == TRIMTAB_BAD_SIZE);
    CHECK(trimtab_proxy_init(memory, sizeof memory, 3, 5, 9, &proxy) == TRIMTAB_OK);
    CHECK(trimtab_proxy_start(proxy, 0, 16, 0, &request) == TRIMTAB_UNKNOWN_VALUE);
    CHECK(trimtab_proxy_sync(proxy, &stranger, page, sizeof page, &length, &why) == TRIMTAB_FORBIDDEN);
    CHECK(order(proxy, workers, TRIMTAB_PAGE_BYTES(5) - 1) == TRIMTAB_TOO_SMALL);

    CHECK(trimtab_proxy_start(proxy, 2, 0, 0, &request) == TRIMTAB_HOLD);
    CHECK(trimtab_proxy_retry(proxy, &request) == TRIMTAB_ABSENT);
    CHECK(order(proxy, workers, sizeof page) == TRIMTAB_OK && strstr(page, "\nid 9\n") && strstr(page, "\nheld 1\n"));
    CHECK(trimtab_proxy_ready(proxy, TRIMTAB_HAS_BACKENDS, 0, &ready) == TRIMTAB_OK && ready == 2);
    CHECK(trimtab_proxy_ready(proxy, TRIMTAB_OWN_BACKENDS, 0, &ready) == TRIMTAB_OK && ready == TRIMTAB_NONE);
    CHECK(trimtab_proxy_resume(proxy, 5, &request) == TRIMTAB_OK);
    CHECK(request.worker == 1 && request.port == 80 && !request.is_ipv6 && !memcmp(request.ip, "\12\1\2\3", 4));
    CHECK(trimtab_proxy_resume(proxy, 5, &request) == TRIMTAB_UNKNOWN_VALUE);
    CHECK(trimtab_proxy_retry(proxy, &request) == TRIMTAB_OK);
    CHECK(request.port == 81 && request.is_ipv6 && request.ip[0] == 0 && request.ip[15] == 1);
    CHECK(order(proxy, "", sizeof page) == TRIMTAB_OK && strstr(page, "\nheld 0\nworker 4 1\nend\n"));
    CHECK(trimtab_proxy_finish(proxy, &request, 9, 9, 7) == TRIMTAB_UNKNOWN_VALUE);
    for (int twice = 0; twice < 2; twice++)
        CHECK(trimtab_proxy_finish(proxy, &request, 9, 9, TRIMTAB_OUTCOME_FAILED) == TRIMTAB_OK);
    CHECK(order(proxy, "", sizeof page) == TRIMTAB_OK && strstr(page, "\nslow 1\n") && !strstr(page, "worker"));
    CHECK(trimtab_proxy_reclaim(proxy, 3, 0) == TRIMTAB_UNKNOWN_VALUE);

    /* The macro is enough at each size, which the sanitizer sees to. */
    for (uint32_t room = 0; room <= TRIMTAB_PROXY_WORKERS; room += room < 40 ? 1 : 251) {
        void *exact = aligned_alloc(TRIMTAB_METER_ALIGN, (TRIMTAB_PROXY_BYTES(100, room) + 63) / 64 * 64);
        CHECK(trimtab_proxy_init(exact, TRIMTAB_PROXY_BYTES(100, room), 100, room, 1, &proxy) == TRIMTAB_OK);
        CHECK(trimtab_proxy_reclaim(proxy, 99, 0) == TRIMTAB_OK);
        free(exact);
    }
}

/* One second of 80 quick requests, 15 slow ones and 5 failures, stepped under a queue rule on these two metrics. */
static trimtab_status stepped(const char *rate, const char *backlog, int swapped, uint32_t *desired) {
    static uint64_t storage[TRIMTAB_STORAGE_BYTES(1, 48) / 8];
    const trimtab_setting keys[] = {{TRIMTAB_SET_RATE, 0, rate}, {TRIMTAB_SET_BACKLOG, 0, backlog}};
    const trimtab_setting policy[] = {
        {TRIMTAB_SET_MAX, 500, NULL},    {TRIMTAB_SET_QUEUE, 0, NULL},     keys[swapped], keys[!swapped],
        {TRIMTAB_SET_CAPACITY, 1, NULL}, {TRIMTAB_SET_DRAIN, 100000, NULL}};
    const trimtab_value own[] = {{"unread", 1}, {"depth", 700}, {NULL, 0}};
    trimtab_controller *controller;
    trimtab_meter *meter;
    trimtab_traffic nothing = TRIMTAB_TRAFFIC_INIT;
    trimtab_tick tick = {sizeof tick, 0, 1000000, 0, 1, 1, 0.25, own, 3};
    trimtab_decision decision = TRIMTAB_DECISION_INIT;
    CHECK(trimtab_init(storage, sizeof storage, policy, 6, &controller, NULL) == TRIMTAB_OK);
    CHECK(trimtab_meter_init(memory, sizeof memory, 1, &meter) == TRIMTAB_OK);
    trimtab_meter_collect(meter, 0, &nothing);
    for (int request = 0; request < 100; request++) {
        trimtab_meter_start(meter, 0, 0);
        trimtab_meter_finish(meter, 0, 0, request < 80 ? 1000 : 600000, request >= 95);
    }
    trimtab_status status = trimtab_step_meter(controller, meter, &tick, &decision, &why);
    *desired = decision.desired;
    return status;
}

static void by_name(void) {
    static const struct {
        const char *rate;
        uint32_t desired;
    } cases[] = {{"arrivals", 107}, {"rate", 107},   {"served", 102},     {"failed", 12},
                 {"slow", 27},      {"slow_1s", 12}, {"slow_0.5ms", 107}, {"latency_p90", 8}};
    uint32_t desired;
    for (size_t at = 0; at < sizeof cases / sizeof *cases; at++) {
        for (int swapped = 0; swapped < 2; swapped++)
            CHECK(stepped(cases[at].rate, "depth", swapped, &desired) == TRIMTAB_OK && desired == cases[at].desired);
    }
    static const char *const unknown[] = {"dept", "slow_300", "slow_0s", "slow_1.2.3s", "latency_p101", "latency_p"};
    for (size_t at = 0; at < sizeof unknown / sizeof *unknown; at++)
        CHECK(stepped("rate", unknown[at], 0, &desired) == TRIMTAB_BAD_OBSERVATION && strstr(why.text, unknown[at]));
}

int main(void) {
    size_t bytes;
    obeying();
    by_name();
    CHECK(trimtab_storage_size_stored("max: 5\n", 7, &bytes, &why) == TRIMTAB_CORRUPT);
    CHECK(strstr(why.text, "trimtab export") && !strstr(why.text, "damaged"));
    return 0;
}
