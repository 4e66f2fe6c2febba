#include "host/cli/init/setup.h"

#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "host/base/text/terminal.h"
#include "host/layers/project/openings.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/base/log.h"

#include <stdlib.h>

const struct policy *setup_policy(const struct setup *setup)
{
    const struct sandbox_status sandbox = sandbox_inspect(setup->root);
    if (sandbox.state != SANDBOX_ACTIVE) {
        log_error("%s", sandbox.problem);
        log_error(
            "a project needs a working sandbox; once that is mended, run `sonbal init` again");
        return NULL;
    }
    return sandbox.policy;
}

void offer_add_rule(struct offer *offer, const char *effect, const struct strings *paths)
{
    if (paths->count == 0) {
        return;
    }
    offer->entry = offer->entry != NULL ? offer->entry : json_object();
    if (json_object_get(offer->entry, "rules") == NULL) {
        json_object_set_new(offer->entry, "rules", json_array());
    }
    json_array_append_new(json_object_get(offer->entry, "rules"),
                          json_pack("{s:s,s:o,s:s}", "capability", "fs_read", "match",
                                    value_of_texts(paths), "effect", effect));
}

bool setup_offer(const struct setup *setup, struct offer offer)
{
    bool fine = true;
    if (offer.lines.count > 0) {
        char *const path = folders_config_file("sandbox");
        terminal_say(TONE_STRONG, "Settings in %s can let this project's commands:", path);
        free(path);
        for (size_t index = 0; index < offer.lines.count; index++) {
            terminal_say(TONE_PLAIN, "  %s", offer.lines.items[index]);
        }
        if (invocation_value(setup->invocation, "yes") != NULL ||
            (terminal_is_attended() && terminal_confirm("Write them?"))) {
            fine = openings_add(setup->root, offer.entry, offer.general);
        } else {
            terminal_say(TONE_PLAIN, "They were not written; `sonbal init --yes` writes them.");
        }
    }
    strings_free(&offer.lines);
    json_decref(offer.entry);
    json_decref(offer.general);
    return fine;
}
