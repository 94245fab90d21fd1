/* trimtab_report: POST ?replicas=N&ready=N&METRIC=X tells the zone what nginx cannot see. */
#include "zone.h"

typedef struct {
    ngx_int_t replicas, ready; /* NGX_ERROR if not given */
    u_char given[MOST_METRICS];
    double values[MOST_METRICS];
} report_t;

/* Decodes part of the query into text that ends in NUL. */
static ngx_str_t unescaped(ngx_pool_t *pool, u_char *from, u_char *to) {
    u_char *start = ngx_pnalloc(pool, to - from + 1), *end = start;
    if (start == NULL)
        return (ngx_str_t)ngx_string("");
    ngx_unescape_uri(&end, &from, to - from, 0);
    *end = '\0';
    return (ngx_str_t){end - start, start};
}

/* Returns what is wrong with the argument, if anything. */
static const char *take(const zone_t *zone, report_t *report, ngx_str_t name, ngx_str_t value) {
    if (text_is(name, "replicas") || text_is(name, "ready")) {
        ngx_int_t count = ngx_atoi(value.data, value.len);
        *(text_is(name, "ready") ? &report->ready : &report->replicas) = count;
        return count >= 0 && count <= INT32_MAX ? NULL : "must be a whole number from 0 to 2147483647";
    }
    const char *problem = "is not replicas, ready or a metric that the zone declares as reported";
    for (uint32_t index = 0; index < zone->outline.metrics; index++) {
        if (zone->metrics[index].measure == NULL && text_is(name, (char *)zone->metrics[index].name.data)) {
            char *end;
            report->given[index] = 1;
            report->values[index] = strtod((char *)value.data, &end);
            problem = value.len && (u_char *)end == value.data + value.len ? NULL : "must be a number";
        }
    }
    return problem;
}

static void note_fleet(fleet_t *fleet, uint32_t replicas, uint32_t ready, int64_t now_ms) {
    if (replicas > fleet->replicas)
        fleet->grew_ms = now_ms;
    if (fleet->reported_ms && replicas != fleet->replicas) {
        fleet->commanded = (event_t){now_ms, replicas};
        fleet->changing = 1;
    }
    if (fleet->changing && ready >= replicas) {
        fleet->activated = (event_t){now_ms, replicas};
        fleet->changing = 0;
    }
    fleet->replicas = replicas;
    fleet->ready = ready;
    fleet->reported_ms = now_ms;
}

static void apply(const zone_t *zone, const report_t *report) {
    ngx_shmtx_lock(zone->mutex);
    int64_t now_ms = steady_ms();
    if (report->replicas != NGX_ERROR)
        note_fleet(&zone->shared->status.fleet, report->replicas, report->ready, now_ms);
    for (uint32_t index = 0; index < zone->outline.metrics; index++) {
        ngx_str_t name = zone->metrics[index].name;
        if (report->given[index])
            zone->shared->reported[index] =
                (reported_t){ngx_crc32_short(name.data, name.len), report->values[index], now_ms};
    }
    ngx_shmtx_unlock(zone->mutex);
}

static ngx_int_t refuse(ngx_http_request_t *r, ngx_uint_t status, ngx_str_t name, const char *problem) {
    static ngx_str_t type = ngx_string("text/plain");
    u_char *text = ngx_pnalloc(r->pool, name.len + ngx_strlen(problem) + sizeof ": \n");
    if (text == NULL)
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    ngx_http_complex_value_t body = {.value = {ngx_sprintf(text, "%V: %s\n", &name, problem) - text, text}};
    return ngx_http_send_response(r, status, &type, &body);
}

ngx_int_t report_handler(ngx_http_request_t *r) {
    const location_t *location = ngx_http_get_module_loc_conf(r, ngx_http_trimtab_module);
    const zone_t *zone = location->served->data;
    report_t report = {.replicas = NGX_ERROR, .ready = NGX_ERROR};
    if (r->method != NGX_HTTP_POST)
        return NGX_HTTP_NOT_ALLOWED;
    if (!location->trusts_any && !peer_is_local(r))
        return refuse(r, NGX_HTTP_FORBIDDEN, (ngx_str_t)ngx_string("a report"),
                      "must come from loopback and from no proxy or browser, unless trimtab_report has from=any");
    if (r->args.len == 0)
        return refuse(r, NGX_HTTP_BAD_REQUEST, (ngx_str_t)ngx_string("the query"),
                      "must hold the report, as in ?replicas=3&ready=2");

    for (u_char *at = r->args.data, *end = at + r->args.len, *next; at < end; at = next + 1) {
        next = ngx_strlchr(at, end, '&');
        next = next ? next : end;
        u_char *equals = ngx_strlchr(at, next, '=');
        ngx_str_t name = unescaped(r->pool, at, equals ? equals : next);
        const char *problem = take(zone, &report, name, unescaped(r->pool, equals ? equals + 1 : next, next));
        if (problem)
            return refuse(r, NGX_HTTP_BAD_REQUEST, name, problem);
    }
    if ((report.replicas == NGX_ERROR) != (report.ready == NGX_ERROR))
        return refuse(r, NGX_HTTP_BAD_REQUEST, (ngx_str_t)ngx_string("replicas and ready"), "must be given together");
    apply(zone, &report);
    return NGX_HTTP_NO_CONTENT;
}
