/* The hot path: admit or shed a request, and count it. Only what would reach a backend is demand. */
#include "zone.h"

/* When a zone that obeys asks a client to come back, as the daemon's own front door does. */
#define RETRY_MS 2000

static void checks_not_passed(void *data) {}

/* Whether the request is only fetching the page for an error that it has met. A missing file is how many
 * configurations fall back on the application, so that is still demand. */
static ngx_flag_t was_refused(const ngx_http_request_t *r) {
    for (const ngx_pool_cleanup_t *cleanup = r->pool->cleanup; cleanup; cleanup = cleanup->next) {
        if (cleanup->handler == checks_not_passed)
            return 1;
    }
    return r->err_status >= NGX_HTTP_BAD_REQUEST && r->err_status != NGX_HTTP_NOT_FOUND;
}

ngx_int_t request_shed(const visit_t *visit) {
    ngx_http_request_t *r = visit->request;
    int64_t wait_ms =
        visit->zone->obeys ? RETRY_MS : visit->zone->shared->retry_ms - (int64_t)(visit->started_us / 1000);
    u_char *seconds = ngx_pnalloc(r->pool, NGX_INT64_LEN);
    ngx_table_elt_t *header = seconds ? ngx_list_push(&r->headers_out.headers) : NULL;
    if (header == NULL)
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    *header = (ngx_table_elt_t){.hash = 1, .key = ngx_string("Retry-After"), .value.data = seconds};
    header->value.len = ngx_sprintf(seconds, "%L", (ngx_max(wait_ms, 1) + 999) / 1000) - seconds;
    return NGX_HTTP_SERVICE_UNAVAILABLE;
}

static ngx_inline void begin(visit_t *visit) {
    const ngx_http_request_t *r = visit->request;
    visit->state = UNCOUNTED;
    visit->started_us = request_time_us(visit->zone);
    visit->started_msec = ngx_current_msec;
    visit->earlier_tries = r->upstream_states ? r->upstream_states->nelts : 0;
}

/* A balancer cannot hold a request, so while there is no replica one is held before the cache is looked in. */
static ngx_flag_t can_await_cache(const visit_t *visit, const location_t *location) {
    int32_t workers = TRIMTAB_NONE;
    if (visit->zone->obeys)
        trimtab_proxy_ready(visit->zone->shared->proxy, location->flags, visit->started_us, &workers);
    return workers != 0;
}

/* Stands in for the location's content handler. */
static ngx_int_t metered_content(ngx_http_request_t *r) {
    const location_t *location = ngx_http_get_module_loc_conf(r, ngx_http_trimtab_module);
    visit_t *visit = ngx_http_get_module_ctx(r, ngx_http_trimtab_module);
    begin(visit);
    if (location->cached && can_await_cache(visit, location))
        return visit->content(r);
    trimtab_status status = visit_admit(visit, location->flags);
    return status == TRIMTAB_SHED   ? request_shed(visit)
           : status == TRIMTAB_HOLD ? hold_begin(visit)
                                    : visit->content(r);
}

/* Gives NGX_OK, or the status to answer with. */
ngx_int_t request_missed_cache(ngx_http_request_t *r) {
    const location_t *location = ngx_http_get_module_loc_conf(r, ngx_http_trimtab_module);
    visit_t *visit = location->metered && r == r->main ? visit_find(r, location->metered->data) : NULL;
    if (visit == NULL || visit->state != UNCOUNTED)
        return NGX_OK;
    begin(visit);
    trimtab_status status = visit_admit(visit, location->flags);
    return status == TRIMTAB_SHED || status == TRIMTAB_HOLD ? request_shed(visit) : NGX_OK;
}

/* Finds a worker for a request that reaches a zone's upstream without one, such as a subrequest, or by a variable. It
 * is too late to hold it. */
visit_t *request_detour(ngx_http_request_t *r, zone_t *zone, ngx_flag_t is_counted) {
    const location_t *location = ngx_http_get_module_loc_conf(r, ngx_http_trimtab_module);
    ngx_flag_t is_demand = !is_counted && r == r->main && location->declared != NULL && !was_refused(r);
    visit_t *visit = visit_new(r, zone);
    if (visit) {
        begin(visit);
        visit_admit(visit, is_demand ? TRIMTAB_NEVER_SHED : TRIMTAB_NOT_DEMAND);
    }
    return visit;
}

/* Leaves a mark that stays if a rate limit or an access check refuses the request. Only `error_page` can take such a
 * request further. */
ngx_int_t request_before_checks(ngx_http_request_t *r) {
    const ngx_http_core_loc_conf_t *core = ngx_http_get_module_loc_conf(r, ngx_http_core_module);
    if (core->error_pages == NULL || r != r->main)
        return NGX_DECLINED;
    ngx_pool_cleanup_t *mark = ngx_pool_cleanup_add(r->pool, 0);
    if (mark == NULL)
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    mark->handler = checks_not_passed;
    ngx_http_set_ctx(r, mark, ngx_http_trimtab_module);
    return NGX_DECLINED;
}

/* Files have no content handler, and `try_files` may yet send the request elsewhere, so nothing is counted here. */
ngx_int_t request_after_checks(ngx_http_request_t *r) {
    const location_t *location = ngx_http_get_module_loc_conf(r, ngx_http_trimtab_module);
    ngx_pool_cleanup_t *mark = ngx_http_get_module_ctx(r, ngx_http_trimtab_module);
    if (mark) {
        mark->handler = NULL;
        ngx_http_set_ctx(r, NULL, ngx_http_trimtab_module);
    }
    if (location->metered == NULL || r != r->main || r->content_handler == NULL)
        return NGX_DECLINED;
    zone_t *zone = location->metered->data;
    visit_t *visit = r->internal ? visit_find(r, zone) : NULL;
    if ((zone->slot == NO_SLOT && !zone->obeys) ||
        (r->internal && ((visit && visit->state > UNCOUNTED) || was_refused(r))))
        return NGX_DECLINED;
    if (visit == NULL && (visit = visit_new(r, zone)) == NULL)
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    /* From here on the context is the visit. Another module may have chosen the handler that is stood in for. */
    ngx_http_set_ctx(r, visit, ngx_http_trimtab_module);
    visit->content = r->content_handler;
    r->content_handler = metered_content;
    return NGX_DECLINED;
}
