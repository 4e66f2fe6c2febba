#include "host/layers/project/registry.h"

#include "host/base/config/folders.h"
#include "host/base/config/server_folder.h"
#include "host/base/json/value.h"
#include "host/layers/events/events.h"
#include "host/layers/sandbox/beacon.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct listing {
    struct server_visitor visitor;
    json_t *root;
    json_t *servers;
};

static bool add_recorded(struct server_visitor *visitor, const char *folder, pid_t pid)
{
    const struct listing *const listing = CONTAINER_OF(visitor, struct listing, visitor);
    char *const path = text_format("%s/record.json", folder);
    json_t *record = NULL;
    const bool read = server_folder_read(path, &record);
    if (json_equal(json_object_get(record, "root"), listing->root)) {
        json_object_del(record, "version");
        json_object_del(record, "root");
        json_object_set_new(record, "pid", json_integer(pid));
        json_object_set_new(record, "name", value_of_text(path_last_name(folder)));
        json_array_append(listing->servers, record);
    }
    json_decref(record);
    free(path);
    return read;
}

static void add_unrecorded(const char *root, json_t *servers)
{
    pid_t pids[BEACONS_MAX];
    for (size_t index = beacon_find(root, pids); index-- > 0;) {
        bool recorded = false;
        for (size_t other = 0; other < json_array_size(servers); other++) {
            const json_t *const pid = json_object_get(json_array_get(servers, other), "pid");
            recorded |= json_integer_value(pid) == pids[index];
        }
        if (!recorded) {
            json_array_append_new(
                servers, json_pack("{s:n,s:n,s:i}", "agent", "started", "pid", (int)pids[index]));
        }
    }
}

json_t *registry_list(const char *root)
{
    json_t *servers = json_array();
    struct listing listing = {{add_recorded}, value_of_text(root), servers};
    if (!server_folders_visit(&listing.visitor)) {
        log_error("%s/servers: cannot tell which servers run: %s; try again, as their user",
                  folders()->state, strerror(errno));
        json_decref(servers);
        servers = NULL;
    } else {
        add_unrecorded(root, servers);
    }
    json_decref(listing.root);
    return servers;
}

bool registry_join(const char *root)
{
    char *const path = text_format("%s/record.json", server_folder());
    char *const record = value_dump(
        json_pack("{s:i,s:o,s:o?,s:I}", "version", REGISTRY_VERSION, "root", value_of_text(root),
                  "agent", value_of_text(events_agent()), "started", (json_int_t)time(NULL)));
    const bool saved = server_folder_open() && locked_file_publish(path, bytes_of_text(record));
    if (!saved) {
        log_error("%s/servers: cannot record this server: %s; name another folder with --state-dir",
                  folders()->state, strerror(errno));
    }
    free(record);
    free(path);
    beacon_start(root);
    return saved;
}
