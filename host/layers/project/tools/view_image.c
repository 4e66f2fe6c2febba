#include "host/layers/project/tools/project_tools.h"

#include "host/base/text/image.h"
#include "host/core/tools/file.h"
#include "host/core/tools/launch.h"

#include <inttypes.h>

enum { IMAGE_BYTES_MAX = 5 * 1024 * 1024 };

static struct result describe(const struct work *work, const struct file_answer *answer,
                              struct bytes content, size_t amount)
{
    (void)amount;
    if (answer->status != FILE_OK) {
        return file_failure(work, answer);
    }
    const char *const path = work->arguments.items[0];
    const char *const type = image_media_type(content);
    if (type == NULL) {
        return result_error("not_image",
                            "%s is not a PNG, JPEG, GIF or WebP image; convert it to one with a "
                            "command, or read it with read_file",
                            path);
    }
    if (!answer->at_end) {
        return result_error("file_too_large",
                            "%s has %" PRIu64 " bytes, and view_image takes up to 5 MiB; make a "
                            "smaller copy with a command",
                            path, answer->file_size);
    }
    /* A client's model service may refuse the whole conversation over one image that is broken. */
    const struct image_size size = image_measure(content);
    if (size.width == 0 || size.height == 0 || !image_is_whole(content)) {
        return result_error("not_image",
                            "%s starts as an image (%s) does, but it is damaged or cut short; "
                            "wait until it has been written, or make it again",
                            path, type);
    }
    struct result result = result_make("ok");
    result_say(&result, "ok: %s, %s, %" PRIu32 " x %" PRIu32 " pixels, %zu bytes", path, type,
               size.width, size.height, content.length);
    result.image = content;
    return result;
}

static void handle(struct call *call)
{
    struct work *const work = file_create(call, FILE_READ, IMAGE_BYTES_MAX + ENCODING_BYTES_MAX);
    work->options.file.maximum_bytes = IMAGE_BYTES_MAX;
    file_run(call, work, describe);
}

const struct tool tool_view_image = {
    .name = "view_image",
    .title = "Look at an image",
    .description = "Shows you a PNG, JPEG, GIF or WebP file of up to 5 MiB, such as a screenshot.",
    .effect = TOOL_READS,
    .parameters =
        (const struct parameter *const[]){&parameter_workspace_token, &parameter_path, NULL},
    .has_no_fields = true,
    .handle = handle,
};
