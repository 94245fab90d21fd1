/* A zone is one workload. See docs/guide/nginx.md.
 *
 * Every worker meters its own requests without a lock. A zone with no policy obeys a daemon, which syncs with it.
 *
 * With a policy, worker 0 ticks, on a controller in its own memory, and leaves a snapshot in shared memory after each
 * step. Its successor, after a reload or a crash, restores that. */
#ifndef TRIMTAB_NGINX_ZONE_H
#define TRIMTAB_NGINX_ZONE_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

#include <pthread.h>
#include <trimtab.h>

#define MOST_SLOTS NGX_MAX_PROCESSES
#define MOST_METRICS 255
#define MOST_STORED_BYTES (1024 * 1024)
#define NO_SLOT UINT32_MAX

/* What a source reads while requests arrive and no backend is ready. */
typedef enum { SHOWS_DEMAND, SHOWS_WAITING, SHOWS_NOTHING } at_zero_t;

typedef struct {
    ngx_str_t name;
    const char *measure; /* the meter's name for it, or NULL if it is reported */
    at_zero_t at_zero;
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
 * or the proxy, and retry_ms, and take no lock. */
typedef struct {
    trimtab_meter *meter;
    trimtab_proxy *proxy; /* in its place, if the zone obeys */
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

/* A save of the state file, on a thread of its own. */
typedef struct {
    pthread_t thread;
    ngx_flag_t is_started;
    ngx_atomic_t has_ended;
    ngx_err_t error;
    uint32_t slot;
    size_t length;
    u_char *bytes; /* MOST_STORED_BYTES */
} saving_t;

typedef struct {
    ngx_str_t name;
    ngx_shm_zone_t *shm;
    ngx_cycle_t *cycle;
    ngx_uint_t generation; /* goes up at each reload */
    ngx_shmtx_t *mutex;
    shared_t *shared;

    ngx_flag_t obeys;
    ngx_str_t token;
    ngx_http_upstream_srv_conf_t *upstream;
    ngx_flag_t is_routing, has_servers;
    ngx_http_upstream_init_pt init_own; /* these two are the balancer of those servers */
    ngx_http_upstream_init_peer_pt init_own_peer;

    trimtab_controller *controller;
    trimtab_outline outline;
    metric_t *metrics;
    int64_t report_timeout_ms;
    ngx_str_t state_path;
    ngx_open_file_t *log_file;

    /* The rest is each worker's own. */
    uint32_t slot;
    ngx_event_t timer;
    ngx_queue_t held; /* of visit_t */
    ngx_uint_t held_count, released_count;
    ngx_msec_t none_ready_msec;
    ngx_event_t hold_timer;
    struct address_s *addresses; /* see route.c */
    saving_t saving;
    ngx_flag_t restored;
    ngx_atomic_uint_t saves; /* the snapshot that the controller matches */
    u_char *scratch;         /* MOST_STORED_BYTES */
    size_t log_length;       /* of the records in scratch */
    ngx_flag_t log_continues, log_is_taken;
    ngx_file_info_t log_left; /* the file as this worker's last write left it */
} zone_t;

typedef struct {
    ngx_shm_zone_t *declared; /* by `trimtab`, here or further out: NULL if off, and unset if by none */
    ngx_shm_zone_t *metered, *served;
    uint32_t flags; /* of its requests, in a zone that obeys */
    ngx_flag_t shed, prometheus, syncs, trusts_any;
    ngx_flag_t cached; /* a request may be answered from a cache */
} location_t;

typedef struct {
    ngx_array_t zones; /* of zone_t * */
    ngx_flag_t cached; /* some metered location is */
    ngx_flag_t has_error_pages;
    ngx_array_t balancers; /* see upstream.c */
} module_t;

/* One request in one zone. */
typedef struct visit_s {
    ngx_pool_cleanup_t cleanup;
    struct visit_s *next_spare;
    ngx_http_request_t *request;
    zone_t *zone;
    ngx_http_handler_pt content;
    enum { UNUSED, UNCOUNTED, SHED, ADMITTED, HELD, RELEASED } state;
    uint64_t started_us;
    ngx_uint_t earlier_tries; /* the upstream states that the request came with */

    /* The rest is for a zone that obeys. */
    trimtab_request obeying;
    ngx_msec_t started_msec;
    ngx_queue_t place;
    ngx_flag_t has_tried;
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

/* A zone that obeys takes its latencies from nginx's upstream timers, so the clock that nginx caches is enough, where
 * that does not wrap. */
static ngx_inline uint64_t request_time_us(const zone_t *zone) {
    return zone->obeys && sizeof(ngx_msec_t) == 8 ? (uint64_t)ngx_current_msec * 1000 : steady_us();
}

static ngx_inline trimtab_status visit_admit(visit_t *visit, uint32_t flags) {
    const zone_t *zone = visit->zone;
    uint64_t now_us = visit->started_us;
    trimtab_status status =
        zone->obeys ? trimtab_proxy_start(zone->shared->proxy, zone->slot, flags, now_us, &visit->obeying)
        : flags & TRIMTAB_NEVER_SHED ? trimtab_meter_start(zone->shared->meter, zone->slot, now_us)
                                     : trimtab_meter_try_start(zone->shared->meter, zone->slot, now_us);
    visit->state = status == TRIMTAB_SHED ? SHED : ADMITTED;
    return status;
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
ngx_int_t request_shed(const visit_t *visit);
visit_t *request_detour(ngx_http_request_t *r, zone_t *zone, ngx_flag_t is_counted);

/* visit.c */
visit_t *visit_new(ngx_http_request_t *r, zone_t *zone);
visit_t *visit_find(const ngx_http_request_t *r, const zone_t *zone);

/* hold.c */
ngx_int_t hold_begin(visit_t *visit);
void hold_forget(visit_t *visit);

/* route.c */
ngx_int_t route_declare(ngx_conf_t *cf, zone_t *zone);
void route_finish(zone_t *zone);
uint32_t route_flags(const zone_t *zone);
zone_t *route_zone(ngx_conf_t *cf, const ngx_http_upstream_srv_conf_t *upstream);

/* upstream.c */
zone_t *upstream_survey(ngx_conf_t *cf, ngx_flag_t *caches);
ngx_int_t upstream_watch_misses(ngx_conf_t *cf, module_t *module);

/* tick.c */
ngx_int_t tick_start(zone_t *zone, ngx_cycle_t *cycle);
void tick_tend_slots(zone_t *zone);

/* files.c */
ssize_t file_read(const u_char *path, u_char *buffer, int64_t *modified_ms);
void state_load(zone_t *zone, int64_t now_ms);
ngx_int_t state_save(zone_t *zone);
ngx_int_t state_await(zone_t *zone);
void log_before_step(zone_t *zone);
ngx_int_t log_after_step(zone_t *zone, const trimtab_observation *seen);

/* report.c, status.c and sync.c */
ngx_flag_t peer_is_local(ngx_http_request_t *r);
ngx_int_t report_handler(ngx_http_request_t *r);
ngx_int_t status_handler(ngx_http_request_t *r);
ngx_int_t sync_handler(ngx_http_request_t *r);

#pragma GCC visibility pop

#endif
