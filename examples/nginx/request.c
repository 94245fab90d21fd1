/* The hot path: admit or shed a request, and count it. Only what would reach a backend is demand. */
#include "zone.h"

/* An internal redirect runs the phases again and clears every module's context, but keeps the pool's cleanups. So what
 * must outlast one is kept there, and known by its handler. */
static void end_visit(void *data) {
    visit_t *visit = data;
    trimtab_meter *meter = visit->zone->shared->meter;
    /* A cache miss that is passed to an address from a variable meets no balancer, so it shows only now. */
    if (visit->state == UNCOUNTED && upstream_last_try(visit)) {
        trimtab_meter_start(meter, visit->zone->slot, visit->started_us);
        visit->state = ADMITTED;
    }
    if (visit->state == ADMITTED)
        trimtab_meter_finish(meter, visit->zone->slot, visit->started_us, steady_us(), upstream_outcome(visit));
}

static void checks_not_passed(void *data) {}

static visit_t *find_visit(const ngx_http_request_t *r, const zone_t *zone) {
    for (const ngx_pool_cleanup_t *cleanup = r->pool->cleanup; cleanup; cleanup = cleanup->next) {
        if (cleanup->handler == end_visit && ((visit_t *)cleanup->data)->zone == zone)
            return cleanup->data;
    }
    return NULL;
}

/* Whether the request is only fetching the page for an error that it has met. A missing file is how many
 * configurations fall back on the application, so that is still demand. */
static ngx_flag_t was_refused(const ngx_http_request_t *r) {
    for (const ngx_pool_cleanup_t *cleanup = r->pool->cleanup; cleanup; cleanup = cleanup->next) {
        if (cleanup->handler == checks_not_passed)
            return 1;
    }
    return r->err_status >= NGX_HTTP_BAD_REQUEST && r->err_status != NGX_HTTP_NOT_FOUND;
}

static ngx_int_t shed(ngx_http_request_t *r, int64_t wait_ms) {
    u_char *seconds = ngx_pnalloc(r->pool, NGX_INT64_LEN);
    ngx_table_elt_t *header = seconds ? ngx_list_push(&r->headers_out.headers) : NULL;
    if (header == NULL)
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    *header = (ngx_table_elt_t){.hash = 1, .key = ngx_string("Retry-After"), .value.data = seconds};
    header->value.len = ngx_sprintf(seconds, "%L", (ngx_max(wait_ms, 1) + 999) / 1000) - seconds;
    return NGX_HTTP_SERVICE_UNAVAILABLE;
}

/* Gives NGX_OK, or the status to answer with. */
static ngx_int_t admit(visit_t *visit, const location_t *location) {
    const zone_t *zone = visit->zone;
    uint64_t now_us = visit->started_us;
    trimtab_status status = location->shed ? trimtab_meter_try_start(zone->shared->meter, zone->slot, now_us)
                                           : trimtab_meter_start(zone->shared->meter, zone->slot, now_us);
    visit->state = status == TRIMTAB_SHED ? SHED : ADMITTED;
    return visit->state == SHED ? shed(visit->request, zone->shared->retry_ms - (int64_t)(now_us / 1000)) : NGX_OK;
}

/* Stands in for the location's content handler. */
static ngx_int_t metered_content(ngx_http_request_t *r) {
    const location_t *location = ngx_http_get_module_loc_conf(r, ngx_http_trimtab_module);
    ngx_http_handler_pt *content = ngx_http_get_module_ctx(r, ngx_http_trimtab_module);
    visit_t *visit = r->internal ? find_visit(r, location->metered->data) : NULL;
    if (visit && visit->state != UNCOUNTED)
        return (*content)(r);
    if (visit == NULL) {
        /* The pool goes however the request ends. */
        ngx_pool_cleanup_t *cleanup = ngx_pool_cleanup_add(r->pool, sizeof *visit);
        if (cleanup == NULL)
            return NGX_HTTP_INTERNAL_SERVER_ERROR;
        cleanup->handler = end_visit;
        visit = cleanup->data;
    }
    *visit = (visit_t){.request = r,
                       .zone = location->metered->data,
                       .started_us = steady_us(),
                       .earlier_tries = r->upstream_states ? r->upstream_states->nelts : 0};
    ngx_int_t verdict = location->cached ? NGX_OK : admit(visit, location);
    return verdict == NGX_OK ? (*content)(r) : verdict;
}

ngx_int_t request_missed_cache(ngx_http_request_t *r) {
    const location_t *location = ngx_http_get_module_loc_conf(r, ngx_http_trimtab_module);
    visit_t *visit = location->metered && r == r->main ? find_visit(r, location->metered->data) : NULL;
    if (visit == NULL || visit->state != UNCOUNTED)
        return NGX_OK;
    visit->started_us = steady_us();
    return admit(visit, location);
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
    if (mark)
        mark->handler = NULL;
    if (location->metered == NULL || r != r->main || r->content_handler == NULL)
        return NGX_DECLINED;
    const zone_t *zone = location->metered->data;
    if (zone->slot == NO_SLOT || (r->internal && was_refused(r)))
        return NGX_DECLINED;
    /* From here on the context is the handler that is stood in for, which another module may have chosen. */
    ngx_http_handler_pt *content = ngx_palloc(r->pool, sizeof *content);
    if (content == NULL)
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    *content = r->content_handler;
    ngx_http_set_ctx(r, content, ngx_http_trimtab_module);
    r->content_handler = metered_content;
    return NGX_DECLINED;
}
