/* What both drivers need to read their input. */
#ifndef INPUT_H
#define INPUT_H

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <trimtab.h>

static trimtab_message message;

static void require(int holds, const char *problem) {
    if (!holds) {
        fprintf(stderr, "%s\n", problem);
        exit(1);
    }
}

static int64_t whole(void) {
    int64_t number = 0;
    require(scanf("%" SCNd64, &number) == 1, "expected a number");
    return number;
}

#endif
