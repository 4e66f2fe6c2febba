/* Finds the credentials that only their place in a command line gives away, as in `mysql
 * -pPASSWORD` and `curl -u USER:PASSWORD`. Pure. */
#ifndef HOST_LAYERS_EVENTS_OPTIONS_H
#define HOST_LAYERS_EVENTS_OPTIONS_H

#include "runtime/base/buffer.h"

/* What the words so far say of the next one. */
enum option_value {
    OPTION_VALUE_PLAIN,
    OPTION_VALUE_USER,  /* It is secret if a password follows the user's name. */
    OPTION_VALUE_NAMED, /* `name` decides. */
    OPTION_VALUE_SECRET,
};

/* Zeroed at the start of each command. */
struct option_reader {
    const struct program_options *program; /* The latest one that a word has named. */
    enum option_value next;
    struct bytes name;
    bool is_setting; /* Bare words may be names and values, as after `npm config set`. */
};

/* Takes a command's next word, which must outlast the reader. Returns how many of its bytes are
 * not secret; all that follows them is. */
size_t options_read(struct option_reader *reader, struct bytes word);

#endif
