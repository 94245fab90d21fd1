// Surrounds a fragment of the manual with all that it takes for granted.
#include <cstdio>

#include <trimtab.hpp>

using namespace std::chrono_literals;

static int fail(const char *message) {
    std::fputs(message, stderr);
    return 1;
}

static void request(uint32_t count) {
    std::printf("%u\n", count);
}

int main() {
    const uint32_t requested = 4, ready = 4;
#include "fragment.inc"
}
