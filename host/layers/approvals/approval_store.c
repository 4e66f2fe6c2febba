#include "host/layers/approvals/approval_store.h"

#include "host/base/config/folders.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct names {
    char *open;
    char *approved;
    char *denied;
};

static char *approval_store_folder(void)
{
    return text_format("%s/approvals", folders()->state);
}

static struct names names_of(const char *id)
{
    return (struct names){
        text_format("%s/approvals/%s.json", folders()->state, id),
        text_format("%s/approvals/%s.approved", folders()->state, id),
        text_format("%s/approvals/%s.denied", folders()->state, id),
    };
}

static void names_free(const struct names *names)
{
    free(names->open);
    free(names->approved);
    free(names->denied);
}

int approval_store_put(const char *id, struct bytes question)
{
    char *const folder = approval_store_folder();
    const struct names names = names_of(id);
    const int held = io_make_folders(folder, 0700) ? locked_file_publish(names.open, question) : -1;
    names_free(&names);
    free(folder);
    return held;
}

enum approval_outcome approval_store_collect(const char *id, bool last)
{
    const struct names names = names_of(id);
    enum approval_outcome outcome = APPROVAL_PENDING;
    if ((last ? unlink(names.open) : access(names.open, F_OK)) != 0) {
        outcome = unlink(names.approved) == 0 ? APPROVAL_APPROVED : APPROVAL_DENIED;
        unlink(names.denied);
    }
    names_free(&names);
    return outcome;
}

static json_int_t asked_at(const json_t *question)
{
    return json_integer_value(json_object_get(question, "asked_ms"));
}

static void insert_in_order(json_t *list, json_t *question)
{
    size_t index = json_array_size(list);
    while (index > 0 && asked_at(json_array_get(list, index - 1)) > asked_at(question)) {
        index--;
    }
    json_array_insert(list, index, question);
}

/* Adds the file's question if that is open. Returns false and sets errno. */
static bool take_question(const char *path, bool is_open, json_t *list)
{
    const enum locked_file_writer writer = locked_file_writer_of(path);
    if (writer == WRITER_UNKNOWN) {
        return error_is_out_of_reach(errno);
    }
    if (writer == WRITER_GONE) {
        unlink(path);
        return true;
    }
    struct buffer text = {0};
    const bool read = !is_open || locked_file_read(path, &text);
    json_t *const question = read ? json_loadb(buffer_text(&text), text.length, 0, NULL) : NULL;
    if (json_is_string(json_object_get(question, "id"))) {
        insert_in_order(list, question);
    }
    json_decref(question);
    buffer_free(&text);
    return read;
}

json_t *approval_store_list(void)
{
    char *const folder = approval_store_folder();
    struct strings files = {0};
    json_t *list = json_array();
    bool listed = locked_file_list(folder, &files);
    for (size_t index = 0; listed && index < files.count; index++) {
        char *const path = text_format("%s/%s", folder, files.items[index]);
        const char *const suffix = strchr(files.items[index], '.');
        /* A name with two dots is a draft, which is not held at first. */
        if (suffix != NULL && strchr(suffix + 1, '.') == NULL) {
            listed = take_question(path, strcmp(suffix, ".json") == 0, list);
        }
        free(path);
    }
    if (!listed) {
        log_error("%s: cannot read the questions: %s; try again, as the server's user", folder,
                  strerror(errno));
        json_decref(list);
        list = NULL;
    }
    strings_free(&files);
    free(folder);
    return list;
}

static enum locked_file_writer asker_of(const char *id, const struct names *names)
{
    const bool is_id =
        strlen(id) == APPROVAL_ID_LENGTH && id[strspn(id, "0123456789abcdef")] == '\0';
    return is_id ? locked_file_writer_of(names->open) : WRITER_GONE;
}

bool approval_store_is_open(const char *id)
{
    const struct names names = names_of(id);
    const bool open = asker_of(id, &names) != WRITER_GONE;
    names_free(&names);
    return open;
}

bool approval_store_answer(const char *id, bool approve)
{
    const struct names names = names_of(id);
    const enum locked_file_writer asker = asker_of(id, &names);
    const bool answered =
        asker == WRITER_LIVES && rename(names.open, approve ? names.approved : names.denied) == 0;
    const int error = asker == WRITER_GONE ? ENOENT : errno;
    names_free(&names);
    errno = error;
    return answered;
}
