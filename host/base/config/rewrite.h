/* Turns an edited document back into text without reformatting what a person wrote. */
#ifndef HOST_BASE_CONFIG_REWRITE_H
#define HOST_BASE_CONFIG_REWRITE_H

#include "host/base/config/document.h"

/* The text of `document->root`, which the caller frees. Every value that is still as it was loaded
 * keeps its spelling and the space around it, and new ones follow their neighbours' layout. */
char *document_rewrite(const struct document *document);

#endif
