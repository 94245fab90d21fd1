/* A host that is frozen with each release's header. usage: host POLICY SNAPSHOT */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <trimtab.h>

static trimtab_message message;

static void must(trimtab_status status) {
    if (status != TRIMTAB_OK) {
        fprintf(stderr, "status %d: %s\n", (int)status, message.text);
        exit(1);
    }
}

static size_t read_file(const char *path, unsigned char *bytes, size_t capacity) {
    FILE *file = fopen(path, "rb");
    if (!file) {
        perror(path);
        exit(1);
    }
    size_t length = fread(bytes, 1, capacity, file);
    fclose(file);
    return length;
}

static void step(trimtab_controller *controller, double value) {
    trimtab_outline outline = TRIMTAB_OUTLINE_INIT;
    must(trimtab_policy_outline(controller, &outline));
    trimtab_reading readings[16];
    for (int metric = 0; metric < 16; metric++) {
        readings[metric] = (trimtab_reading){.kind = TRIMTAB_READING_VALUE, .value = value};
    }
    trimtab_observation seen = TRIMTAB_OBSERVATION_INIT;
    seen.replicas = seen.ready = 4;
    seen.readings = readings;
    seen.reading_count = outline.metrics;
    trimtab_decision decision = TRIMTAB_DECISION_INIT;
    must(trimtab_step(controller, &seen, &decision, &message));
    printf("%" PRIu32 " %s\n", decision.desired, trimtab_reason_name(decision.reason));
}

/* The size that this header's macro gave must stay enough. */
static void from_settings(void) {
    static const trimtab_setting policy[] = {
        {TRIMTAB_SET_MAX, 50, NULL},
        {TRIMTAB_SET_TOTAL, 0, NULL},
        {TRIMTAB_SET_METRIC, 0, "jobs"},
        {TRIMTAB_SET_PER_REPLICA, 30, NULL},
    };
    static uint64_t memory[TRIMTAB_STORAGE_BYTES(1, 48) / 8];
    trimtab_controller *controller;
    must(trimtab_init(memory, sizeof memory, policy, sizeof policy / sizeof *policy, &controller, &message));
    step(controller, 500);
}

static void from_files(const char *policy_path, const char *snapshot_path) {
    static unsigned char stored[1 << 18];
    size_t length = read_file(policy_path, stored, sizeof stored), bytes;
    must(trimtab_storage_size_stored(stored, length, &bytes, &message));
    void *memory = malloc(bytes);
    trimtab_controller *controller;
    must(trimtab_init_stored(memory, bytes, stored, length, &controller, &message));
    length = read_file(snapshot_path, stored, sizeof stored);
    must(trimtab_restore(controller, stored, length, 0, TRIMTAB_DOWNTIME_UNKNOWN, &message));
    step(controller, 100);
    free(memory);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        return 2;
    }
    from_settings();
    from_files(argv[1], argv[2]);
    return 0;
}
