#include "host/base/text/columns.h"

#include "runtime/base/text.h"

#include <stdio.h>
#include <stdlib.h>

enum { GAP = 2 };

const char *table_format(struct table *table, const char *format, ...)
{
    struct buffer text = {0};
    BUFFER_FORMAT_ARGUMENTS(&text, format);
    strings_take(&table->texts, text.data);
    return text.data;
}

void table_add(struct table *table, struct row row)
{
    for (struct cell *cell = row.cells; cell < row.cells + TABLE_COLUMNS_MAX; cell++) {
        struct buffer safe = {0};
        text_append_escaped(&safe, bytes_of_text(cell->text != NULL ? cell->text : ""),
                            TEXT_ESCAPE_CONTROLS);
        cell->text = safe.length > 0 ? table_format(table, "%s", safe.data) : "";
        buffer_free(&safe);
    }
    table->rows = memory_resize(table->rows, (table->count + 1) * sizeof row);
    table->rows[table->count++] = row;
}

void table_head(struct table *table, const char *const *headings)
{
    struct row row = {0};
    for (size_t column = 0; headings[column] != NULL; column++) {
        row.cells[column] = (struct cell){headings[column], TONE_STRONG};
    }
    table_add(table, row);
}

static size_t characters_in(const char *text)
{
    size_t count = 0;
    for (; *text != '\0'; text++) {
        count += ((unsigned char)*text & 0xC0) != 0x80;
    }
    return count;
}

void table_print(struct table *table)
{
    size_t widths[TABLE_COLUMNS_MAX] = {0};
    for (size_t index = 0; index < table->count; index++) {
        for (size_t column = 0; column < TABLE_COLUMNS_MAX; column++) {
            const size_t width = characters_in(table->rows[index].cells[column].text);
            widths[column] = width > widths[column] ? width : widths[column];
        }
    }
    for (size_t index = 0; index < table->count; index++) {
        size_t padding = 0;
        for (size_t column = 0; column < TABLE_COLUMNS_MAX; column++) {
            const struct cell *const cell = &table->rows[index].cells[column];
            if (cell->text[0] != '\0') {
                printf("%*s", (int)padding, "");
                terminal_print(cell->tone, cell->text);
                padding = 0;
            }
            padding += widths[column] - characters_in(cell->text) + GAP;
        }
        putchar('\n');
        terminal_flush();
    }
    free(table->rows);
    strings_free(&table->texts);
    *table = (struct table){0};
}
