#include "lib/net/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>

DEFINE_CLEANUP(BIO *, BIO_free)
#define auto_bio auto_cleanup(BIO_freep)

/* Given no password at all, OpenSSL would ask the terminal for one. */
static char no_password[] = "";

static BIO *open_text(const char *text)
{
    return xcheck(BIO_new_mem_buf(text ? text : "", -1));
}

X509 *pem_read_certificate(const char *pem)
{
    auto_bio BIO *text = open_text(pem);
    X509 *certificate = PEM_read_bio_X509(text, NULL, NULL, no_password);

    ERR_clear_error(); /* a stale error would fail this thread's next TLS read */
    return certificate;
}

EVP_PKEY *pem_read_key(const char *pem)
{
    auto_bio BIO *text = open_text(pem);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(text, NULL, NULL, no_password);

    ERR_clear_error();
    return key;
}

static char *copy_text(BIO *text, int written)
{
    char *bytes = NULL;
    long length = BIO_get_mem_data(text, &bytes);

    return xstrndup(xcheck(written ? bytes : NULL), (size_t)length);
}

char *pem_write_certificate(const X509 *certificate)
{
    auto_bio BIO *text = xcheck(BIO_new(BIO_s_mem()));

    return copy_text(text, PEM_write_bio_X509(text, certificate));
}

char *pem_write_key(const EVP_PKEY *key)
{
    auto_bio BIO *text = xcheck(BIO_new(BIO_s_mem()));

    return copy_text(text, PEM_write_bio_PrivateKey(text, key, NULL, NULL, 0, NULL, NULL));
}
