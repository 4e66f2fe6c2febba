#include "host/layers/host_tools/git/permits.h"

#include "host/base/config/document.h"
#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "runtime/base/locked_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { PERMITS_VERSION = 1 };

char *git_permits_folder(const char *root)
{
    return strcmp(root, GIT_EVERY_PROJECT) == 0 ? text_format("%s/git/every", folders()->state)
                                                : folders_state_entry("git", root);
}

char *git_permits_path(const char *folder)
{
    return text_format("%s/permits.json", folder);
}

static bool read_text(struct document *document, const json_t *object, const char *key, char **text)
{
    const char *const value = value_member(object, key, NULL);
    *text = value != NULL ? memory_copy_text(value) : NULL;
    return value != NULL ||
           document_reject(document, (struct place){object, key, 0},
                           "\"%s\" is damaged; remove the file, and run `sonbal allow` again", key);
}

static bool read_remote(struct document *document, const json_t *object, struct git_remote *remote)
{
    return read_text(document, object, "name", &remote->name) &&
           read_text(document, object, "repository", &remote->repository) &&
           document_texts(document, object, "urls", &remote->urls) &&
           document_texts(document, object, "spellings", &remote->spellings) &&
           document_texts(document, object, "push", &remote->branches) &&
           document_texts(document, object, "dependencies", &remote->dependencies) &&
           ((remote->urls.count > 1 && remote->urls.count == remote->spellings.count) ||
            document_reject(document, (struct place){object, "urls", 0},
                            "the URLs are damaged; remove the file, and run `sonbal allow` again"));
}

static bool read_document(struct document *document, struct git_permits *permits)
{
    json_t *remotes = NULL;
    json_t *signer = NULL;
    if (json_integer_value(json_object_get(document->root, "version")) != PERMITS_VERSION) {
        return document_reject(document, (struct place){document->root, "version", 0},
                               "this is not version %d of git's permits; upgrade Sonbal, or remove "
                               "the file and run `sonbal allow` again",
                               PERMITS_VERSION);
    }
    bool valid = document_array(document, document->root, "remotes", &remotes) &&
                 document_object(document, document->root, "signer", &signer);
    while (valid && permits->remote_count < size_min(json_array_size(remotes), GIT_REMOTES_MAX)) {
        const size_t index = permits->remote_count++;
        valid = read_remote(document, json_array_get(remotes, index), &permits->remotes[index]);
    }
    return valid &&
           (signer == NULL || (read_text(document, signer, "format", &permits->signer.format) &&
                               read_text(document, signer, "program", &permits->signer.program) &&
                               read_text(document, signer, "key", &permits->signer.key)));
}

char *git_permits_load(const char *folder, struct git_permits *permits)
{
    char *const path = git_permits_path(folder);
    struct document document;
    const bool valid =
        document_load(&document, path) && (!document.found || read_document(&document, permits));
    char *const problem = valid ? NULL : memory_copy_text(document.problem);
    if (!valid) {
        git_permits_free(permits);
    }
    document_free(&document);
    free(path);
    return problem;
}

char *git_permits_in_force(const char *root, struct git_permits *permits)
{
    char *const own = git_permits_folder(root);
    char *const shared = git_permits_folder(GIT_EVERY_PROJECT);
    char *problem = git_permits_load(own, permits);
    if (problem == NULL && permits->signer.format == NULL) {
        struct git_permits every = {0};
        problem = git_permits_load(shared, &every);
        permits->signer = every.signer;
        every.signer = (struct git_signer){0};
        git_permits_free(&every);
    }
    free(shared);
    free(own);
    return problem;
}

static json_t *exact_texts(const struct strings *texts)
{
    json_t *list = json_array();
    for (size_t index = 0; list != NULL && index < texts->count; index++) {
        if (json_array_append_new(list, json_string(texts->items[index])) != 0) {
            json_decref(list);
            list = NULL;
        }
    }
    return list;
}

json_t *git_permits_to_json(const struct git_permits *permits)
{
    const struct git_signer *const signer = &permits->signer;
    json_t *const remotes = json_array();
    json_t *const all = json_pack("{s:i,s:o}", "version", PERMITS_VERSION, "remotes", remotes);
    int failed = 0;
    for (size_t index = 0; index < permits->remote_count; index++) {
        const struct git_remote *const remote = &permits->remotes[index];
        failed |= json_array_append_new(
            remotes,
            json_pack("{s:s,s:s,s:o,s:o,s:o,s:o}", "name", remote->name, "repository",
                      remote->repository, "urls", exact_texts(&remote->urls), "spellings",
                      exact_texts(&remote->spellings), "push", exact_texts(&remote->branches),
                      "dependencies", exact_texts(&remote->dependencies)));
    }
    if (signer->format != NULL) {
        failed |= json_object_set_new(all, "signer",
                                      json_pack("{s:s,s:s,s:s}", "format", signer->format,
                                                "program", signer->program, "key", signer->key));
    }
    if (failed != 0) {
        json_decref(all);
        return NULL;
    }
    return all;
}

char *git_permits_save(const char *folder, const struct git_permits *permits)
{
    json_t *const all = git_permits_to_json(permits);
    if (all == NULL) {
        return memory_copy_text("a name, path or URL is not UTF-8; rename it");
    }
    char *const text = value_as_file(all, 1);
    char *const path = git_permits_path(folder);
    char *const problem =
        strlen(text) > DOCUMENT_BYTES_MAX
            ? text_format("%s would be over 1 MiB; give fewer patterns", path)
        : locked_file_replace(path, bytes_of_text(text), 0600)
            ? NULL
            : text_format("%s: cannot save it: %s; make room there", path, strerror(errno));
    free(path);
    free(text);
    json_decref(all);
    return problem;
}

struct git_remote *git_permits_find(struct git_permits *permits, const char *name)
{
    for (size_t index = 0; index < permits->remote_count; index++) {
        if (strcmp(permits->remotes[index].name, name) == 0) {
            return &permits->remotes[index];
        }
    }
    return NULL;
}

void git_remote_free(struct git_remote *remote)
{
    free(remote->name);
    free(remote->repository);
    strings_free(&remote->urls);
    strings_free(&remote->spellings);
    strings_free(&remote->branches);
    strings_free(&remote->dependencies);
    *remote = (struct git_remote){0};
}

void git_signer_free(struct git_signer *signer)
{
    free(signer->format);
    free(signer->program);
    free(signer->key);
    *signer = (struct git_signer){0};
}

void git_permits_free(struct git_permits *permits)
{
    while (permits->remote_count > 0) {
        git_remote_free(&permits->remotes[--permits->remote_count]);
    }
    git_signer_free(&permits->signer);
}
