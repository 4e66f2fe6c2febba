/* Talking to a person: colour, text that is safe to show, and questions. */
#ifndef HOST_BASE_TEXT_TERMINAL_H
#define HOST_BASE_TEXT_TERMINAL_H

#include "runtime/base/buffer.h"

enum tone { TONE_PLAIN, TONE_STRONG, TONE_FAINT, TONE_GOOD, TONE_WARNING, TONE_BAD };

/* Prints to standard output with control characters escaped, and in colour if that is a terminal
 * and NO_COLOR is unset or empty. terminal_say also ends the line. */
void terminal_print(enum tone tone, const char *text);
void terminal_say(enum tone tone, const char *format, ...) PRINTF_LIKE(2, 3);

/* Sends what has been printed, by any means. Returns false once any of it has been lost. */
bool terminal_flush(void);

/* At exit. Returns false, after logging, if output was lost although its reader was there. */
bool terminal_finish(void);

/* Whether standard input is a terminal, and so someone can be asked. */
bool terminal_is_attended(void);

/* Asks on standard error. Only an answer of y or yes, in any case, gives true. */
bool terminal_confirm(const char *question);

#endif
