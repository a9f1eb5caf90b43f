#include "cli/trace.h"

#include <inttypes.h>

#include "cli/csv.h"
#include "lib/api/gpunode.h"

#define MAX_AMOUNT INT64_C(1000000000)

/* Both files begin alike. */
enum column {
    COLUMN_CPU,
    COLUMN_MEMORY,
    COLUMN_GPUS,
    COLUMN_MODELS,
    COLUMN_SHARE,
};

static const struct csv_column node_columns[] = {
    [COLUMN_CPU] = {.name = "cpu_milli"},
    [COLUMN_MEMORY] = {.name = "memory_mib"},
    [COLUMN_GPUS] = {.name = "gpu"},
    [COLUMN_MODELS] = {.name = "model"},
};

static const struct csv_column pod_columns[] = {
    [COLUMN_CPU] = {.name = "cpu_milli"},
    [COLUMN_MEMORY] = {.name = "memory_mib"},
    [COLUMN_GPUS] = {.name = "num_gpu"},
    [COLUMN_MODELS] = {.name = "gpu_spec", .optional = true},
    [COLUMN_SHARE] = {.name = "gpu_milli"},
};

/* Tools write 12 as 12.0 or 12,00. But 12.000 may be twelve thousand, and is refused. */
static char *without_empty_fraction(const char *text)
{
    size_t whole = strcspn(text, ".,");
    size_t zeros = text[whole] ? strspn(text + whole + 1, "0") : 0;
    bool is_empty = zeros > 0 && zeros != 3 && !text[whole + 1 + zeros];

    return xstrndup(text, is_empty ? whole : strlen(text));
}

static int read_number(const struct csv_row *row, const struct csv_column *columns,
                       enum column column, int64_t least, int64_t most, int64_t *ret,
                       struct error *err)
{
    const char *text = row->cells.items[column];
    auto_free char *digits = without_empty_fraction(text);

    if (text_to_int(digits, ret) == 0 && *ret >= least && *ret <= most)
        return 0;
    return error_set(err, EINVAL,
                     "line %zu: %s is \"%.40s\", and must be a whole number from %" PRId64
                     " to %" PRId64 ", in digits alone",
                     row->line, columns[column].name, text, least, most);
}

static int read_node(const struct csv_row *row, struct trace_node *node, struct error *err)
{
    const struct csv_column *columns = node_columns;

    node->model = xstrdup(row->cells.items[COLUMN_MODELS]);
    if (read_number(row, columns, COLUMN_CPU, 0, MAX_AMOUNT, &node->millicores, err) < 0 ||
        read_number(row, columns, COLUMN_MEMORY, 0, MAX_AMOUNT, &node->memory_mib, err) < 0)
        return -err->code;
    return read_number(row, columns, COLUMN_GPUS, 0, GPUNODE_MAX_GPUS, &node->gpus, err);
}

static void read_models(const char *text, struct strings *models)
{
    while (*(text += strspn(text, "| "))) {
        size_t length = strcspn(text, "|"), kept = length;

        while (text[kept - 1] == ' ')
            kept--;
        *vec_add(models) = xstrndup(text, kept);
        text += length;
    }
}

static int read_pod(const struct csv_row *row, struct trace_pod *pod, struct error *err)
{
    const struct csv_column *columns = pod_columns;

    read_models(row->cells.items[COLUMN_MODELS], &pod->models);
    if (read_number(row, columns, COLUMN_CPU, 0, MAX_AMOUNT, &pod->millicores, err) < 0 ||
        read_number(row, columns, COLUMN_MEMORY, 0, MAX_AMOUNT, &pod->memory_mib, err) < 0 ||
        read_number(row, columns, COLUMN_GPUS, 0, CLAIM_MAX_COUNT, &pod->gpus, err) < 0)
        return -err->code;
    if (!pod->gpus && !*row->cells.items[COLUMN_SHARE])
        return 0;
    if (read_number(row, columns, COLUMN_SHARE, pod->gpus > 0, MILLI_PER_GPU, &pod->gpu_milli,
                    err) < 0)
        return -err->code;
    if (!pod->gpus && pod->gpu_milli)
        return error_set(err, EINVAL, "line %zu: gpu_milli is %" PRId64 ", but num_gpu is 0",
                         row->line, pod->gpu_milli);
    return 0;
}

int trace_parse_nodes(struct trace *trace, const struct buffer *text, struct error *err)
{
    auto_cleanup(csv_rows_done) struct csv_rows rows = {0};

    if (csv_parse(buffer_text(text), text->length, node_columns, ARRAY_SIZE(node_columns), &rows,
                  err) < 0)
        return -err->code;
    vec_foreach(row, &rows)
        if (read_node(row, vec_add(&trace->nodes), err) < 0)
            return -err->code;
    return trace_capacity(trace) ? 0 : error_set(err, EINVAL, "it lists no node with a GPU");
}

int trace_parse_pods(struct trace *trace, const struct buffer *text, struct error *err)
{
    auto_cleanup(csv_rows_done) struct csv_rows rows = {0};

    if (csv_parse(buffer_text(text), text->length, pod_columns, ARRAY_SIZE(pod_columns), &rows,
                  err) < 0)
        return -err->code;
    vec_foreach(row, &rows)
        if (read_pod(row, vec_add(&trace->pods), err) < 0)
            return -err->code;
    vec_foreach(pod, &trace->pods)
        if (pod->gpus)
            return 0;
    return error_set(err, EINVAL, "it lists no pod that asks for a GPU");
}

int64_t trace_capacity(const struct trace *trace)
{
    int64_t gpus = 0;

    vec_foreach(node, &trace->nodes)
        gpus += node->gpus;
    return gpus * MILLI_PER_GPU;
}

void trace_done(struct trace *trace)
{
    vec_foreach(node, &trace->nodes)
        free(node->model);
    vec_foreach(pod, &trace->pods)
        strings_done(&pod->models);
    vec_done(&trace->nodes);
    vec_done(&trace->pods);
}
