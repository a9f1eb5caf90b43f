/* No entry point of the driver has been overlooked. */

#include "cuda/node_testing.h"
#include "lib/base/text.h"

static const char *const entries[] = {
#define ENTRY(name) #name,
#include "cuda/cuda_entries.h"
};

/* Both have each name on a line of its own, the first included. */
static char *hooks, *unhooked;

static int load(void **state)
{
    unhooked = xstrdup(node_shell(0, "echo; grep -v '^#' cuda/limiter/unhooked | xargs -n 1"));
    node_setup(state);

    /* Hooks are the strong symbols. */
    hooks =
        xstrdup(node_shell(0, "echo; nm -D build/lib/limiter/libcuda.so.1 | sed -n 's/.* T //p'"));
    return node_teardown(state);
}

static int unload(void **state)
{
    (void)state;
    free(hooks);
    free(unhooked);
    return 0;
}

static bool lists(const char *list, const char *name, size_t length)
{
    auto_free char *line = xasprintf("\n%.*s\n", (int)length, name);
    return strstr(list, line);
}

TEST(every_entry_point_is_either_hooked_or_listed_with_a_reason)
{
    int faults = 0;
    for (const char *const *entry = entries; entry < entries + ARRAY_SIZE(entries); entry++) {
        bool hooked = lists(hooks, *entry, strlen(*entry));
        if (hooked != lists(unhooked, *entry, strcspn(*entry, "_")))
            continue;
        print_error("%s is %s in cuda/limiter/unhooked\n", *entry,
                    hooked ? "hooked, yet" : "neither hooked nor");
        faults++;
    }
    assert_true(ARRAY_SIZE(entries) > 600);
    assert_int_equal(faults, 0);
}

TEST(every_listed_call_exists)
{
    auto_buffer struct buffer calls = {0};
    for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
        buffer_printf(&calls, "\n%.*s\n", (int)strcspn(entries[i], "_"), entries[i]);

    for (const char *name = unhooked + 1; *name; name = strchr(name, '\n') + 1)
        if (!lists(buffer_text(&calls), name, strcspn(name, "\n")))
            fail_msg("no header declares %.*s", (int)strcspn(name, "\n"), name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_entry_point_is_either_hooked_or_listed_with_a_reason),
        cmocka_unit_test(every_listed_call_exists),
    };
    return cmocka_run_group_tests(tests, load, unload);
}
