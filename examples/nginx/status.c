/* trimtab_status: the latest decision, as JSON or for Prometheus. */
#include "zone.h"

/* Escaping can make each byte of the explanation six. */
#define PAGE_BYTES (8192 + 6 * sizeof((status_t *)0)->explanation)

typedef struct {
    u_char *at, *end;
    const zone_t *zone;
    ngx_flag_t prometheus;
} page_t;

static void put(page_t *page, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    page->at = ngx_vslprintf(page->at, page->end, format, arguments);
    va_end(arguments);
}

static void put_heading(page_t *page, const char *name, const char *help) {
    const char *type = ngx_strstr(name, "_total") ? "counter" : "gauge";
    put(page, "# HELP trimtab_%s %s\n# TYPE trimtab_%s %s\n", name, help, name, type);
}

/* A negative value is one that there is not: null in JSON, and no sample for Prometheus. */
static void put_number(page_t *page, const char *key, const char *name, const char *help, double value) {
    const char *format = value == (double)(int64_t)value ? "%.0f" : "%.6f";
    if (!page->prometheus) {
        put(page, ", \"%s\": ", key);
        put(page, value < 0 ? "null" : format, value);
    } else if (value >= 0) {
        put_heading(page, name, help);
        put(page, "trimtab_%s{zone=\"%V\"} ", name, &page->zone->name);
        put(page, format, value);
        put(page, "\n");
    }
}

static void put_numbers(page_t *page, const status_t *status) {
    const trimtab_decision *decision = &status->decision;
    const trimtab_traffic *traffic = &status->traffic;
    const fleet_t *fleet = &status->fleet;
    const trimtab_outline *policy = &page->zone->outline;
    int64_t now_ms = steady_ms();
    ngx_flag_t decided = status->deciding, reported = fleet->reported_ms > 0, ticked = traffic->seconds > 0;
    const struct {
        const char *key, *name, *help;
        ngx_flag_t known;
        double value;
    } rows[] = {
        {"desired", "desired_replicas", "The count to request.", decided, decision->desired},
        {"proposed", "proposed_replicas", "The largest proposal.", decided, decision->proposed},
        {"replicas", "requested_replicas", "The count that the actuator has requested.", reported, fleet->replicas},
        {"ready", "ready_replicas", "The count that is serving.", reported, fleet->ready},
        {"min", "min_replicas", "The policy's minimum.", 1, policy->min},
        {"max", "max_replicas", "The policy's maximum.", 1, policy->max},
        {"warm_pool", "warm_pool_replicas", "The prepared replicas to keep.", decided, decision->warm_pool},
        {"admit", "admit_ratio", "The share of requests to admit.", 1, decided ? decision->admit : 1},
        {"concurrency_limit", "concurrency_limit", "The most requests in flight.", decided,
         decision->concurrency_limit},
        {"startup_s", "startup_seconds", "The measured start-up time.", decision->startup_ms > 0,
         decision->startup_ms / 1e3},
        {"decision_age_s", "decision_age_seconds", "The time since the decision.", status->decisions > 0,
         (now_ms - status->decided_ms) / 1e3},
        {"report_age_s", "report_age_seconds", "The time since the actuator reported.", reported,
         (now_ms - fleet->reported_ms) / 1e3},
        {"arrivals", "arrivals_per_second", "The arrival rate, shed requests included.", ticked, traffic->arrival_rate},
        {"in_flight", "in_flight_requests", "The requests in flight at the tick.", ticked, traffic->in_flight},
        {"concurrency", "concurrency", "The requests in flight, averaged over time.", ticked, traffic->concurrency},
        {"latency_mean", "mean_latency_seconds", "The mean duration of a request.", ticked, traffic->mean_duration},
        {"decisions_total", "decisions_total", "Decisions made.", 1, status->decisions},
        {"arrived_total", "arrived_total", "Requests that were admitted or shed.", 1, status->arrived},
        {"served_total", "served_total", "Admitted requests that were answered.", 1, status->served},
        {"failed_total", "failed_total", "Admitted requests that timed out or failed.", 1, status->failed},
        {"rejected_total", "rejected_total", "Requests that were shed.", 1, status->rejected},
        {"abandoned_total", "abandoned_total", "Requests in flight when their worker died.", 1, status->abandoned},
        {"file_errors_total", "file_errors_total", "Failed writes of the state or the log.", 1, status->file_errors},
    };
    for (size_t row = 0; row < sizeof rows / sizeof *rows; row++)
        put_number(page, rows[row].key, rows[row].name, rows[row].help, rows[row].known ? rows[row].value : -1);
}

static void put_json(page_t *page, status_t *status) {
    const trimtab_decision *decision = &status->decision;
    put(page, "{\"zone\": \"%V\"", &page->zone->name);
    put_numbers(page, status);
    put(page, ", \"alerts\": [");
    for (uint32_t alert = 0, listed = 0; alert < 32; alert++) {
        if (status->deciding && decision->alerts >> alert & 1)
            put(page, "%s\"%s\"", listed++ ? ", " : "", trimtab_alert_name(alert));
    }
    if (!status->deciding) {
        put(page, "], \"reason\": null, \"state\": null, \"explanation\": null}\n");
        return;
    }
    put(page, "], \"reason\": \"%s\", \"state\": \"%s\", \"explanation\": \"", trimtab_reason_name(decision->reason),
        trimtab_state_name(decision->state));
    u_char *text = (u_char *)status->explanation;
    page->at = (u_char *)ngx_escape_json(page->at, text, ngx_strnlen(text, sizeof status->explanation));
    put(page, "\"}\n");
}

static void put_prometheus(page_t *page, const status_t *status) {
    const trimtab_decision *decision = &status->decision;
    const ngx_str_t *zone = &page->zone->name;
    put_numbers(page, status);
    if (!status->deciding)
        return;
    put_heading(page, "decision_info", "The reason for the decision, and the workload's state.");
    put(page, "trimtab_decision_info{zone=\"%V\",reason=\"%s\",state=\"%s\"} 1\n", zone,
        trimtab_reason_name(decision->reason), trimtab_state_name(decision->state));
    put_heading(page, "alert", "Whether the alert is raised.");
    for (uint32_t alert = 0; alert < 32 && ngx_strcmp(trimtab_alert_name(alert), "unknown") != 0; alert++)
        put(page, "trimtab_alert{zone=\"%V\",alert=\"%s\"} %uD\n", zone, trimtab_alert_name(alert),
            decision->alerts >> alert & 1);
}

ngx_int_t status_handler(ngx_http_request_t *r) {
    static ngx_str_t json = ngx_string("application/json"), exposition = ngx_string("text/plain; version=0.0.4");
    const location_t *location = ngx_http_get_module_loc_conf(r, ngx_http_trimtab_module);
    const zone_t *zone = location->served->data;
    if (!(r->method & (NGX_HTTP_GET | NGX_HTTP_HEAD)))
        return NGX_HTTP_NOT_ALLOWED;
    u_char *start = ngx_pnalloc(r->pool, PAGE_BYTES);
    if (start == NULL)
        return NGX_HTTP_INTERNAL_SERVER_ERROR;

    ngx_shmtx_lock(zone->mutex);
    status_t status = zone->shared->status;
    ngx_shmtx_unlock(zone->mutex);

    page_t page = {start, start + PAGE_BYTES, zone, location->prometheus};
    if (page.prometheus)
        put_prometheus(&page, &status);
    else
        put_json(&page, &status);
    ngx_http_complex_value_t body = {.value = {page.at - start, start}};
    return ngx_http_send_response(r, NGX_HTTP_OK, page.prometheus ? &exposition : &json, &body);
}
