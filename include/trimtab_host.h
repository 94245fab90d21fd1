/* A host that decides alone, on a POSIX system: its policy file, its meter, its snapshot and its log.
 * See docs/guide/c.md. SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * The library does no I/O, so this header holds all of it. With a strict -std=, include it before any other. */

#ifndef TRIMTAB_HOST_H
#define TRIMTAB_HOST_H

#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE
#endif

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "trimtab.h"

/* The largest policy, snapshot, or log record with its segment. */
#define TRIMTAB_HOST_BYTES (1024 * 1024)
/* At this size trimtab.log becomes trimtab.log.1. */
#define TRIMTAB_HOST_LOG_BYTES (16 * 1024 * 1024)

typedef struct {
    trimtab_controller *controller;
    trimtab_meter *meter;
    trimtab_outline outline;
    /* Set its `threshold` and `values` if the policy reads them. The rest is filled in at each decision. */
    trimtab_tick tick;
    trimtab_decision decision;
    /* What went wrong in the latest call, or "". */
    trimtab_message trouble;

    /* The rest is this header's own. */
    int folder;
    off_t log_length; /* as the last write left it, or -1 if the next must begin a segment */
    unsigned char *bytes;
} trimtab_host;

static inline uint64_t trimtab_clock_us_(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

/* The steady clock that the host's meter runs on. */
static inline uint64_t trimtab_now_us(void) {
    return trimtab_clock_us_(CLOCK_MONOTONIC);
}

static inline bool trimtab_host_fails_(trimtab_host *host, const char *what, const char *why) {
    snprintf(host->trouble.text, sizeof host->trouble.text, "%.90s: %.160s", what, why ? why : strerror(errno));
    return false;
}

/* Closes `file`, and keeps errno. */
static inline bool trimtab_host_done_(int file, bool succeeded) {
    int error = errno;
    if (file >= 0)
        close(file);
    errno = error;
    return succeeded;
}

static inline bool trimtab_host_read_(trimtab_host *host, int folder, const char *path, struct stat *about) {
    int file = openat(folder, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 || fstat(file, about))
        return trimtab_host_done_(file, false);
    errno = EFBIG;
    return trimtab_host_done_(file, read(file, host->bytes, TRIMTAB_HOST_BYTES) == about->st_size);
}

static inline bool trimtab_host_write_(const trimtab_host *host, int file, size_t length) {
    if (file < 0)
        return false;
    /* A write that stops short sets no errno. */
    errno = ENOSPC;
    return write(file, host->bytes, length) == (ssize_t)length;
}

static inline bool trimtab_host_load_(trimtab_host *host, const char *policy) {
    struct stat about;
    trimtab_message why;
    size_t size;
    if (!trimtab_host_read_(host, AT_FDCWD, policy, &about))
        return trimtab_host_fails_(host, policy, NULL);
    if (trimtab_storage_size_stored(host->bytes, (size_t)about.st_size, &size, &why))
        return trimtab_host_fails_(host, policy, why.text);
    void *memory = malloc(size);
    if (trimtab_init_stored(memory, size, host->bytes, (size_t)about.st_size, &host->controller, &why)) {
        free(memory);
        return trimtab_host_fails_(host, policy, why.text);
    }
    return trimtab_policy_outline(host->controller, &host->outline) == TRIMTAB_OK;
}

/* The file was written at the last step, so its age is the downtime. */
static inline bool trimtab_host_restore_(trimtab_host *host) {
    struct stat about;
    trimtab_message why;
    if (!trimtab_host_read_(host, host->folder, "trimtab.snapshot", &about))
        return errno == ENOENT || trimtab_host_fails_(host, "trimtab.snapshot", NULL);
    int64_t age_ms = (int64_t)(trimtab_clock_us_(CLOCK_REALTIME) / 1000) - (int64_t)about.st_mtim.tv_sec * 1000 -
                     about.st_mtim.tv_nsec / 1000000;
    if (trimtab_restore(host->controller, host->bytes, (size_t)about.st_size, (int64_t)(trimtab_now_us() / 1000),
                        age_ms < 0 ? TRIMTAB_DOWNTIME_UNKNOWN : age_ms, &why)) {
        /* It may hold what a later release learned, so it is not overwritten. */
        renameat(host->folder, "trimtab.snapshot", host->folder, "trimtab.snapshot.refused");
        trimtab_host_fails_(host, "starting afresh, and keeping trimtab.snapshot.refused", why.text);
    }
    return true;
}

/* Frees all that the host holds. Its files stay. */
static inline void trimtab_host_close(trimtab_host *host) {
    trimtab_host_done_(host->folder, true);
    free(host->controller);
    free(host->meter);
    free(host->bytes);
    host->folder = -1;
    host->controller = NULL;
    host->meter = NULL;
    host->bytes = NULL;
}

/* Loads a policy from `trimtab export`, makes a meter with a slot for each thread that serves, and goes on from the
 * state in `folder`, which no second host may have. If it returns false, there is nothing to close. */
static inline bool trimtab_host_open(trimtab_host *host, const char *policy, const char *folder, uint32_t slots) {
    trimtab_traffic nothing = TRIMTAB_TRAFFIC_INIT;
    void *memory = NULL;
    size_t size = 0;
    memset(host, 0, sizeof *host);
    host->outline.size = sizeof host->outline;
    host->tick.size = sizeof host->tick;
    host->decision.size = sizeof host->decision;
    host->log_length = -1;
    host->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (host->folder < 0 || (flock(host->folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)) {
        trimtab_host_fails_(host, folder, host->folder < 0 ? NULL : "another host is using it");
    } else if (trimtab_meter_size(slots, &size)) {
        trimtab_host_fails_(host, "slots", "must be from 1 to 65536");
    } else if (!(host->bytes = (unsigned char *)malloc(TRIMTAB_HOST_BYTES)) ||
               posix_memalign(&memory, TRIMTAB_METER_ALIGN, size) ||
               trimtab_meter_init(memory, size, slots, &host->meter)) {
        trimtab_host_fails_(host, "memory", strerror(ENOMEM));
    } else if (trimtab_host_load_(host, policy) && trimtab_host_restore_(host)) {
        trimtab_meter_collect(host->meter, trimtab_now_us(), &nothing);
        return true;
    }
    trimtab_host_close(host);
    return false;
}

/* Renaming replaces the old snapshot only once the new one is whole. */
static inline bool trimtab_host_save_(trimtab_host *host) {
    size_t length;
    errno = EFBIG;
    if (trimtab_snapshot(host->controller, host->bytes, TRIMTAB_HOST_BYTES, &length))
        return false;
    int file = openat(host->folder, "trimtab.snapshot.new", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return trimtab_host_done_(file, trimtab_host_write_(host, file, length) && !fsync(file)) &&
           !renameat(host->folder, "trimtab.snapshot.new", host->folder, "trimtab.snapshot");
}

/* Appends the step, after the `segment` bytes that are already there. Half a record is cut off again. */
static inline bool trimtab_host_log_(trimtab_host *host, size_t segment, off_t length) {
    size_t record = 0;
    host->log_length = -1;
    errno = EFBIG;
    if (segment > TRIMTAB_HOST_BYTES ||
        trimtab_log_meter_step(host->controller, host->meter, &host->tick, host->bytes + segment,
                               TRIMTAB_HOST_BYTES - segment, &record))
        return false;
    int file = openat(host->folder, "trimtab.log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    bool written = trimtab_host_write_(host, file, segment + record);
    int error = errno;
    if (written)
        host->log_length = length + (off_t)(segment + record);
    else if (file >= 0 && ftruncate(file, length))
        errno = error;
    return trimtab_host_done_(file, written);
}

/* Decides on the traffic since the call before, logs the step and saves the state. Call it once in each
 * `outline.interval_ms`, and not on a thread that serves requests, since it waits for the disk.
 *
 * Returns whether `decision` is new. A file that cannot be written only sets `trouble`. */
static inline bool trimtab_host_decide(trimtab_host *host, uint32_t replicas, uint32_t ready) {
    struct stat about;
    size_t segment = 0;
    off_t length = fstatat(host->folder, "trimtab.log", &about, 0) ? 0 : about.st_size;
    if (length >= TRIMTAB_HOST_LOG_BYTES && !renameat(host->folder, "trimtab.log", host->folder, "trimtab.log.1"))
        length = 0;
    /* A segment holds the state before its first step. */
    if (length != host->log_length)
        trimtab_log_segment(host->controller, host->bytes, TRIMTAB_HOST_BYTES, &segment);

    host->trouble.text[0] = '\0';
    host->tick.flags = TRIMTAB_HAS_UNIX_MS;
    host->tick.now_us = trimtab_now_us();
    host->tick.unix_ms = (int64_t)(trimtab_clock_us_(CLOCK_REALTIME) / 1000);
    host->tick.replicas = replicas;
    host->tick.ready = ready;
    if (trimtab_step_meter(host->controller, host->meter, &host->tick, &host->decision, &host->trouble))
        return false;
    if (!trimtab_host_log_(host, segment, length))
        trimtab_host_fails_(host, "trimtab.log", NULL);
    if (!trimtab_host_save_(host))
        trimtab_host_fails_(host, "trimtab.snapshot", NULL);
    return true;
}

#endif
