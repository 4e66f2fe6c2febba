/* The seven tools, with real keepers and processes, in a program that has no layer and no command
 * line. meson links it with all of host/base and host/core, and with nothing else of host/. */
#include "host/base/config/folders.h"
#include "host/core/server/core.h"
#include "host/core/tools/tool.h"
#include "runtime/base/signals.h"
#include "runtime/keeper/keeper.h"
#include "runtime/task/wire.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <uv.h>

static char folder[] = "/tmp/sonbal-core-XXXXXX";
static json_t *answer;

static void on_finished(struct call *call, const struct result *result)
{
    (void)call;
    answer = json_deep_copy(result->fields);
    json_object_set_new(answer, "text", json_string(buffer_text(&result->text)));
}

/* Takes `arguments`, and leaves the result in `answer`. */
static void call_tool(const char *name, json_t *arguments)
{
    struct call call = {
        .tool = tools_find(name), .arguments = arguments, .on_finished = on_finished};
    assert_non_null(call.tool);
    json_decref(answer);
    answer = NULL;
    call_start(&call);
    json_decref(arguments);
    while (answer == NULL) {
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    }
}

static const char *field(const char *name)
{
    const char *const value = json_string_value(json_object_get(answer, name));
    if (value == NULL) {
        fail_msg("there is no %s in %s", name, json_dumps(answer, 0));
    }
    return value;
}

static void the_core_lists_seven_tools(void **state)
{
    (void)state;
    const struct bytes text = tools_list();
    json_t *const list = json_loadb(text.data, text.length, 0, NULL);
    assert_int_equal(json_array_size(list), 7);
    json_decref(list);
}

static void the_seven_tools_work_without_any_layer(void **state)
{
    (void)state;
    call_tool("ping", json_object());
    assert_string_equal(field("status"), "ok");
    assert_string_equal(field("sandbox"), "off");

    char *const root = text_format("%s/root", folder);
    assert_int_equal(mkdir(root, 0700), 0);
    call_tool("rotate_workspace_token", json_pack("{s:s}", "root", root));
    call_tool("rotate_workspace_token",
              json_pack("{s:s,s:s}", "root", root, "operation_id", field("operation_id")));
    char *const token = memory_copy_text(field("workspace_token"));

    call_tool("run_process", json_pack("{s:s,s:[sss]}", "workspace_token", token, "argv", "sh",
                                       "-c", "echo $((6 * 7))nd >note; exit 3"));
    assert_string_equal(field("status"), "exited");
    assert_int_equal(json_integer_value(json_object_get(answer, "exit_code")), 3);

    call_tool("read_file", json_pack("{s:s,s:s}", "workspace_token", token, "path", "note"));
    assert_non_null(strstr(field("text"), "42nd"));

    call_tool("start_process",
              json_pack("{s:s,s:[ss]}", "workspace_token", token, "argv", "sleep", "60"));
    char *const job = memory_copy_text(field("job_id"));
    call_tool("poll_process", json_pack("{s:s,s:i}", "job_id", job, "wait_ms", 0));
    assert_string_equal(field("status"), "running");
    call_tool("cancel_process", json_pack("{s:s}", "job_id", job));
    call_tool("poll_process", json_pack("{s:s,s:i}", "job_id", job, "wait_ms", 10000));
    assert_string_equal(field("status"), "cancelled");
    free(job);
    free(token);
    free(root);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

int main(int count, char **arguments)
{
    if (count > 0 && strcmp(arguments[0], KEEPER_NAME) == 0) {
        return keeper_main(arguments);
    }
    signals_prepare();
    if (mkdtemp(folder) == NULL || setenv("HOME", folder, 1) != 0) {
        abort();
    }
    char *const own = text_format("%s/sonbal", folder);
    if (mkdir(own, 0700) != 0 || !folders_open(own, own) || core_open() != NULL) {
        abort();
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_core_lists_seven_tools),
        cmocka_unit_test(the_seven_tools_work_without_any_layer),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    core_close();
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    free(own);
    return failures;
}
