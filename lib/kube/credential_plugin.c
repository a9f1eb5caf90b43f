#include "lib/kube/credential_plugin.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "lib/base/file.h"
#include "lib/codec/base64.h"

#define MAX_OUTPUT_BYTES (1 << 20)
#define CLUSTER_EXTENSION "client.authentication.k8s.io/exec"

static json_t *describe_cluster(const json_t *cluster, const struct pem *authority)
{
    static const char *const keys[] = {"server", "tls-server-name", "insecure-skip-tls-verify",
                                       "certificate-authority-data", "proxy-url"};
    json_t *info = json_build("{}");
    auto_buffer struct buffer file = {0};
    const json_t *extension;

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        if (json_at(cluster, keys[i]))
            json_object_set(info, keys[i], json_at(cluster, keys[i]));
    if (authority->path &&
        file_read(authority->path, MAX_OUTPUT_BYTES, &file, &(struct error){0}) == 0) {
        auto_free char *encoded = base64_encode(file.data, file.length);

        json_object_set_new(info, "certificate-authority-data", json_text(encoded));
    }
    json_each(extension, json_at(cluster, "extensions"))
        if (text_equal(json_text_at(extension, "name"), CLUSTER_EXTENSION))
            json_object_set(info, "config", json_at(extension, "extension"));
    return info;
}

static void set_variable(struct strings *environment, const char *name, const char *value)
{
    auto_free char *prefix = xasprintf("%s=", name);

    for (size_t i = environment->count; i-- > 0;) {
        if (text_starts_with(environment->items[i], prefix)) {
            free(environment->items[i]);
            vec_remove(environment, i);
        }
    }
    *vec_add(environment) = xasprintf("%s%s", prefix, value ? value : "");
}

/* It ends in NULL. */
static struct strings make_environment(const json_t *exec, const json_t *cluster,
                                       const struct pem *authority, bool interactive)
{
    auto_json json_t *info = json_build(
        "{ss ss* s{sb so*}}", "kind", "ExecCredential", "apiVersion",
        json_text_at(exec, "apiVersion"), "spec", "interactive", interactive, "cluster",
        json_true_at(exec, "provideClusterInfo") ? describe_cluster(cluster, authority) : NULL);
    auto_free char *info_text = json_format(info);
    struct strings environment = {0};
    const json_t *variable;

    for (char **entry = environ; *entry; entry++)
        strings_add(&environment, *entry);
    json_each(variable, json_at(exec, "env"))
        if (json_text_at(variable, "name"))
            set_variable(&environment, json_text_at(variable, "name"),
                         json_text_at(variable, "value"));
    set_variable(&environment, "KUBERNETES_EXEC_INFO", info_text);
    (void)vec_add(&environment);
    return environment;
}

/* Returns an errno. */
static int spawn(char *const *argv, char *const *environment, bool interactive, int output,
                 pid_t *ret)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t ignored_by_us;

    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    if (!interactive)
        posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    sigemptyset(&ignored_by_us);
    sigaddset(&ignored_by_us, SIGPIPE);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &ignored_by_us);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

    int code = posix_spawnp(ret, argv[0], &files, &attributes, argv, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return code;
}

static int capture(char *const *argv, char *const *environment, bool interactive,
                   struct buffer *output, struct error *err)
{
    int ends[2], status;
    pid_t pid;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, errno, "pipe: %m");
    int code = spawn(argv, environment, interactive, ends[1], &pid);
    close(ends[1]);
    int result = code ? error_set(err, code, "%m")
                      : file_read_open(ends[0], "its output", MAX_OUTPUT_BYTES, output, err);
    close(ends[0]);
    if (code)
        return result;
    if (waitpid(pid, &status, 0) < 0)
        return error_set(err, errno, "waiting for it: %m");
    if (result == 0 && WIFSIGNALED(status))
        return error_set(err, EACCES, "it was ended by signal %d", WTERMSIG(status));
    if (result == 0 && WEXITSTATUS(status))
        return error_set(err, EACCES, "it failed with status %d", WEXITSTATUS(status));
    return result;
}

/* The parser's message would quote a piece of the secret. */
int credential_plugin_read(const struct buffer *output, struct credentials *credentials,
                           struct error *err)
{
    auto_json json_t *answer = NULL;

    if (json_parse(buffer_text(output), output->length, &answer, err) < 0)
        return error_set(err, EBADMSG, "its output is not JSON");

    const char *token = json_text_at(answer, "status.token");
    const char *certificate = json_text_at(answer, "status.clientCertificateData");
    const char *key = json_text_at(answer, "status.clientKeyData");
    if (!text_empty(certificate) && !text_empty(key)) {
        text_replace(&credentials->certificate.text, certificate);
        text_replace(&credentials->key.text, key);
    } else if (text_empty(token)) {
        return error_set(err, EBADMSG, "it gave neither a token nor a certificate with its key");
    }
    credentials->from_plugin = true;
    return text_empty(token) ? 0 : credentials_set_token(credentials, token, err);
}

int credential_plugin_run(const json_t *exec, const json_t *cluster, const char *directory,
                          struct credentials *credentials, struct error *err)
{
    const char *command = json_text_at(exec, "command"), *hint = json_text_at(exec, "installHint");
    const char *mode = json_text_at(exec, "interactiveMode");
    bool interactive = !text_equal(mode, "Never") && isatty(STDIN_FILENO);
    auto_strings struct strings argv = {0};
    auto_buffer struct buffer output = {0};

    if (text_empty(command))
        return error_set(err, EINVAL, "exec has no command");
    if (text_equal(mode, "Always") && !interactive)
        return error_set(err, ENOTTY, "the plugin %s needs a terminal", command);
    *vec_add(&argv) = *command != '/' && strchr(command, '/')
                          ? xasprintf("%s/%s", directory, command)
                          : xstrdup(command);
    json_strings_at(exec, "args", &argv);
    (void)vec_add(&argv);

    auto_strings struct strings environment =
        make_environment(exec, cluster, &credentials->authority, interactive);
    int result = capture(argv.items, environment.items, interactive, &output, err);
    if (result == -ENOENT && !text_empty(hint))
        return error_set(err, ENOENT, "the plugin %s is not installed. %.*s", command,
                         (int)strcspn(hint, "\n"), hint);
    if (result < 0 || credential_plugin_read(&output, credentials, err) < 0)
        return error_wrap(err, "the plugin %s", command);
    return 0;
}
