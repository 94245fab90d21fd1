/* Whether a request comes from this machine, and so may steer the fleet. */
#include "zone.h"

static ngx_flag_t is_loopback(const struct sockaddr *address) {
    if (address->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == 127;
    if (address->sa_family != AF_INET6)
        return address->sa_family == AF_UNIX;
    const struct in6_addr *ip = &((const struct sockaddr_in6 *)address)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(ip) || (IN6_IS_ADDR_V4MAPPED(ip) && ip->s6_addr[12] == 127);
}

/* Both ends are looked at, since the realip module lets a client choose its own. */
ngx_flag_t peer_is_local(ngx_http_request_t *r) {
    static const char *const signs[] = {"forwarded", "x-forwarded-for", "x-real-ip", "via", "origin"};
    ngx_connection_t *c = r->connection;
    for (const ngx_list_part_t *part = &r->headers_in.headers.part; part; part = part->next) {
        for (const ngx_table_elt_t *header = part->elts, *end = header + part->nelts; header < end; header++) {
            for (size_t sign = 0; sign < sizeof signs / sizeof *signs; sign++) {
                if (text_is((ngx_str_t){header->key.len, header->lowcase_key}, signs[sign]))
                    return 0;
            }
        }
    }
    return c->proxy_protocol == NULL && is_loopback(c->sockaddr) &&
           ngx_connection_local_sockaddr(c, NULL, 0) == NGX_OK && is_loopback(c->local_sockaddr);
}
