/* Passes requests through the meter, for callgrind to count. usage: meter REQUESTS ADMIT CONCURRENCY_LIMIT */
#include <stdio.h>
#include <stdlib.h>

#include <trimtab.h>

enum { SLOTS = 8 };

static _Alignas(TRIMTAB_METER_ALIGN) unsigned char memory[TRIMTAB_METER_BYTES(SLOTS)];

/* The count covers this whole function, so the loop and the calls are charged to the meter. */
__attribute__((noinline)) void requests(trimtab_meter *meter, uint64_t count) {
    for (uint64_t now_us = 0; now_us < count * 1000; now_us += 1000) {
        if (trimtab_meter_try_start(meter, 3, now_us) == TRIMTAB_OK) {
            trimtab_meter_finish(meter, 3, now_us, now_us + 750, TRIMTAB_OUTCOME_SERVED);
        }
    }
}

int main(int argc, char **argv) {
    trimtab_meter *meter;
    trimtab_traffic traffic = TRIMTAB_TRAFFIC_INIT;
    if (argc != 4 || trimtab_meter_init(memory, sizeof memory, SLOTS, &meter) ||
        trimtab_meter_publish(meter, atof(argv[2]), atoi(argv[3]))) {
        fputs("usage: meter REQUESTS ADMIT CONCURRENCY_LIMIT\n", stderr);
        return 2;
    }
    uint64_t count = strtoull(argv[1], NULL, 10);
    trimtab_meter_collect(meter, 0, &traffic);
    requests(meter, count);
    return trimtab_meter_collect(meter, count * 1000, &traffic) || traffic.arrived != count;
}
