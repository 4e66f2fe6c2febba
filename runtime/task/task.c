#include "runtime/task/task.h"

#include "runtime/base/text.h"

#include <stdio.h>
#include <string.h>

void ending_add_detail(struct ending *ending, const char *text)
{
    const size_t used = strlen(ending->detail);
    const size_t room = sizeof ending->detail - used;
    if (text[0] != '\0' && room > 2 + TEXT_CONTEXT) {
        snprintf(ending->detail + used, room, "%s%.*s", used > 0 ? " " : "",
                 (int)text_fit(bytes_of_text(text), room - 2), text);
    }
}
