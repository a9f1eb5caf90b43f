#include "controller/webhook/identity.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "lib/base/random.h"
#include "lib/base/text.h"
#include "lib/net/pem.h"

/* The API server's clock may be behind ours. */
#define BACKDATE_MS (INT64_C(24) * 3600 * 1000)

#define PEM_END "-----END CERTIFICATE-----"

/* With these fixed inputs, OpenSSL fails only for lack of memory or randomness. */
static void must(bool succeeded)
{
    if (!succeeded) {
        ERR_print_errors_fp(stderr);
        abort();
    }
}

static X509 *certificate_new(const char *role, EVP_PKEY *key, int64_t now_ms)
{
    X509 *certificate = xcheck(X509_new());
    char suffix[9];

    /* Authorities that are trusted side by side need names that tell them apart. */
    random_name(suffix, sizeof suffix);
    auto_free char *name = xasprintf("gpupool webhook %s %s", role, suffix);

    must(X509_set_version(certificate, X509_VERSION_3));
    must(ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), 1 + random_below(INT64_MAX)));
    must(X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                    (const unsigned char *)name, -1, -1, 0));
    must(ASN1_TIME_set(X509_getm_notBefore(certificate), (now_ms - BACKDATE_MS) / 1000));
    must(ASN1_TIME_set(X509_getm_notAfter(certificate), (now_ms + IDENTITY_LIFETIME_MS) / 1000));
    must(X509_set_pubkey(certificate, key));
    return certificate;
}

static void extend(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context;

    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    must(extension && X509_add_ext(certificate, extension, -1));
    X509_EXTENSION_free(extension);
}

static void sign(X509 *certificate, X509 *issuer, EVP_PKEY *issuer_key)
{
    must(X509_set_issuer_name(certificate, X509_get_subject_name(issuer)));
    must(X509_sign(certificate, issuer_key, EVP_sha256()) > 0);
}

struct identity identity_issue(const char *host, int64_t now_ms)
{
    auto_key EVP_PKEY *authority_key = xcheck(EVP_EC_gen("P-256"));
    auto_key EVP_PKEY *key = xcheck(EVP_EC_gen("P-256"));
    auto_x509 X509 *authority = certificate_new("authority", authority_key, now_ms);
    auto_x509 X509 *server = certificate_new("server", key, now_ms);
    auto_free char *alternative_name = xasprintf("DNS:%s", host);

    extend(authority, authority, NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
    extend(authority, authority, NID_key_usage, "critical,keyCertSign");
    extend(authority, authority, NID_subject_key_identifier, "hash");
    sign(authority, authority, authority_key);

    extend(server, authority, NID_basic_constraints, "critical,CA:FALSE");
    extend(server, authority, NID_key_usage, "critical,digitalSignature");
    extend(server, authority, NID_ext_key_usage, "serverAuth");
    extend(server, authority, NID_authority_key_identifier, "keyid");
    extend(server, authority, NID_subject_alt_name, alternative_name);
    sign(server, authority, authority_key);

    return (struct identity){pem_write_certificate(authority), pem_write_certificate(server),
                             pem_write_key(key)};
}

struct identity identity_copy(const struct identity *identity)
{
    return (struct identity){xstrdup(identity->authorities), xstrdup(identity->certificate),
                             xstrdup(identity->key)};
}

void identity_done(struct identity *identity)
{
    free(identity->authorities);
    free(identity->certificate);
    free(identity->key);
    *identity = (struct identity){0};
}

static int64_t time_ms(const ASN1_TIME *time)
{
    struct tm parts;

    return ASN1_TIME_to_tm(time, &parts) ? (int64_t)timegm(&parts) * 1000 : 0;
}

static const char *find_fault(const struct identity *identity, const char *host, int64_t now_ms)
{
    auto_x509 X509 *authority = pem_read_certificate(identity->authorities);
    auto_x509 X509 *server = pem_read_certificate(identity->certificate);
    auto_key EVP_PKEY *key = pem_read_key(identity->key);

    if (!authority || !server || !key)
        return "is missing, or is not PEM";
    if (X509_check_private_key(server, key) != 1)
        return "does not match its key";
    if (X509_verify(server, X509_get0_pubkey(authority)) != 1)
        return "is not signed by the first authority";
    if (X509_check_host(server, host, 0, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, NULL) != 1)
        return "is for another host";
    if (time_ms(X509_get0_notAfter(server)) <= now_ms ||
        time_ms(X509_get0_notAfter(authority)) <= now_ms)
        return "has expired";
    return NULL;
}

int identity_check(const struct identity *identity, const char *host, int64_t now_ms,
                   struct error *err)
{
    const char *fault = find_fault(identity, host, now_ms);

    ERR_clear_error();
    return fault ? error_set(err, EKEYREJECTED, "the certificate %s", fault) : 0;
}

int64_t identity_issued_ms(const struct identity *identity)
{
    auto_x509 X509 *server = xcheck(pem_read_certificate(identity->certificate));

    return time_ms(X509_get0_notBefore(server)) + BACKDATE_MS;
}

int64_t identity_expires_ms(const struct identity *identity)
{
    auto_x509 X509 *server = xcheck(pem_read_certificate(identity->certificate));

    return time_ms(X509_get0_notAfter(server));
}

char *identity_issuer(const struct identity *identity)
{
    const char *text = identity->authorities;
    const char *end = text ? strstr(text, PEM_END) : NULL;

    if (!end)
        return NULL;
    end += strlen(PEM_END);
    return xstrndup(text, (size_t)(end - text) + strspn(end, "\r\n"));
}

bool identity_trusted_by(const struct identity *identity, const char *bundle)
{
    auto_free char *issuer = identity_issuer(identity);

    return issuer && bundle && strstr(bundle, issuer);
}

void identity_keep_trusting(struct identity *identity, const struct identity *earlier)
{
    auto_free char *issuer = identity_issuer(earlier);

    if (issuer && !identity_trusted_by(earlier, identity->authorities)) {
        auto_free char *own = identity->authorities;
        identity->authorities = xasprintf("%s%s", own, issuer);
    }
}
