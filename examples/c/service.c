/* A whole host: it meters and sheds requests, scales a fleet, keeps its state and logs its decisions. */
#include <trimtab_host.h>

#include "pretend.h"

static trimtab_host host;

static void on_request(void) {
    uint64_t started_us = trimtab_now_us();
    if (trimtab_meter_try_start(host.meter, 0, started_us) == TRIMTAB_SHED)
        return; /* A server would answer 503. */
    uint32_t outcome = fleet_answers() ? TRIMTAB_OUTCOME_SERVED : TRIMTAB_OUTCOME_FAILED;
    trimtab_meter_finish(host.meter, 0, started_us, trimtab_now_us(), outcome);
}

int main(int argc, char **argv) {
    pretend_begin(argc, argv);
    if (!trimtab_host_open(&host, argv[1], argv[2], 1))
        return fprintf(stderr, "%s\n", host.trouble.text), 1;
    host.tick.threshold = 0.25; /* in seconds, for a policy that reads `slow` */

    bool decided = true;
    while (decided && pretend_requests(host.outline.interval_ms, on_request)) {
        if ((decided = trimtab_host_decide(&host, fleet_requested(), fleet_ready())))
            fleet_request(&host.decision, host.outline.startup_ms);
        if (host.trouble.text[0])
            fprintf(stderr, "%s\n", host.trouble.text);
    }
    trimtab_host_close(&host);
    return !decided;
}
