/* The state file and the decision log. A failure of either is logged, and decisions go on. */
#include "zone.h"

#include <sys/file.h>

/* Reads a whole file into MOST_STORED_BYTES. On failure it returns NGX_ERROR and sets errno. */
ssize_t file_read(const u_char *path, u_char *buffer, int64_t *modified_ms) {
    ngx_file_info_t info;
    ssize_t length = NGX_ERROR;
    ngx_fd_t fd = ngx_open_file(path, NGX_FILE_RDONLY | NGX_FILE_NONBLOCK, NGX_FILE_OPEN, 0);
    if (fd == NGX_INVALID_FILE)
        return NGX_ERROR;
    if (ngx_fd_info(fd, &info) != NGX_FILE_ERROR) {
        if (modified_ms)
            *modified_ms = (int64_t)info.st_mtim.tv_sec * 1000 + info.st_mtim.tv_nsec / 1000000;
        if (ngx_file_size(&info) > MOST_STORED_BYTES)
            ngx_set_errno(EFBIG);
        else
            length = ngx_read_fd(fd, buffer, MOST_STORED_BYTES);
    }
    ngx_err_t error = ngx_errno;
    ngx_close_file(fd);
    ngx_set_errno(error);
    return length;
}

/* A write that stops short sets no errno, and nearly always means a full disk. */
static ngx_flag_t write_whole(ngx_fd_t fd, u_char *bytes, size_t length) {
    ngx_set_errno(NGX_ENOSPC);
    return ngx_write_fd(fd, bytes, length) == (ssize_t)length;
}

/* The file was written at the last step, so its age is the downtime. */
void state_load(zone_t *zone, int64_t now_ms) {
    u_char *path = zone->state_path.data, aside[NGX_MAX_PATH];
    trimtab_message why = {"it cannot be read"};
    int64_t saved_ms = 0;
    if (path == NULL)
        return;
    ssize_t length = file_read(path, zone->scratch, &saved_ms);
    ngx_err_t error = length < 0 ? ngx_errno : 0;
    int64_t downtime_ms = calendar_ms() - saved_ms;
    if (downtime_ms < 0)
        downtime_ms = TRIMTAB_DOWNTIME_UNKNOWN;
    if (error == NGX_ENOENT ||
        (!error && trimtab_restore(zone->controller, zone->scratch, length, now_ms, downtime_ms, &why) == TRIMTAB_OK))
        return;

    /* After a rollback it may hold what a later release learned, so it is not overwritten. */
    *ngx_snprintf(aside, sizeof aside - 1, "%s.refused", path) = '\0';
    ngx_flag_t kept = error != NGX_EISDIR && ngx_rename_file(path, aside) != NGX_FILE_ERROR;
    ngx_log_error(NGX_LOG_ERR, zone->timer.log, error,
                  "trimtab zone \"%V\" starts afresh, leaving its state in \"%s\": %s", &zone->name,
                  kept ? aside : path, why.text);
}

/* Runs on a thread of its own, and so touches nothing of nginx's. */
static void *write_state(void *data) {
    zone_t *zone = data;
    saving_t *saving = &zone->saving;
    u_char *path = zone->state_path.data, temporary[NGX_MAX_PATH];
    /* The slot keeps this name apart from an old worker's, and bounds the files that crashes can leave. */
    *ngx_snprintf(temporary, sizeof temporary - 1, "%s.%uD.tmp", path, saving->slot) = '\0';
    ngx_delete_file(temporary);
    ngx_fd_t fd = ngx_open_file(temporary, NGX_FILE_WRONLY, O_CREAT | O_EXCL, NGX_FILE_DEFAULT_ACCESS);
    ngx_flag_t saved = fd != NGX_INVALID_FILE && write_whole(fd, saving->bytes, saving->length) && fsync(fd) == 0 &&
                       ngx_rename_file(temporary, path) != NGX_FILE_ERROR;
    saving->error = saved ? 0 : ngx_errno;
    if (!saved)
        ngx_delete_file(temporary);
    if (fd != NGX_INVALID_FILE)
        ngx_close_file(fd);
    ngx_atomic_fetch_add(&saving->has_ended, 1);
    return NULL;
}

