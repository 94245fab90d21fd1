/* Requests that wait for a replica. Each of nginx's workers keeps its own, first come first served. */
#include "zone.h"

#define LOOK_AGAIN_MS 10
/* All at once would overflow a new server's accept queue, and then wait out TCP's retries. So two go at a time, and
 * twice as many after each of these, however slow the answers are. */
#define DOUBLING_MS 500

static void release(visit_t *visit, trimtab_status status) {
    ngx_http_request_t *r = visit->request;
    ngx_connection_t *c = r->connection;
    hold_forget(visit);
    visit->state = status == TRIMTAB_OK ? RELEASED : SHED;
    visit->zone->released_count += visit->state == RELEASED;
    ngx_http_set_log_request(c->log, r);
    if (status != TRIMTAB_OK)
        ngx_log_error(NGX_LOG_ERR, c->log, 0, "trimtab zone \"%V\": no replica became ready in time",
                      &visit->zone->name);
    r->read_event_handler = ngx_http_block_reading;
    ngx_http_finalize_request(r, status == TRIMTAB_OK ? visit->content(r) : request_shed(visit));
    ngx_http_run_posted_requests(c);
}

static void on_timer(ngx_event_t *timer) {
    zone_t *zone = timer->data;
    ngx_msec_t wait_ms = 1, passed_ms = ngx_current_msec - zone->none_ready_msec;
    ngx_uint_t least = (ngx_uint_t)2 << ngx_min(passed_ms / DOUBLING_MS, 20);
    ngx_uint_t most = least + least * (passed_ms % DOUBLING_MS) / DOUBLING_MS;
    while (zone->held_count) {
        visit_t *visit = ngx_queue_data(ngx_queue_head(&zone->held), visit_t, place);
        int32_t workers = 0;
        trimtab_proxy_ready(zone->shared->proxy, visit->obeying.flags, steady_us(), &workers);
        if (workers != 0 && zone->released_count >= most)
            break;
        trimtab_status status = trimtab_proxy_resume(zone->shared->proxy, steady_us(), &visit->obeying);
        if (status == TRIMTAB_HOLD) {
            zone->none_ready_msec = ngx_current_msec;
            wait_ms = LOOK_AGAIN_MS;
            break;
        }
        release(visit, status);
    }
    if (zone->held_count && !timer->timer_set)
        ngx_add_timer(timer, wait_ms);
}

/* The timer cannot be cancelled, so a worker that a reload has retired stays until it has let them all go. */
ngx_int_t hold_begin(visit_t *visit) {
    ngx_http_request_t *r = visit->request;
    zone_t *zone = visit->zone;
    if (ngx_handle_read_event(r->connection->read, 0) != NGX_OK)
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    if (zone->held_count++ == 0) {
        ngx_queue_init(&zone->held);
        zone->none_ready_msec = ngx_current_msec;
    }
    ngx_queue_insert_tail(&zone->held, &visit->place);
    visit->state = HELD;
    if (!zone->hold_timer.timer_set) {
        zone->hold_timer = (ngx_event_t){.handler = on_timer, .data = zone, .log = zone->timer.log};
        ngx_add_timer(&zone->hold_timer, LOOK_AGAIN_MS);
    }
    /* This notices a client that leaves, which it may have done already. */
    r->read_event_handler = ngx_http_test_reading;
    if (r->connection->read->ready) {
        ngx_post_event(r->connection->read, &ngx_posted_events);
    }
    r->main->count++;
    return NGX_DONE;
}

void hold_forget(visit_t *visit) {
    if (visit->state == RELEASED) {
        visit->zone->released_count--;
        return;
    }
    ngx_queue_remove(&visit->place);
    visit->zone->held_count--;
}
