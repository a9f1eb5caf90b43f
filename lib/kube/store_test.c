#include "lib/kube/store.h"

#include "lib/base/testing.h"

/* A script is a row of words. In "a5", "a" is an object's name and 5 its version; "A" is the same
 * name with another UID.
 *
 *   [ a5 b6 ]9   a list at version 9, which ends with "]" or breaks off with "!"
 *   +a5  -a5     the watch reports a change, or a deletion
 *   ^9           a bookmark
 *   <a5          we absorb a reply
 */
static const struct {
    const char *name, *script;
    const char *changes, *cache;
    int64_t position;
} cases[] = {
    {"a list adds its objects", "[ a1 b2 ]3", "+a1 +b2", "a1 b2", 3},
    {"but not before it is whole", "[ a1 b2", "", "", 0},
    {"the watch adds, changes and deletes", "[ ]1 +a2 +a3 -a4", "+a2 ~a3 -a3", "", 4},
    {"versions compare as numbers", "[ a9 ]9 +a10", "+a9 ~a10", "a10", 10},
    {"a bookmark only moves the position", "[ a1 ]1 ^7", "+a1", "a1", 7},
    {"deleting what we never had is silent", "[ ]1 -a2", "", "", 2},
    {"a new UID is a deletion and an addition", "[ a1 ]1 +A2", "+a1 -a1 +A2", "A2", 2},

    {"a relist is silent on what is unchanged", "[ a1 b2 ]2 [ a1 b5 ]6", "+a1 +b2 ~b5", "a1 b5", 6},
    {"it deletes what it lacks, first", "[ a1 ]1 [ b5 ]6", "+a1 -a1 +b5", "b5", 6},
    {"it sees a name that was reused", "[ a1 ]1 [ A5 ]6", "+a1 -a1 +A5", "A5", 6},
    {"a broken list frees nothing", "[ a1 b2 ]2 [ A5 !", "+a1 +b2", "a1 b2", 2},
    {"and leaves nothing to the next", "[ a1 ! [ b2 ]3", "+b2", "b2", 3},

    {"a reply counts at once, but is no position", "[ ]1 <a5", "+a5", "a5", 1},
    {"the watch skips up to a reply", "[ a1 ]1 <a5 +a3 +a5 +a6", "+a1 ~a5 ~a6", "a6", 6},
    {"replies may come out of order", "[ ]1 <a5 <a4", "+a5", "a5", 1},
    {"a late reply revives nothing", "[ ]1 +a2 -a3 <a2", "+a2 -a2", "", 3},
    {"nor does one that a list has passed", "[ ]5 <a4", "", "", 5},
    {"the old UID's end spares the new", "[ a1 ]1 <A5 -a3 +A5", "+a1 -a1 +A5", "A5", 5},
    {"the write that ends an object is its end", "[ a1 ]1 <a5 -a5", "+a1 ~a5 -a5", "", 5},
    {"a list spares what was made after it", "[ <a7 ]5", "+a7", "a7", 5},
    {"and what was changed after it", "[ a1 ]1 [ a3 <a7 ]5", "+a1 ~a7", "a7", 5},
    {"it overrules an older reply", "[ a1 ]1 [ a4 <a3 <b2 ]5", "+a1 ~a3 +b2 -b2 ~a4", "a4", 5},
    {"it does not repeat an equal one", "[ a1 ]1 [ a4 <a4 ]5", "+a1 ~a4", "a4", 5},

    {"after a restore the list is the truth", "[ a8 b9 c1 ]9 [ a2 c1 ]3 +a4",
     "+a8 +b9 +c1 -b9 ~a2 ~a4", "a4 c1", 4},
};

static void add_word(struct buffer *words, const char *sign, const char *word)
{
    buffer_printf(words, "%s%s%s", words->length ? " " : "", sign, word);
}

static void *decode(const json_t *object)
{
    return json_dup_at(object, "word");
}

static void on_changed(void *old, void *new, void *changes)
{
    add_word(changes, !old ? "+" : new ? "~" : "-", new ? new : old);
}

static json_t *object_of(const char *word)
{
    const char name[] = {(char)(*word | ' '), '\0'}, uid[] = {*word, '\0'};

    return json_build("{ss s{ss ss ss}}", "word", word, "metadata", "name", name, "uid", uid,
                      "resourceVersion", word + 1);
}

static void play(struct store *store, const char *word)
{
    auto_json json_t *object = object_of(word + (strchr("+-<", *word) != NULL));

    if (*word == '+')
        assert_true(store_update(store, object));
    else if (*word == '-')
        assert_true(store_delete(store, object));
    else if (*word == '^')
        assert_true(store_bookmark(store, object));
    else if (*word == '<')
        store_absorb(store, object);
    else if (*word == ']')
        store_commit(store, store_version_of(object));
    else if (*word == '!')
        store_discard(store);
    else if (*word != '[')
        assert_true(store_stage(store, object));
}

TEST(the_newer_state_holds)
{
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_buffer struct buffer changes = {0}, cache = {0};
        const struct informer_config config = {
            .decode = decode, .free = free, .changed = on_changed, .data = &changes};
        struct store store = {.config = &config};
        auto_free char *script = xstrdup(cases[i].script);
        const char *object;

        for (char *rest = script, *word; (word = strsep(&rest, " "));)
            play(&store, word);
        map_foreach(object, cursor, &store.objects)
            add_word(&cache, "", object);
        assert_row(cases[i].name, store.position == cases[i].position);
        store_done(&store);
        assert_row(cases[i].name, text_equal(buffer_text(&changes), cases[i].changes));
        assert_row(cases[i].name, text_equal(buffer_text(&cache), cases[i].cache));
    }
}

TEST(what_cannot_be_placed_is_not_cached)
{
    const struct informer_config config = {.namespace = "ours", .decode = decode, .free = free};
    struct store store = {.config = &config};
    auto_json json_t *status = json_build("{ss s{}}", "kind", "Status", "metadata");
    auto_json json_t *opaque = object_of("axyz"), *object = object_of("a5");

    assert_false(store_update(&store, status));
    assert_false(store_stage(&store, opaque));
    assert_false(store_bookmark(&store, NULL));
    store_absorb(&store, NULL);
    json_object_set_new(json_at(object, "metadata"), "namespace", json_string("theirs"));
    store_absorb(&store, object);
    assert_int_equal(map_count(&store.objects), 0);

    json_object_set_new(json_at(object, "metadata"), "namespace", json_string("ours"));
    store_absorb(&store, object);
    assert_string_equal(map_get(&store.objects, "ours/a"), "a5");
    store_done(&store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_newer_state_holds),
        cmocka_unit_test(what_cannot_be_placed_is_not_cached),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
