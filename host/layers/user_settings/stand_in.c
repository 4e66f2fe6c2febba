#include "host/layers/user_settings/stand_in.h"

#include "host/base/text/quote.h"

char *stand_in_script(const char *program, const char *cure)
{
    struct buffer script = {0};
    buffer_append_text(&script, "#!/bin/sh\n");
    if (program != NULL) {
        buffer_append_text(&script, "program=");
        quote_for_shell(&script, program);
        buffer_append_text(&script, "\n[ ! -x \"$program\" ] || exec \"$program\" \"$@\"\n");
    }
    buffer_append_text(&script, "printf 'sonbal: %s\\n' ");
    quote_for_shell(&script, cure);
    buffer_append_text(&script, " >&2\nexit 127\n");
    return script.data;
}
