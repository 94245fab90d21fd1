/* What is kept of a request, and how its end is counted. */
#include "zone.h"

/* Visits are used again. One from the request's own pool often needs a new block, which costs more than all the rest.
 */
static visit_t *spare;

/* The visit's last try at a backend, if it made any. A state without a peer parts one location's from the next's. */
static ngx_inline const ngx_http_upstream_state_t *last_try(const visit_t *visit) {
    const ngx_array_t *tries = visit->request->upstream_states;
    if (tries && tries->nelts == 1 && visit->earlier_tries == 0)
        return ((ngx_http_upstream_state_t *)tries->elts)->peer ? tries->elts : NULL;
    const ngx_http_upstream_state_t *last = NULL;
    for (ngx_uint_t index = visit->earlier_tries; tries && index < tries->nelts; index++) {
        const ngx_http_upstream_state_t *state = (ngx_http_upstream_state_t *)tries->elts + index;
        if (state->peer)
            last = state;
        else if (last)
            break;
    }
    return last;
}

/* Whether the backend stopped in the middle of its answer. A client may leave an endless answer when it likes. */
static ngx_flag_t broke_off(const ngx_http_request_t *r) {
    const ngx_http_upstream_t *u = r->upstream;
    if (u == NULL || !u->header_sent || u->upgrade || r->header_only || r->connection->error)
        return 0;
    if (!u->buffering)
        return u->length > 0;
    const ngx_event_pipe_t *pipe = u->pipe;
    return !pipe->upstream_done && (pipe->upstream_error || (pipe->upstream_eof && pipe->length != -1));
}

/* By the backend's own status, since `error_page` or a stale copy may have hidden it. 0 is no answer at all. */
static ngx_inline uint32_t outcome(const visit_t *visit) {
    const ngx_http_upstream_state_t *last = last_try(visit);
    ngx_uint_t status = last ? last->status : visit->request->headers_out.status;
    ngx_flag_t failed = status == 0 || status == NGX_HTTP_REQUEST_TIME_OUT || status >= NGX_HTTP_CLIENT_CLOSED_REQUEST;
    return failed || broke_off(visit->request) ? TRIMTAB_OUTCOME_FAILED : TRIMTAB_OUTCOME_SERVED;
}

/* When the head of the backend's answer came, or else now. */
static uint64_t answered_us(const visit_t *visit, uint64_t now_us) {
    const ngx_http_upstream_t *u = visit->request->upstream;
    if (u == NULL || u->state == NULL || u->state->header_time == (ngx_msec_t)-1)
        return now_us;
    return visit->started_us + 1000 * (uint64_t)(u->start_time + u->state->header_time - visit->started_msec);
}

static void end_visit(void *data) {
    visit_t *visit = data;
    const zone_t *zone = visit->zone;
    if (visit->state >= HELD)
        hold_forget(visit);
    /* A cache miss that is passed to an address from a variable meets no balancer, so it shows only now. */
    else if (visit->state == UNCOUNTED && last_try(visit))
        visit_admit(visit, TRIMTAB_OWN_BACKENDS | TRIMTAB_NEVER_SHED);
    if (visit->state >= ADMITTED) {
        uint64_t now_us = request_time_us(zone);
        uint32_t how = outcome(visit);
        if (zone->obeys)
            trimtab_proxy_finish(zone->shared->proxy, &visit->obeying, answered_us(visit, now_us), now_us, how);
        else
            trimtab_meter_finish(zone->shared->meter, zone->slot, visit->started_us, now_us, how);
    }
    visit->next_spare = spare;
    spare = visit;
}

/* An internal redirect runs the phases again and clears every module's context, but keeps the pool's cleanups, which
 * run however the request ends. So a visit is one of those. */
visit_t *visit_new(ngx_http_request_t *r, zone_t *zone) {
    visit_t *visit = spare ? spare : ngx_calloc(sizeof *visit, r->connection->log);
    if (visit == NULL)
        return NULL;
    spare = visit->next_spare;
    visit->cleanup = (ngx_pool_cleanup_t){end_visit, visit, r->pool->cleanup};
    r->pool->cleanup = &visit->cleanup;
    visit->request = r;
    visit->zone = zone;
    visit->state = UNUSED;
    visit->obeying.port = 0;
    return visit;
}

visit_t *visit_find(const ngx_http_request_t *r, const zone_t *zone) {
    for (const ngx_pool_cleanup_t *cleanup = r->pool->cleanup; cleanup; cleanup = cleanup->next) {
        visit_t *visit = cleanup->data;
        if (cleanup->handler == end_visit && visit->zone == zone && visit->request == r)
            return visit;
    }
    return NULL;
}
