/* Surrounds a fragment of the manual with all that it takes for granted. */
#include <stdint.h>

#include <trimtab.h>

#include "policy.h"

enum { WORKERS = 2 };

static uint64_t now_us(void) {
    static uint64_t clock_us;
    return clock_us += 1000;
}

static int serve(void) {
    return 1;
}

static int reply_503(void) {
    return 1;
}

static int reply_403(void) {
    return 1;
}

static uint64_t random_number(void) {
    return 4;
}

static int forward(const uint8_t *ip, uint16_t port) {
    return ip[0] == 127 && port == 61042;
}

static const char body[] = "trimtab-orders 1\nsender 1\nworkers 1\nworker 0 127.0.0.1 61042\nend\n";
static const size_t body_length = sizeof body - 1;

int main(void) {
    static uint64_t storage[TRIMTAB_STORAGE_BYTES(1, 48) / 8];
    const uint32_t slot = 1;
    trimtab_controller *controller;
    trimtab_reading reading = {.kind = TRIMTAB_READING_VALUE};
    trimtab_observation observation = TRIMTAB_OBSERVATION_INIT;
    trimtab_decision decision = TRIMTAB_DECISION_INIT;
    if (trimtab_init_stored(storage, sizeof storage, trimtab_policy, sizeof trimtab_policy, &controller, NULL))
        return 1;
#include "fragment.inc"
    return 0;
}
