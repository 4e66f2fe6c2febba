/* The part of `sonbal status` that is about no one project: the servers that are reached from
 * elsewhere, this user's and the packaged services', and whether the tunnel is connected. */
#ifndef HOST_CLI_SERVICE_OVERVIEW_H
#define HOST_CLI_SERVICE_OVERVIEW_H

#include <jansson.h>

/* Sets `services`, `closed_folders` and `tunnel` in `status`, and adds to the array `answers` what
 * each server in this user's state folder said of itself. Returns the exit status that the tunnel
 * calls for. Blocks. */
int overview_describe(json_t *status, json_t *answers);

/* Prints those members, if there is anything to say. */
void overview_print(const json_t *status);

#endif
