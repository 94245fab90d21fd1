/* A whole host: it meters and sheds requests, scales a fleet, keeps its state in a snapshot and logs its decisions.
 * The requests and the fleet are pretend. See docs/guide/c.md.
 *
 * usage: service POLICY FOLDER REQUESTS_A_SECOND DECISIONS */
#define _DEFAULT_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <trimtab.h>

#define STATE "service.snapshot"
#define LOG "service.log"

/* The metrics that a policy may read. */
enum { ARRIVALS, SERVED, FAILED, CONCURRENCY, OFFERED };
static const char *const offered[OFFERED] = {"arrivals", "served", "failed", "concurrency"};

static trimtab_controller *controller;
static trimtab_outline outline = TRIMTAB_OUTLINE_INIT;
static size_t places[OFFERED]; /* where each goes among the readings, or OFFERED if it is not read */
static _Alignas(TRIMTAB_METER_ALIGN) unsigned char meter_memory[TRIMTAB_METER_BYTES(1)];
static trimtab_meter *meter;
static int log_file;
static bool log_continues;
static unsigned char bytes[256 * 1024]; /* a policy, a snapshot or a step's log records */

static void stop(const char *what, const char *why) {
    fprintf(stderr, "service: %s: %s\n", what, why);
    exit(1);
}

static uint64_t microseconds(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static uint64_t now_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return microseconds(now);
}

/* What a real host replaces: replicas that take the policy's `startup` to start, and answer 25 requests a second. */

static struct {
    uint32_t requested, ready;
    uint64_t ready_at_us, busy_until_us;
} fleet = {.requested = 1, .ready = 1};

static void fleet_request(uint32_t replicas) {
    if (replicas > fleet.requested)
        fleet.ready_at_us = now_us(CLOCK_MONOTONIC) + outline.startup_ms * UINT64_C(1000);
    fleet.requested = replicas;
}

static uint32_t fleet_ready(void) {
    if (fleet.ready > fleet.requested || now_us(CLOCK_MONOTONIC) >= fleet.ready_at_us)
        fleet.ready = fleet.requested;
    return fleet.ready;
}

/* A request that would wait for over a second times out. */
static bool fleet_answers(uint64_t at_us) {
    if (fleet_ready() == 0 || fleet.busy_until_us > at_us + 1000000)
        return false;
    fleet.busy_until_us = (fleet.busy_until_us > at_us ? fleet.busy_until_us : at_us) + 1000000 / 25 / fleet.ready;
    return true;
}

/* The policy and the files. Once the host runs, a file that fails is reported and decisions go on. */

/* Gives the length, or -1 with errno set. */
static ssize_t read_file(const char *path, struct stat *about) {
    int file = open(path, O_RDONLY);
    if (file < 0)
        return -1;
    ssize_t length = fstat(file, about) ? -1 : read(file, bytes, sizeof bytes);
    close(file);
    return length;
}

static bool write_bytes(int file, size_t length) {
    /* A write that stops short sets no errno. */
    errno = ENOSPC;
    return write(file, bytes, length) == (ssize_t)length;
}

static void load_policy(const char *path) {
    struct stat about;
    trimtab_message why;
    size_t size;
    ssize_t length = read_file(path, &about);
    if (length < 0)
        stop(path, strerror(errno));
    if (trimtab_storage_size_stored(bytes, length, &size, &why) ||
        trimtab_init_stored(malloc(size), size, bytes, length, &controller, &why))
        stop(path, why.text);
    trimtab_policy_outline(controller, &outline);

    /* By name, since editing a policy can change the order of its metrics. */
    uint32_t found = 0;
    for (int metric = 0; metric < OFFERED; metric++) {
        if (trimtab_metric_index(controller, offered[metric], &places[metric]) == TRIMTAB_OK)
            found++;
        else
            places[metric] = OFFERED;
    }
    if (found != outline.metrics)
        stop(path, "may read only arrivals, served, failed and concurrency, each as one metric");
}

/* The file was written at the last step, so its age is the downtime. */
static void restore_state(void) {
    struct stat about;
    trimtab_message why;
    ssize_t length = read_file(STATE, &about);
    if (length < 0 && errno == ENOENT)
        return;
    if (length < 0)
        stop(STATE, strerror(errno));
    int64_t age_ms = (int64_t)(now_us(CLOCK_REALTIME) - microseconds(about.st_mtim)) / 1000;
    int64_t downtime_ms = age_ms < 0 ? TRIMTAB_DOWNTIME_UNKNOWN : age_ms;
    if (trimtab_restore(controller, bytes, length, now_us(CLOCK_MONOTONIC) / 1000, downtime_ms, &why) == TRIMTAB_OK)
        return;
    /* It may hold what a later release learned, so it is not overwritten. */
    fprintf(stderr, "service: starting afresh, and keeping " STATE ".refused: %s\n", why.text);
    rename(STATE, STATE ".refused");
}

