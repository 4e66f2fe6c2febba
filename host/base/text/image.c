#include "host/base/text/image.h"

#include <string.h>

enum format { FORMAT_PNG, FORMAT_JPEG, FORMAT_GIF, FORMAT_WEBP, FORMAT_NONE };

static bool has_at(struct bytes file, size_t offset, const char *mark)
{
    return file.length >= offset + strlen(mark) &&
           memcmp(file.data + offset, mark, strlen(mark)) == 0;
}

/* A number that lies past the end of the file reads as 0. */
static uint32_t number_at(struct bytes file, size_t offset, size_t size, bool is_big_endian)
{
    uint32_t number = 0;
    for (size_t index = 0; offset + size <= file.length && index < size; index++) {
        number = number << 8 |
                 (unsigned char)file.data[offset + (is_big_endian ? index : size - 1 - index)];
    }
    return number;
}

static enum format format_of(struct bytes file)
{
    return has_at(file, 0, "\x89PNG\r\n\x1a\n")                     ? FORMAT_PNG
           : has_at(file, 0, "\xff\xd8\xff")                        ? FORMAT_JPEG
           : has_at(file, 0, "GIF87a") || has_at(file, 0, "GIF89a") ? FORMAT_GIF
           : has_at(file, 0, "RIFF") && has_at(file, 8, "WEBP")     ? FORMAT_WEBP
                                                                    : FORMAT_NONE;
}

const char *image_media_type(struct bytes start)
{
    static const char *const types[] = {"image/png", "image/jpeg", "image/gif", "image/webp", NULL};
    return types[format_of(start)];
}

/* Walks the segments as far as the first start of frame, which is one of the markers C0 to CF.
 * Gives its offset, or the file's length. */
static size_t find_jpeg_frame(struct bytes file)
{
    for (size_t at = 2; has_at(file, at, "\xff");) {
        const uint32_t marker = number_at(file, at + 1, 1, true);
        if (marker >> 4 == 0xc && marker != 0xc4 && marker != 0xc8 && marker != 0xcc) {
            return at;
        }
        at += marker == 0xff ? 1 : 2 + number_at(file, at + 2, 2, true);
    }
    return file.length;
}

static struct image_size measure_jpeg(struct bytes file)
{
    const size_t at = find_jpeg_frame(file);
    return (struct image_size){number_at(file, at + 7, 2, true), number_at(file, at + 5, 2, true)};
}

static struct image_size measure_webp(struct bytes file)
{
    enum { FOURTEEN_BITS = 0x3fff };
    if (has_at(file, 12, "VP8X")) {
        return (struct image_size){number_at(file, 24, 3, false) + 1,
                                   number_at(file, 27, 3, false) + 1};
    }
    if (has_at(file, 12, "VP8L")) {
        const uint32_t both = number_at(file, 21, 4, false);
        return (struct image_size){(both & FOURTEEN_BITS) + 1, (both >> 14 & FOURTEEN_BITS) + 1};
    }
    return has_at(file, 12, "VP8 ")
               ? (struct image_size){number_at(file, 26, 2, false) & FOURTEEN_BITS,
                                     number_at(file, 28, 2, false) & FOURTEEN_BITS}
               : (struct image_size){0};
}

struct image_size image_measure(struct bytes file)
{
    switch (format_of(file)) {
    case FORMAT_PNG:
        if (has_at(file, 12, "IHDR")) {
            return (struct image_size){number_at(file, 16, 4, true), number_at(file, 20, 4, true)};
        }
        break;
    case FORMAT_JPEG:
        return measure_jpeg(file);
    case FORMAT_GIF:
        return (struct image_size){number_at(file, 6, 2, false), number_at(file, 8, 2, false)};
    case FORMAT_WEBP:
        return measure_webp(file);
    case FORMAT_NONE:
        break;
    }
    return (struct image_size){0};
}

/* Other data may follow the mark that ends an image; for a GIF, only NULs and line ends. */
bool image_is_whole(struct bytes file)
{
    switch (format_of(file)) {
    case FORMAT_PNG:
        return bytes_contain(file, bytes_of_text("IEND\xae\x42\x60\x82"));
    case FORMAT_JPEG: {
        /* A thumbnail, which has an end of its own, comes before the frame. */
        const size_t frame = find_jpeg_frame(file);
        return bytes_contain((struct bytes){file.data + frame, file.length - frame},
                             bytes_of_text("\xff\xd9"));
    }
    case FORMAT_GIF:
        while (strchr("\r\n", file.data[file.length - 1]) != NULL) {
            file.length--;
        }
        return file.data[file.length - 1] == ';';
    case FORMAT_WEBP:
        return number_at(file, 4, 4, false) <= file.length - 8;
    case FORMAT_NONE:
        break;
    }
    return false;
}