static ngx_int_t report_save(const zone_t *zone, ngx_err_t error) {
    if (error)
        ngx_log_error(NGX_LOG_ERR, zone->timer.log, error, "trimtab zone \"%V\" cannot save \"%V\"", &zone->name,
                      &zone->state_path);
    return error ? NGX_ERROR : NGX_OK;
}

/* Waits for the latest save, and gives its outcome. */
ngx_int_t state_await(zone_t *zone) {
    if (!zone->saving.is_started)
        return NGX_OK;
    pthread_join(zone->saving.thread, NULL);
    zone->saving.is_started = 0;
    return report_save(zone, zone->saving.error);
}

/* Begins a save, and gives the outcome of the one before. While that is still on its way to the disk, none begins. */
ngx_int_t state_save(zone_t *zone) {
    saving_t *saving = &zone->saving;
    sigset_t all, before;
    if (zone->state_path.data == NULL)
        return NGX_OK;
    if (saving->is_started && !saving->has_ended)
        return report_save(zone, EINPROGRESS);
    ngx_int_t outcome = state_await(zone);
    if (trimtab_snapshot(zone->controller, saving->bytes, MOST_STORED_BYTES, &saving->length))
        return report_save(zone, EFBIG);
    saving->slot = zone->slot;
    saving->has_ended = 0;
    /* nginx's signals are for the thread that waits on events. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    ngx_err_t error = pthread_create(&saving->thread, NULL, write_state, zone);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    saving->is_started = error == 0;
    return error ? report_save(zone, error) : outcome;
}

static void log_event(zone_t *zone, uint32_t kind, event_t *event) {
    size_t length;
    if (event->t_ms && trimtab_log_event(kind, event->t_ms, event->replicas, zone->scratch + zone->log_length,
                                         MOST_STORED_BYTES - zone->log_length, &length) == TRIMTAB_OK)
        zone->log_length += length;
    event->t_ms = 0;
}

/* Gathers what precedes a step's record. A file that is not as this worker left it has been rotated, truncated or
 * written by another, and needs a segment with the state before the step. */
void log_before_step(zone_t *zone) {
    ngx_file_info_t found = {0};
    fleet_t *fleet = &zone->shared->status.fleet;
    if (zone->log_file == NULL)
        return;
    /* Only for this step, since a reload opens the file again while the old workers still have it. */
    zone->log_is_taken = flock(zone->log_file->fd, LOCK_EX | LOCK_NB) == -1 && ngx_errno == NGX_EAGAIN;
    if (ngx_fd_info(zone->log_file->fd, &found) == NGX_FILE_ERROR || found.st_ino != zone->log_left.st_ino ||
        (ngx_is_file(&found) && found.st_size != zone->log_left.st_size))
        zone->log_continues = 0;
    zone->log_left = found;
    zone->log_length = 0;
    if (!zone->log_continues &&
        trimtab_log_segment(zone->controller, zone->scratch, MOST_STORED_BYTES, &zone->log_length))
        zone->log_length = MOST_STORED_BYTES;
    log_event(zone, TRIMTAB_EVENT_COMMANDED, &fleet->commanded);
    log_event(zone, TRIMTAB_EVENT_ACTIVATED, &fleet->activated);
}

ngx_int_t log_after_step(zone_t *zone, const trimtab_observation *seen) {
    size_t length = 0, before = zone->log_length;
    if (zone->log_file == NULL)
        return NGX_OK;
    ngx_set_errno(EFBIG);
    zone->log_continues = !zone->log_is_taken &&
                          trimtab_log_step(zone->controller, seen, zone->scratch + before, MOST_STORED_BYTES - before,
                                           &length) == TRIMTAB_OK &&
                          write_whole(zone->log_file->fd, zone->scratch, before + length);
    ngx_err_t error = zone->log_is_taken ? 0 : ngx_errno;
    flock(zone->log_file->fd, LOCK_UN);
    zone->log_left.st_size += before + length;
    if (zone->log_continues)
        return NGX_OK;
    ngx_log_error(NGX_LOG_ERR, zone->timer.log, error, "trimtab zone \"%V\" cannot write to \"%V\"%s", &zone->name,
                  &zone->log_file->name, zone->log_is_taken ? ": another writer holds it" : "");
    return NGX_ERROR;
}
