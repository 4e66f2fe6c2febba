#include "host/core/tools/core_tools.h"

#include "host/base/config/folders.h"
#include "host/base/config/settings.h"
#include "host/base/json/value.h"
#include "host/core/work/layer.h"

static void describe_roots(struct result *result)
{
    const struct strings *const allowed = &settings()->allowed_roots;
    const struct workspace *const locked = workspace_locked();
    if (locked != NULL || settings()->any_root) {
        const char *const root = locked != NULL ? locked->root.path : folders()->working;
        result_set(result, "roots", json_pack("[o]", value_of_text(root)));
        result_note(result,
                    locked != NULL ? "root: %s (the only one)"
                                   : "roots: any; the server started in %s",
                    root);
        return;
    }
    result_set(result, "roots", value_of_texts(allowed));
    result_say(result, "allowed roots, with what is under them:%s",
               allowed->count > 0 ? "" : " none");
    for (size_t index = 0; index < allowed->count; index++) {
        result_say(result, "  %s", allowed->items[index]);
    }
}

static void handle(struct call *call)
{
    const unsigned used = work_slots_used();
    const unsigned total = settings()->max_work_slots;
    struct result result = result_make("ok");
    result_set_text(&result, "version", SONBAL_VERSION);
    result_set(&result, "slots", json_pack("{s:i,s:i}", "used", (int)used, "total", (int)total));
    result_set_text(&result, "sandbox", "off");
    result_say(&result, "ok: sonbal %s, %u of %u work slots in use", SONBAL_VERSION, used, total);
    describe_roots(&result);
    for (const struct layer *const *layer = layers_in_use(); *layer != NULL; layer++) {
        if ((*layer)->describe_server != NULL) {
            (*layer)->describe_server(&result);
        }
    }
    result_say(&result, "sandbox: %s", value_member(result.fields, "sandbox", NULL));
    call_finish(call, result);
}

static const struct field fields[] = {
    {"version", .type = FIELD_TEXT},
    {"slots", .type = FIELD_OBJECT},
    {"sandbox", .type = FIELD_TEXT},
    {"roots", .type = FIELD_TEXT, .is_list = true},
    {0},
};

const struct tool tool_ping = {
    .name = "ping",
    .title = "Check the server",
    .description = "Shows the version, free work slots, sandbox state and the folders that you "
                   "can work in. Call it first if you do not know which root to use.",
    .effect = TOOL_READS,
    .parameters = (const struct parameter *const[]){NULL},
    .fields = fields,
    .handle = handle,
};
