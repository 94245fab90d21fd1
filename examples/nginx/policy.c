/* Loads a zone's policy, and finds a reading for each of its metrics. */
#include "zone.h"

#define SOURCES                                                                                                        \
    "arrivals, served, failed, rejected, slow_NNms, in_flight, concurrency, latency_mean, latency_pNN or reported"

static ngx_flag_t set_source(ngx_conf_t *cf, metric_t *metric, ngx_str_t name) {
    static _Alignas(TRIMTAB_METER_ALIGN) u_char memory[TRIMTAB_METER_BYTES(1)];
    trimtab_meter *blank = NULL;
    double value;
    if (text_is(name, "reported"))
        return 1;
    u_char *measure = ngx_pcalloc(cf->pool, name.len + 1);
    if (measure == NULL)
        return 0;
    ngx_memcpy(measure, name.data, name.len);
    metric->measure = (char *)measure;
    if (text_is(name, "concurrency") || text_is(name, "in_flight"))
        metric->at_zero = SHOWS_WAITING;
    else if (text_is(name, "served") || text_is(name, "rejected") || take_prefix(&name, "latency_"))
        metric->at_zero = SHOWS_NOTHING;
    trimtab_meter_init(memory, sizeof memory, 1, &blank);
    return trimtab_meter_read(blank, metric->measure, &value) == TRIMTAB_OK;
}

/* Whether `mapping` is NAME:SOURCE for this metric. A name may hold colons, and a source has none. */
static ngx_flag_t maps(ngx_str_t mapping, const metric_t *metric, ngx_str_t *source) {
    if (!take_prefix(&mapping, (char *)metric->name.data) || !take_prefix(&mapping, ":") ||
        ngx_strlchr(mapping.data, mapping.data + mapping.len, ':'))
        return 0;
    *source = mapping;
    return 1;
}

static ngx_int_t bind_metrics(ngx_conf_t *cf, zone_t *zone, const ngx_array_t *mappings) {
    ngx_str_t *mapping = mappings->elts;
    u_char *used = ngx_pcalloc(cf->temp_pool, mappings->nelts + 1);
    zone->metrics = ngx_pcalloc(cf->pool, (zone->outline.metrics + 1) * sizeof(metric_t));
    if (used == NULL || zone->metrics == NULL)
        return NGX_ERROR;

    for (uint32_t index = 0; index < zone->outline.metrics; index++) {
        metric_t *metric = &zone->metrics[index];
        size_t needed = 0;
        trimtab_metric_name(zone->controller, index, NULL, 0, &needed);
        metric->name = (ngx_str_t){needed - 1, ngx_pnalloc(cf->pool, needed)};
        if (trimtab_metric_name(zone->controller, index, (char *)metric->name.data, needed, NULL))
            return NGX_ERROR;
        ngx_str_t source = metric->name;
        for (ngx_uint_t given = 0; given < mappings->nelts; given++) {
            if (maps(mapping[given], metric, &source)) {
                used[given] = 1;
                break;
            }
        }
        if (!set_source(cf, metric, source)) {
            ngx_conf_log_error(NGX_LOG_EMERG, cf, 0,
                               "trimtab: nginx does not measure \"%V\": give metric=%V:SOURCE, with one of " SOURCES,
                               &source, &metric->name);
            return NGX_ERROR;
        }
    }
    for (ngx_uint_t given = 0; given < mappings->nelts; given++) {
        if (!used[given]) {
            ngx_conf_log_error(NGX_LOG_EMERG, cf, 0,
                               "trimtab: \"metric=%V\" is repeated, or not a metric of the policy", &mapping[given]);
            return NGX_ERROR;
        }
    }
    return NGX_OK;
}

static ngx_int_t refuse(ngx_conf_t *cf, ngx_err_t error, ngx_str_t *path, const char *problem, const char *advice) {
    ngx_conf_log_error(NGX_LOG_EMERG, cf, error, "trimtab policy \"%V\": %s%s", path, problem, advice);
    return NGX_ERROR;
}

