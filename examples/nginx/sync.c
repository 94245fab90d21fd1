/* trimtab_sync: takes the daemon's orders with a PUT, and answers that or a GET with the page. */
#include "zone.h"

#define PAGE_BYTES TRIMTAB_PAGE_BYTES(TRIMTAB_PROXY_WORKERS)

static ngx_int_t gather_body(ngx_http_request_t *r, trimtab_sync *sync) {
    const ngx_chain_t *first = r->method == NGX_HTTP_PUT && r->request_body ? r->request_body->bufs : NULL;
    for (const ngx_chain_t *link = first; link; link = link->next) {
        if (link->buf->in_file)
            return NGX_HTTP_REQUEST_ENTITY_TOO_LARGE;
        sync->body_length += link->buf->last - link->buf->pos;
    }
    u_char *at = ngx_pnalloc(r->pool, sync->body_length + 1);
    sync->body = (char *)at;
    for (const ngx_chain_t *link = first; link && at; link = link->next)
        at = ngx_cpymem(at, link->buf->pos, link->buf->last - link->buf->pos);
    return at ? NGX_OK : NGX_HTTP_INTERNAL_SERVER_ERROR;
}

static ngx_int_t answer(ngx_http_request_t *r) {
    static ngx_str_t type = ngx_string("text/plain");
    const location_t *location = ngx_http_get_module_loc_conf(r, ngx_http_trimtab_module);
    zone_t *zone = location->served->data;
    const ngx_table_elt_t *authorization = r->headers_in.authorization;
    trimtab_sync sync = TRIMTAB_SYNC_INIT;
    trimtab_message why;
    ngx_http_complex_value_t page = {.value.data = ngx_pnalloc(r->pool, PAGE_BYTES)};
    ngx_int_t gathered = page.value.data ? gather_body(r, &sync) : NGX_HTTP_INTERNAL_SERVER_ERROR;
    if (gathered != NGX_OK)
        return gathered;
    sync.is_local = peer_is_local(r);
    sync.token = (char *)zone->token.data;
    sync.token_length = zone->token.len;
    sync.authorization = authorization ? (char *)authorization->value.data : NULL;
    sync.authorization_length = authorization ? authorization->value.len : 0;

    ngx_shmtx_lock(zone->mutex);
    tick_tend_slots(zone);
    sync.now_us = steady_us();
    trimtab_status status =
        trimtab_proxy_sync(zone->shared->proxy, &sync, (char *)page.value.data, PAGE_BYTES, &page.value.len, &why);
    ngx_shmtx_unlock(zone->mutex);

    /* Four a second would swamp the access log. */
    r->logged = status == TRIMTAB_OK;
    if (status == TRIMTAB_OK)
        return ngx_http_send_response(r, NGX_HTTP_OK, &type, &page);
    page.value.len = ngx_sprintf(page.value.data, "%s\n", why.text) - page.value.data;
    ngx_uint_t code = status == TRIMTAB_FORBIDDEN  ? NGX_HTTP_FORBIDDEN
                      : status == TRIMTAB_CONFLICT ? NGX_HTTP_CONFLICT
                                                   : NGX_HTTP_BAD_REQUEST;
    return ngx_http_send_response(r, code, &type, &page);
}

static void on_body(ngx_http_request_t *r) {
    ngx_http_finalize_request(r, answer(r));
}

ngx_int_t sync_handler(ngx_http_request_t *r) {
    if (!(r->method & (NGX_HTTP_GET | NGX_HTTP_HEAD | NGX_HTTP_PUT)))
        return NGX_HTTP_NOT_ALLOWED;
    r->request_body_in_file_only = 0;
    ngx_int_t status = ngx_http_read_client_request_body(r, on_body);
    return status >= NGX_HTTP_SPECIAL_RESPONSE ? status : NGX_DONE;
}
