#include "helpers/history/selection.h"

#include "helpers/history/store.h"
#include "host/layers/history/project.h"

#include <fnmatch.h>
#include <inttypes.h>

char *selection_read(struct selection *selection, const json_t *request)
{
    *selection = (struct selection){.paths = project_decode_all(json_object_get(request, "paths"))};
    const int64_t named = project_number(request, "step");
    const int64_t number = named != 0 ? named : steps_latest_by_client();
    struct step *const first = &selection->first;
    if (number == 0) {
        return memory_copy_text("no client has changed a file yet; `sonbal history` lists the "
                                "steps, and any of them can be named");
    }
    if (!steps_find_from(number, first)) {
        return text_format("there is no step %" PRId64 "; `sonbal history` lists the steps",
                           number);
    }
    if (first->number > number) {
        return text_format("step %" PRId64 " was dropped to make room; the oldest is now %" PRId64,
                           number, first->number);
    }
    if (first->number < number) {
        return text_format("step %" PRId64 " was merged into step %" PRId64 " to make room; name "
                           "that one, and add -- PATH for only a part of it",
                           number, first->number);
    }
    selection->last = project_number(request, "until");
    if (selection->last == 0) {
        selection->last = json_is_true(json_object_get(request, "since"))
                              ? STORE_NUMBER("SELECT max(step) FROM steps", "")
                              : number;
    }
    return NULL;
}

bool selection_has_path(const struct strings *paths, const char *path)
{
    for (size_t index = 0; index < paths->count; index++) {
        const char *const wanted = paths->items[index];
        const size_t length = strlen(wanted);
        if (length == 0 ||
            (strncmp(path, wanted, length) == 0 && (path[length] == '\0' || path[length] == '/')) ||
            (strchr(wanted, '*') != NULL && fnmatch(wanted, path, 0) == 0)) {
            return true;
        }
    }
    return paths->count == 0;
}

char *selection_check_paths(const struct selection *selection)
{
    for (size_t index = 0; index < selection->paths.count; index++) {
        const struct strings one = {.items = &selection->paths.items[index], .count = 1};
        sqlite3_stmt *const rows =
            store_query("SELECT path FROM changes WHERE step BETWEEN ? AND ?", "ii",
                        selection->first.number, selection->last);
        bool fits = false;
        while (!fits && store_next(rows)) {
            fits = selection_has_path(&one, store_text(rows, 0));
        }
        sqlite3_reset(rows);
        if (!fits) {
            return text_format("step %" PRId64 "%s did not change %s, so nothing was undone; check "
                               "the path, or find its step with `sonbal history`",
                               selection->first.number,
                               selection->last > selection->first.number ? " and the later ones"
                                                                         : "",
                               one.items[0]);
        }
    }
    return NULL;
}

void selection_free(struct selection *selection)
{
    json_decref(selection->first.details);
    strings_free(&selection->paths);
}