/* Renaming replaces the old snapshot only once the new one is whole. */
static void save_state(void) {
    size_t length;
    errno = EFBIG;
    bool fits = trimtab_snapshot(controller, bytes, sizeof bytes, &length) == TRIMTAB_OK;
    int file = fits ? open(STATE ".new", O_WRONLY | O_CREAT | O_TRUNC, 0666) : -1;
    if (file < 0 || !write_bytes(file, length) || fsync(file) || rename(STATE ".new", STATE))
        perror("service: " STATE);
    if (file >= 0)
        close(file);
}

static void open_log(void) {
    if ((log_file = open(LOG, O_WRONLY | O_CREAT | O_APPEND, 0666)) < 0)
        stop(LOG, strerror(errno));
    if (flock(log_file, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        stop(LOG, "another process is writing to it");
}

/* The loop. */

static void serve_request(void) {
    uint64_t started_us = now_us(CLOCK_MONOTONIC);
    if (trimtab_meter_try_start(meter, 0, started_us) == TRIMTAB_SHED)
        return; /* A server would answer 503. */
    uint32_t outcome = fleet_answers(started_us) ? TRIMTAB_OUTCOME_SERVED : TRIMTAB_OUTCOME_FAILED;
    trimtab_meter_finish(meter, 0, started_us, now_us(CLOCK_MONOTONIC), outcome);
}

static void decide(const trimtab_traffic *traffic) {
    const double values[OFFERED] = {traffic->arrival_rate, traffic->served_rate, traffic->failed_rate,
                                    traffic->concurrency};
    trimtab_reading readings[OFFERED];
    for (int metric = 0; metric < OFFERED; metric++) {
        if (places[metric] < OFFERED)
            readings[places[metric]] = (trimtab_reading){.kind = TRIMTAB_READING_VALUE, .value = values[metric]};
    }
    trimtab_observation seen = TRIMTAB_OBSERVATION_INIT;
    seen.t_ms = now_us(CLOCK_MONOTONIC) / 1000;
    seen.replicas = fleet.requested;
    seen.ready = fleet_ready();
    seen.readings = readings;
    seen.reading_count = outline.metrics;
    seen.flags = TRIMTAB_HAS_UNIX_MS | TRIMTAB_HAS_ADMITTED;
    seen.unix_ms = now_us(CLOCK_REALTIME) / 1000;
    seen.admitted = traffic->arrived ? 1 - (double)traffic->rejected / traffic->arrived : 1;

    /* A segment holds the state before its first step. One is due at the start, and after a write has failed. */
    size_t segment = 0, record = 0;
    bool fits = log_continues || trimtab_log_segment(controller, bytes, sizeof bytes, &segment) == TRIMTAB_OK;
    trimtab_decision decision = TRIMTAB_DECISION_INIT;
    trimtab_message why;
    if (trimtab_step(controller, &seen, &decision, &why))
        stop("step", why.text);
    errno = EFBIG;
    fits = fits && trimtab_log_step(controller, &seen, bytes + segment, sizeof bytes - segment, &record) == TRIMTAB_OK;
    if (!(log_continues = fits && write_bytes(log_file, segment + record)))
        perror("service: " LOG);
    save_state();

    fleet_request(decision.desired);
    trimtab_meter_publish(meter, decision.admit, decision.concurrency_limit);
    printf("%" PRIu32 " served, %" PRIu32 " failed, %" PRIu32 " shed, %" PRIu32 " ready: request %" PRIu32 " (%s)\n",
           traffic->served, traffic->failed, traffic->rejected, seen.ready, decision.desired,
           trimtab_reason_name(decision.reason));
    fflush(stdout);
}

static long whole_number(const char *text) {
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < 0 || number > 1000000)
        stop(text, "is not a whole number from 0 to 1000000");
    return number;
}

int main(int argc, char **argv) {
    if (argc != 5)
        stop("usage", "service POLICY FOLDER REQUESTS_A_SECOND DECISIONS");
    uint64_t rate = whole_number(argv[3]), decisions = whole_number(argv[4]);
    load_policy(argv[1]);
    if (chdir(argv[2]))
        stop(argv[2], strerror(errno));
    /* The log's lock also keeps a second host from the snapshot. */
    open_log();
    restore_state();

    /* The first collection only starts the meter's clock. */
    trimtab_traffic traffic = TRIMTAB_TRAFFIC_INIT;
    uint64_t started_us = now_us(CLOCK_MONOTONIC), ticked_us = started_us, requests = 0;
    trimtab_meter_init(meter_memory, sizeof meter_memory, 1, &meter);
    trimtab_meter_collect(meter, started_us, &traffic);
    while (decisions > 0) {
        usleep(1000);
        uint64_t at_us = now_us(CLOCK_MONOTONIC);
        for (; requests < (at_us - started_us) / 1000 * rate / 1000; requests++)
            serve_request();
        if (at_us - ticked_us < outline.interval_ms * UINT64_C(1000))
            continue;
        ticked_us = now_us(CLOCK_MONOTONIC);
        if (trimtab_meter_collect(meter, ticked_us, &traffic) == TRIMTAB_OK) {
            decide(&traffic);
            decisions--;
        }
    }
    return 0;
}
