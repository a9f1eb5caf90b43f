#include "lib/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/scratch_testing.h"
#include "lib/base/testing.h"

static struct error err;

static mode_t mode_of(const char *path)
{
    struct stat status;

    assert_int_equal(stat(path, &status), 0);
    return status.st_mode & 07777;
}

TEST(reading_stops_at_the_bound)
{
    auto_free char *text = xasprintf("%40000s", "end");
    auto_buffer struct buffer content = {0};

    scratch_write("long", text);
    assert_int_equal(file_read("long", 39999, &content, &err), -EFBIG);
    assert_null(content.data);
    assert_int_equal(file_read("absent", 1, &content, &err), -ENOENT);
    assert_contains(err.message, "open absent: No such file");
    assert_int_equal(file_read(".", 1, &content, &err), -EISDIR);
    assert_int_equal(file_read("long", 40000, &content, &err), 0);
    assert_string_equal(content.data, text);
}

static void collect(const char *bytes, size_t length, void *buffer)
{
    buffer_append(buffer, bytes, length);
}

TEST(a_file_of_several_pieces_is_scanned_copied_and_compared_to_its_end)
{
    auto_free char *text = xasprintf("%40000s", "end"), *other = xasprintf("%40000s", "enD");
    auto_buffer struct buffer content = {0};

    scratch_write("source", text);
    assert_false(file_equal("source", "copy"));
    assert_int_equal(file_copy("source", "copy", 0751, &err), 0);
    assert_int_equal(mode_of("copy"), 0751);
    assert_int_equal(file_scan("copy", collect, &content, &err), 0);
    assert_string_equal(content.data, text);
    assert_true(file_equal("source", "copy"));

    assert_int_equal(file_copy("absent", "copy", 0644, &err), -ENOENT);
    assert_int_equal(file_copy(".", "copy", 0644, &err), -EISDIR);
    assert_int_equal(file_scan(".", collect, &content, &err), -EISDIR);
    assert_true(file_equal("source", "copy"));

    scratch_write("other", other);
    assert_false(file_equal("source", "other"));
    assert_int_equal(truncate("copy", 32768), 0);
    assert_false(file_equal("source", "copy"));
    assert_false(file_equal("copy", "source"));
}

TEST(replacing_leaves_an_open_file_as_it_was)
{
    auto_buffer struct buffer content = {0};
    char old[4] = "";

    scratch_write("library", "old");
    auto_fd int fd = open("library", O_RDONLY | O_CLOEXEC);
    assert_int_equal(file_replace("library", "n\0w", 3, 0644, &err), 0);
    assert_int_equal(read(fd, old, 3), 3);
    assert_string_equal(old, "old");
    assert_int_equal(file_read("library", 3, &content, &err), 0);
    assert_memory_equal(content.data, "n\0w", 3);
}

TEST(a_failed_replacement_leaves_nothing_and_follows_no_link)
{
    auto_buffer struct buffer content = {0};

    scratch_write("directory/file", "kept");
    assert_int_equal(file_replace("directory", "x", 1, 0600, &err), -EISDIR);
    assert_int_equal(access("directory.tmp", F_OK), -1);

    assert_int_equal(symlink("directory/file", "target.tmp"), 0);
    assert_int_equal(file_replace("target", "x", 1, 0600, &err), -ELOOP);
    assert_int_equal(file_read("directory/file", 4, &content, &err), 0);
    assert_string_equal(content.data, "kept");
}

TEST(modes_ignore_the_umask_and_spare_what_exists)
{
    umask(077);
    assert_int_equal(file_make_directories("a", 0700, &err), 0);
    assert_int_equal(file_make_directories("a//b/c/", 0755, &err), 0);
    assert_int_equal(file_replace("a/file", "", 0, 0644, &err), 0);
    assert_int_equal(mode_of("a"), 0700);
    assert_int_equal(mode_of("a/b"), 0755);
    assert_int_equal(mode_of("a/b/c"), 0755);
    assert_int_equal(mode_of("a/file"), 0644);
    assert_int_equal(file_make_directories("a/file/d", 0755, &err), -EEXIST);
    assert_contains(err.message, "create directory a/file:");
}

TEST(removing_a_tree_follows_no_link)
{
    scratch_write("outside/file", "");
    scratch_write("tree/deep/file", "");
    assert_int_equal(symlink("../outside", "tree/link"), 0);
    assert_int_equal(symlink("outside", "link"), 0);
    assert_int_equal(file_remove_tree("tree", &err), 0);
    assert_int_equal(file_remove_tree("link", &err), 0);
    assert_int_equal(access("tree", F_OK), -1);
    assert_int_equal(access("outside/file", F_OK), 0);
    assert_int_equal(file_remove_tree("tree", &err), 0);
}

TEST(a_listing_is_sorted)
{
    auto_strings struct strings names = {0};

    scratch_write("listed/b", "");
    scratch_write("listed/.a", "");
    assert_int_equal(file_list("absent", &names, &err), -ENOENT);
    assert_int_equal(file_list("listed", &names, &err), 0);
    assert_int_equal(names.count, 2);
    assert_string_equal(names.items[0], ".a");
    assert_string_equal(names.items[1], "b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_stops_at_the_bound),
        cmocka_unit_test(a_file_of_several_pieces_is_scanned_copied_and_compared_to_its_end),
        cmocka_unit_test(replacing_leaves_an_open_file_as_it_was),
        cmocka_unit_test(a_failed_replacement_leaves_nothing_and_follows_no_link),
        cmocka_unit_test(modes_ignore_the_umask_and_spare_what_exists),
        cmocka_unit_test(removing_a_tree_follows_no_link),
        cmocka_unit_test(a_listing_is_sorted),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
