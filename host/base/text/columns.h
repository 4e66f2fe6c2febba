/* Rows of text in aligned columns, for a person. A zeroed table is empty. */
#ifndef HOST_BASE_TEXT_COLUMNS_H
#define HOST_BASE_TEXT_COLUMNS_H

#include "host/base/text/terminal.h"

enum { TABLE_COLUMNS_MAX = 6 };

/* A cell with no text is empty. */
struct cell {
    const char *text;
    enum tone tone;
};

struct row {
    struct cell cells[TABLE_COLUMNS_MAX];
};

struct table {
    struct row *rows;
    size_t count;
    struct strings texts;
};

/* Copies the row's texts. */
void table_add(struct table *table, struct row row);

/* Adds a row of headings, from a list that ends with NULL. */
void table_head(struct table *table, const char *const *headings);

/* Returns formatted text for a cell, which lasts as long as the table. */
const char *table_format(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);

/* Prints the table to standard output, and leaves it empty. */
void table_print(struct table *table);

#endif
