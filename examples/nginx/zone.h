/* A zone is one workload: its policy, its meter and its state. See docs/guide/nginx.md.
 *
 * Every worker meters its own requests without a lock. Worker 0 also ticks, on a controller in its own memory, and
 * leaves a snapshot in shared memory after each step. Its successor, after a reload or a crash, restores that. */
#ifndef TRIMTAB_NGINX_ZONE_H
#define TRIMTAB_NGINX_ZONE_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

#include <trimtab.h>

#define MOST_SLOTS NGX_MAX_PROCESSES
#define MOST_METRICS 255
#define MOST_STORED_BYTES (1024 * 1024)
#define NO_SLOT UINT32_MAX

typedef enum { FROM_TRAFFIC, FROM_IN_FLIGHT, FROM_PERCENTILE, FROM_THRESHOLD, FROM_REPORT } source_t;

/* What a source reads while requests arrive and no backend is ready. */
typedef enum { SHOWS_DEMAND, SHOWS_WAITING, SHOWS_NOTHING } at_zero_t;

typedef struct {
    ngx_str_t name;
    source_t source;
    at_zero_t at_zero;
    size_t offset; /* in trimtab_traffic */
    double share;
    double threshold_s;
} metric_t;

/* The latest reading of a reported metric. The key tells it from one that an earlier policy had in its place. */
typedef struct {
    uint32_t key;
    double value;
    int64_t t_ms;
} reported_t;

typedef struct {
    int64_t t_ms; /* 0 once it has been logged */
    uint32_t replicas;
} event_t;

typedef struct {
    int64_t reported_ms; /* 0 until the actuator's first report */
    int64_t grew_ms;
    uint32_t replicas, ready;
    ngx_flag_t changing;
    uint32_t waiting; /* see count_waiting */
    event_t commanded, activated;
} fleet_t;

/* All that the status pages show. */
typedef struct {
    fleet_t fleet;
    uint64_t decisions, arrived, served, failed, rejected, abandoned, file_errors;
    int64_t decided_ms;
    ngx_flag_t deciding; /* not before the first report, nor once the last has expired */
    trimtab_traffic traffic;
    trimtab_decision decision;
    char explanation[2048];
} status_t;

typedef struct {
    size_t length;
    u_char bytes[MOST_STORED_BYTES];
} snapshot_t;

/* Guarded by the slab pool's mutex, which nginx's master releases for a worker that dies. Requests use only the meter
 * and retry_ms, and take no lock. */
typedef struct {
    trimtab_meter *meter;
    volatile int64_t retry_ms;
    uint32_t slots;
    ngx_pid_t owners[MOST_SLOTS];
    int64_t unmetered_ms; /* when a worker last found no free slot */
    ngx_uint_t generation;
    int64_t ticked_ms;
    status_t status;
    reported_t reported[MOST_METRICS];
    /* The lowest bit of `saves` picks the whole snapshot, so dying while writing the other loses nothing. */
    ngx_atomic_t saves;
    snapshot_t snapshots[2];
} shared_t;

typedef struct {
    ngx_str_t name;
    ngx_cycle_t *cycle;
    ngx_uint_t generation; /* goes up at each reload */
    ngx_shmtx_t *mutex;
    shared_t *shared;

    trimtab_controller *controller;
    trimtab_outline outline;
    metric_t *metrics;
    int64_t report_timeout_ms;
    ngx_str_t state_path;
    ngx_open_file_t *log_file;

    /* The rest is each worker's own. */
    uint32_t slot;
    ngx_event_t timer;
    ngx_flag_t restored;
    ngx_atomic_uint_t saves; /* the snapshot that the controller matches */
    u_char *scratch;         /* MOST_STORED_BYTES */
    size_t log_length;       /* of the records in scratch */
    ngx_flag_t log_continues, log_is_taken;
    ngx_file_info_t log_left; /* the file as this worker's last write left it */
} zone_t;

typedef struct {
    ngx_shm_zone_t *metered, *served;
    ngx_flag_t shed, prometheus;
    ngx_flag_t cached; /* a request may be answered from a cache */
} location_t;

typedef struct {
    ngx_array_t zones;     /* of zone_t * */
    ngx_flag_t cached;     /* some metered location is */
    ngx_array_t balancers; /* see upstream.c */
} module_t;

/* One request in one zone. */
typedef struct {
    ngx_http_request_t *request;
    const zone_t *zone;
    enum { UNCOUNTED, ADMITTED, SHED } state;
    uint64_t started_us;
    ngx_uint_t earlier_tries; /* the upstream states that the request came with */
} visit_t;

extern ngx_module_t ngx_http_trimtab_module;

/* nginx's own cached time is too coarse for durations. */
static ngx_inline uint64_t steady_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static ngx_inline int64_t steady_ms(void) {
    return steady_us() / 1000;
}

static ngx_inline int64_t calendar_ms(void) {
    struct timeval now;
    ngx_gettimeofday(&now);
    return (int64_t)now.tv_sec * 1000 + now.tv_usec / 1000;
}

static ngx_inline ngx_flag_t text_is(ngx_str_t text, const char *wanted) {
    return text.len == ngx_strlen(wanted) && ngx_strncmp(text.data, wanted, text.len) == 0;
}

/* Removes `prefix` from `text`, if it is there. */
static ngx_inline ngx_flag_t take_prefix(ngx_str_t *text, const char *prefix) {
    size_t length = ngx_strlen(prefix);
    if (text->len < length || ngx_strncmp(text->data, prefix, length) != 0)
        return 0;
    text->data += length;
    text->len -= length;
    return 1;
}

/* nginx loads every module into one namespace. */
#pragma GCC visibility push(hidden)

/* policy.c */
ngx_int_t policy_load(ngx_conf_t *cf, zone_t *zone, ngx_str_t path, const ngx_array_t *mappings);
void policy_read_metrics(const zone_t *zone, int64_t now_ms, trimtab_reading *readings);

/* request.c */
ngx_int_t request_before_checks(ngx_http_request_t *r);
ngx_int_t request_after_checks(ngx_http_request_t *r);
ngx_int_t request_missed_cache(ngx_http_request_t *r);

/* upstream.c */
ngx_flag_t upstream_caches(ngx_conf_t *cf);
ngx_int_t upstream_watch_misses(ngx_conf_t *cf, module_t *module);
const ngx_http_upstream_state_t *upstream_last_try(const visit_t *visit);
uint32_t upstream_outcome(const visit_t *visit);

/* tick.c */
ngx_int_t tick_start(zone_t *zone, ngx_cycle_t *cycle);

/* files.c */
ssize_t file_read(const u_char *path, u_char *buffer, int64_t *modified_ms);
void state_load(zone_t *zone, int64_t now_ms);
ngx_int_t state_save(zone_t *zone);
void log_before_step(zone_t *zone);
ngx_int_t log_after_step(zone_t *zone, const trimtab_observation *seen);

/* report.c and status.c */
ngx_int_t report_handler(ngx_http_request_t *r);
ngx_int_t status_handler(ngx_http_request_t *r);

#pragma GCC visibility pop

#endif
