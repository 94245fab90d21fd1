// A reverse proxy that obeys trimtabd: it meters, sheds, holds at zero, and routes to the daemon's workers.
// It is a sketch of HTTP, with one request on each connection. See docs/guide/proxies.md.
#include <arpa/inet.h>
#include <poll.h>
#include <strings.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string>
#include <thread>

#include <trimtab.hpp>

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// One request at a time in each, and so one slot.
constexpr uint32_t THREADS = 64, WORKERS = TRIMTAB_PROXY_WORKERS;
alignas(TRIMTAB_METER_ALIGN) static std::byte memory[TRIMTAB_PROXY_BYTES(THREADS, WORKERS)];
static trimtab::Proxy proxy;

static bool send_all(int socket, std::string_view text) {
    return send(socket, text.data(), text.size(), MSG_NOSIGNAL) == static_cast<ssize_t>(text.size());
}

static void reply(int client, int status, std::string_view body) {
    send_all(client, "HTTP/1.1 " + std::to_string(status) + " -\r\nConnection: close\r\nContent-Length: " +
                         std::to_string(body.size()) + "\r\n\r\n" + std::string(body));
}

static bool receive(int socket, std::string &text, int timeout_ms) {
    char bytes[16384];
    pollfd waiting = {socket, POLLIN, 0};
    ssize_t length = poll(&waiting, 1, timeout_ms) > 0 ? read(socket, bytes, sizeof bytes) : 0;
    text.append(bytes, length > 0 ? static_cast<size_t>(length) : 0);
    return length > 0;
}

struct Message {
    std::string head, body;

    const char *header(const std::string &name) const {
        const char *found = strcasestr(head.c_str(), ("\r\n" + name + ":").c_str());
        return found ? found + name.size() + 3 : nullptr;
    }

    // Otherwise a worker would keep the connection, and its answer would seem never to end.
    std::string closing() const {
        std::string text = head;
        while (const char *found = strcasestr(text.c_str(), "\r\nConnection:")) {
            size_t at = static_cast<size_t>(found - text.c_str());
            text.erase(at, text.find("\r\n", at + 2) - at);
        }
        return text + "Connection: close\r\n\r\n" + body;
    }

    bool read(int client) {
        size_t end;
        while ((end = head.find("\r\n\r\n")) == std::string::npos) {
            if (head.size() > 65536 || !receive(client, head, 10000))
                return false;
        }
        body = head.substr(end + 4);
        head.resize(end + 2);
        size_t length = header("Content-Length") ? std::strtoul(header("Content-Length"), nullptr, 10) : 0;
        while (length <= 1 << 20 && body.size() < length && receive(client, body, 10000)) {
        }
        return body.size() == length && !header("Transfer-Encoding");
    }
};

// The page. Only loopback can reach it, so a request is local unless it was passed on or is a browser's.
static void sync(int client, const Message &request) {
    static char page[TRIMTAB_PAGE_BYTES(WORKERS)];
    bool is_local = true;
    for (const char *sign : {"Forwarded", "X-Forwarded-For", "X-Real-IP", "Via", "Origin"})
        is_local &= !request.header(sign);
    auto answer = proxy.sync(Clock::now(), request.head.rfind("PUT ", 0) == 0 ? request.body : "", page, is_local);
    if (answer)
        return reply(client, 200, *answer);
    reply(client,
          answer.code() == TRIMTAB_FORBIDDEN  ? 403
          : answer.code() == TRIMTAB_CONFLICT ? 409
                                              : 400,
          answer.message());
}

static int connect_to(const trimtab_request &to) {
    sockaddr_in v4 = {AF_INET, htons(to.port), {}, {}};
    sockaddr_in6 v6 = {AF_INET6, htons(to.port), 0, {}, 0};
    std::memcpy(&v4.sin_addr, to.ip, 4);
    std::memcpy(&v6.sin6_addr, to.ip, 16);
    int worker = socket(to.is_ipv6 ? AF_INET6 : AF_INET, SOCK_STREAM, 0);
    if (to.is_ipv6 ? connect(worker, reinterpret_cast<sockaddr *>(&v6), sizeof v6)
                   : connect(worker, reinterpret_cast<sockaddr *>(&v4), sizeof v4))
        return close(worker), -1;
    return worker;
}

static void forward(int client, const Message &request, uint32_t slot) {
    trimtab_request visit;
    trimtab_status verdict = proxy.start(slot, Clock::now(), visit);
    for (; verdict == TRIMTAB_HOLD; verdict = proxy.resume(Clock::now(), visit))
        std::this_thread::sleep_for(10ms);
    if (verdict != TRIMTAB_OK)
        return reply(client, 503, "try again\n");

    int worker = connect_to(visit);
    for (int tries = 3; worker < 0 && tries && proxy.retry(visit); tries--)
        worker = connect_to(visit);
    std::string answer;
    bool is_answered = send_all(worker, request.closing()) && receive(worker, answer, 60000) && answer.size() > 9;
    auto answered = Clock::now();
    uint32_t outcome = is_answered && answer[9] != '5' ? TRIMTAB_OUTCOME_SERVED : TRIMTAB_OUTCOME_FAILED;
    if (!is_answered)
        reply(client, 502, "no answer\n");
    while (is_answered && send_all(client, answer) && (answer.clear(), receive(worker, answer, 60000))) {
    }
    close(worker);
    proxy.finish(visit, answered, Clock::now(), outcome);
}

static int listen_at(const char *port) {
    sockaddr_in address = {AF_INET, htons(static_cast<uint16_t>(std::atoi(port))), {htonl(INADDR_LOOPBACK)}, {}};
    int listener = socket(AF_INET, SOCK_STREAM, 0), yes = 1;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    if (bind(listener, reinterpret_cast<sockaddr *>(&address), sizeof address) || listen(listener, SOMAXCONN)) {
        std::perror(port);
        std::exit(1);
    }
    return listener;
}

template <class Handler> [[noreturn]] static void serve(int listener, Handler handle) {
    for (;;) {
        Message request;
        int client = accept(listener, nullptr, nullptr);
        request.read(client) ? handle(client, request) : reply(client, 400, "bad request\n");
        close(client);
    }
}

int main(int argc, char **argv) {
    std::random_device random;
    auto made = trimtab::Proxy::init(memory, THREADS, WORKERS, uint64_t{random()} << 32 | random());
    if (!made || argc != 3) {
        std::puts(made ? "usage: proxy PORT SYNC_PORT" : made.message());
        return !made || argc > 1;
    }
    proxy = *made;
    int clients = listen_at(argv[1]);
    for (uint32_t slot = 0; slot < THREADS; slot++)
        std::thread([=] {
            serve(clients, [=](int client, const Message &request) { forward(client, request, slot); });
        }).detach();
    serve(listen_at(argv[2]), [](int client, const Message &request) { sync(client, request); });
}
