#include "lib/kube/splitter.h"

#include "lib/base/testing.h"

/* In these, ' stands for ", and each piece that is found ends with |. */
static const struct split_case {
    const char *name;
    enum splitter_mode mode;
    const char *stream, *pieces, *envelope;
    int result;
} cases[] = {
    {"events end at their brace", SPLIT_EVENTS, "{'a':{}}\n{'b':[1]}\r\n", "{'a':{}}|{'b':[1]}|",
     "", 0},
    {"half an event waits", SPLIT_EVENTS, "{}\n{'a':", "{}|", "", 0},
    {"strings hide brackets", SPLIT_EVENTS, "{'}':']{'}", "{'}':']{'}|", "", 0},
    {"an escaped quote ends no string", SPLIT_EVENTS, "{'\\'}':1}", "{'\\'}':1}|", "", 0},
    {"an escaped backslash escapes nothing", SPLIT_EVENTS, "{'\\\\':1}{}", "{'\\\\':1}|{}|", "", 0},
    {"a proxy's page is refused", SPLIT_EVENTS, "<html>{}", "", "", -EBADMSG},
    {"so is a stray brace", SPLIT_EVENTS, "{}}{}", "{}|", "", -EBADMSG},
    {"a piece has a bound", SPLIT_EVENTS, "{'a':'45678901234567890123456789012345678901'}", "", "",
     -EMSGSIZE},
    {"items leave their list", SPLIT_ITEMS, "{'items':[{'a':[{}]}, {}]}", "{'a':[{}]}|{}|",
     "{'items':[]}", 0},
    {"metadata stays, before or after", SPLIT_ITEMS, "{'m':{'a':{}},'items':[{}],'n':{'b':[]}}",
     "{}|", "{'m':{'a':{}},'items':[],'n':{'b':[]}}", 0},
    {"a list may be empty", SPLIT_ITEMS, "{'items':null}", "", "{'items':null}", 0},
    {"the bound is not on the sum", SPLIT_ITEMS,
     "{'i':[{'a':'567890123456789'},{'b':'567890123456789'}]}",
     "{'a':'567890123456789'}|{'b':'567890123456789'}|", "{'i':[]}", 0},
    {"a list that is cut stays open", SPLIT_ITEMS, "{'items':[{},{", "{}|", "{'items':[", 0},
};

static char *with_quotes(const char *text)
{
    char *copy = xstrdup(text);

    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

static int collect(const char *bytes, size_t length, void *pieces, struct error *err)
{
    (void)err;
    buffer_printf(pieces, "%.*s|", (int)length, bytes);
    return 0;
}

static void check(const struct split_case *row, size_t read_size)
{
    auto_free char *stream = with_quotes(row->stream), *pieces = with_quotes(row->pieces);
    auto_free char *envelope = with_quotes(row->envelope);
    struct splitter splitter = {.mode = row->mode, .max_bytes = 40};
    auto_buffer struct buffer found = {0};
    struct error err;
    int result = 0;

    for (size_t at = 0; at < strlen(stream) && result == 0; at += read_size)
        result = splitter_feed(&splitter, stream + at, strnlen(stream + at, read_size), collect,
                               &found, &err);
    assert_row(row->name, result == row->result);
    assert_row(row->name, text_equal(buffer_text(&found), pieces));
    assert_row(row->name, text_equal(buffer_text(&splitter.envelope), envelope));
    splitter_done(&splitter);
}

TEST(the_pieces_are_the_same_at_every_size_of_read)
{
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        for (size_t read_size = 1; read_size <= strlen(cases[i].stream); read_size++)
            check(&cases[i], read_size);
}

static int refuse(const char *bytes, size_t length, void *calls, struct error *err)
{
    (void)bytes, (void)length;
    ++*(int *)calls;
    return error_set(err, EIO, "refused");
}

TEST(nothing_follows_a_piece_that_failed)
{
    struct splitter splitter = {.mode = SPLIT_EVENTS, .max_bytes = 40};
    struct error err;
    int calls = 0;

    assert_int_equal(splitter_feed(&splitter, "{}{}", 4, refuse, &calls, &err), -EIO);
    assert_int_equal(calls, 1);
    splitter_done(&splitter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_pieces_are_the_same_at_every_size_of_read),
        cmocka_unit_test(nothing_follows_a_piece_that_failed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
