/* Certificates and keys as PEM text. */
#pragma once

#include <openssl/x509.h>

#include "lib/base/alloc.h"

DEFINE_CLEANUP(X509 *, X509_free)
DEFINE_CLEANUP(EVP_PKEY *, EVP_PKEY_free)
#define auto_x509 auto_cleanup(X509_freep)
#define auto_key auto_cleanup(EVP_PKEY_freep)

/* The first in the text, or NULL if there is none, it is encrypted or `pem` is NULL. */
X509 *pem_read_certificate(const char *pem);
EVP_PKEY *pem_read_key(const char *pem);

char *pem_write_certificate(const X509 *certificate); /* free it */
char *pem_write_key(const EVP_PKEY *key);             /* free it */