/* Whether the policy rests at zero, with no metric that arrivals would move there. It takes a step to find out. */
static ngx_flag_t never_wakes(const zone_t *zone) {
    trimtab_reading readings[MOST_METRICS];
    trimtab_observation seen = TRIMTAB_OBSERVATION_INIT;
    trimtab_decision decision = TRIMTAB_DECISION_INIT;
    for (uint32_t index = 0; index < zone->outline.metrics; index++) {
        if (zone->metrics[index].at_zero != SHOWS_NOTHING)
            return 0;
        readings[index] = (trimtab_reading){.kind = TRIMTAB_READING_VALUE};
    }
    seen.readings = readings;
    seen.reading_count = zone->outline.metrics;
    return seen.reading_count && trimtab_step(zone->controller, &seen, &decision, NULL) == TRIMTAB_OK &&
           decision.state == TRIMTAB_STATE_SCALED_TO_ZERO;
}

ngx_int_t policy_load(ngx_conf_t *cf, zone_t *zone, ngx_str_t path, const ngx_array_t *mappings) {
    trimtab_message why;
    size_t bytes;
    u_char *stored = ngx_pnalloc(cf->temp_pool, MOST_STORED_BYTES);
    ssize_t length = stored ? file_read(path.data, stored, NULL) : NGX_ERROR;
    if (length < 0)
        return refuse(cf, ngx_errno, &path, "cannot be read", "");
    if (trimtab_storage_size_stored(stored, length, &bytes, &why))
        return refuse(cf, 0, &path, why.text, "");
    /* A log segment holds the policy and a snapshot, which together are about the size of the controller. */
    if (bytes > MOST_STORED_BYTES / 2)
        return refuse(cf, 0, &path, "needs more than 512 KiB of memory", "");
    void *memory = ngx_palloc(cf->pool, bytes);
    if (trimtab_init_stored(memory, bytes, stored, length, &zone->controller, &why))
        return refuse(cf, 0, &path, why.text, "");

    zone->outline = (trimtab_outline)TRIMTAB_OUTLINE_INIT;
    if (trimtab_policy_outline(zone->controller, &zone->outline) || zone->outline.metrics > MOST_METRICS)
        return refuse(cf, 0, &path, "has too many metrics", "");
    /* Each tick syncs a file. */
    if (zone->outline.interval_ms < 100)
        return refuse(cf, 0, &path, "interval: must be at least 100ms", "");
    if (bind_metrics(cf, zone, mappings) != NGX_OK)
        return NGX_ERROR;
    if (never_wakes(zone))
        return refuse(cf, 0, &path, "scales to zero, where none of its metrics could wake it",
                      "; have a rule read arrivals, or raise min");
    /* The controller is to know nothing of that step. */
    return trimtab_init_stored(memory, bytes, stored, length, &zone->controller, NULL) ? NGX_ERROR : NGX_OK;
}

/* A negative number is a missing one. */
static double measured(const zone_t *zone, const metric_t *metric) {
    double value = -1;
    trimtab_meter_read(zone->shared->meter, metric->measure, &value);
    return metric->at_zero == SHOWS_WAITING ? ngx_max(value, zone->shared->status.fleet.waiting) : value;
}

void policy_read_metrics(const zone_t *zone, int64_t now_ms, trimtab_reading *readings) {
    const shared_t *shared = zone->shared;
    /* Counts that leave out a worker would shrink the fleet. */
    ngx_flag_t partial = shared->unmetered_ms && now_ms - shared->unmetered_ms < 3 * (int64_t)zone->outline.interval_ms;
    for (uint32_t index = 0; index < zone->outline.metrics; index++) {
        const metric_t *metric = &zone->metrics[index];
        const reported_t *reported = &shared->reported[index];
        trimtab_reading reading = {.kind = TRIMTAB_READING_VALUE, .flags = TRIMTAB_HAS_TIME, .t_ms = now_ms};
        if (metric->measure) {
            reading.value = partial ? -1 : measured(zone, metric);
            reading.window_ms =
                ngx_strcmp(metric->measure, "in_flight") == 0 ? 0 : shared->status.traffic.seconds * 1000;
        } else if (reported->t_ms && reported->key == ngx_crc32_short(metric->name.data, metric->name.len)) {
            reading.value = reported->value;
            reading.t_ms = reported->t_ms;
        } else {
            reading = (trimtab_reading){.kind = TRIMTAB_READING_MISSING};
        }
        readings[index] = reading;
    }
}
