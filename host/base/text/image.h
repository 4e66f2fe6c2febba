/* Recognises the image formats that models can look at. These are pure functions. */
#ifndef HOST_BASE_TEXT_IMAGE_H
#define HOST_BASE_TEXT_IMAGE_H

#include "runtime/base/buffer.h"

#include <stdint.h>

struct image_size {
    uint32_t width;
    uint32_t height;
};

/* The media type that a file's first bytes declare, for PNG, JPEG, GIF and WebP; or NULL. */
const char *image_media_type(struct bytes start);

/* The size in pixels that a whole file's header gives, or zeros if it has no such header. */
struct image_size image_measure(struct bytes file);

/* Whether a file has the end that its format requires. The pixels are not decoded. */
bool image_is_whole(struct bytes file);

#endif
