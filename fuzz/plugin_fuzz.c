/* What a kubeconfig's exec plugin prints. No program is run. */
#include "fuzz/harness.h"
#include "lib/kube/credential_plugin.h"

#define SECRET "s3cr3t" /* the corpus has it in its tokens and keys */

void fuzz_target(const char *bytes, size_t length)
{
    auto_credentials struct credentials found = {0};
    auto_buffer struct buffer output = {0};
    struct error err;

    buffer_append(&output, bytes, length);
    if (credential_plugin_read(&output, &found, &err) < 0) {
        PROPERTY(!strstr(err.message, SECRET));
        return;
    }
    PROPERTY(found.from_plugin && (found.token || found.key.text));
    PROPERTY(text_empty(found.certificate.text) == text_empty(found.key.text));
    PROPERTY(!found.token || (*found.token && !strpbrk(found.token, " \t\r\n")));
}
