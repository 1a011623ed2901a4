#include "andreas/base/keypair.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <gnutls/x509.h>

#include "andreas/base/mem.h"

struct keypair {
    pthread_mutex_t lock;
    char *cert_pem, *key_pem;
    _Atomic double expiry_s;
};

struct keypair *keypair_new(void)
{
    struct keypair *keypair = MEM_NEW(struct keypair, 1);
    pthread_mutex_init(&keypair->lock, NULL);
    return keypair;
}

void keypair_free(struct keypair *keypair)
{
    if (!keypair)
        return;
    pthread_mutex_destroy(&keypair->lock);
    free(keypair->cert_pem);
    free(keypair->key_pem);
    free(keypair);
}

/* Returns a GnuTLS error code. */
static int validate(const char *cert_pem, const char *key_pem, double *expiry_s)
{
    gnutls_datum_t cert = {(unsigned char *)cert_pem, (unsigned)strlen(cert_pem)};
    gnutls_datum_t key = {(unsigned char *)key_pem, (unsigned)strlen(key_pem)};
    gnutls_certificate_credentials_t trial;
    int code = gnutls_certificate_allocate_credentials(&trial);
    if (code < 0)
        return code;
    gnutls_x509_crt_t *chain = NULL;
    unsigned count = 0;
    code = gnutls_certificate_set_x509_key_mem(trial, &cert, &key, GNUTLS_X509_FMT_PEM);
    if (code >= 0)
        code = gnutls_certificate_get_x509_crt(trial, 0, &chain, &count);
    if (code >= 0) {
        *expiry_s = (double)gnutls_x509_crt_get_expiration_time(chain[0]);
        for (unsigned i = 0; i < count; i++)
            gnutls_x509_crt_deinit(chain[i]);
        gnutls_free(chain);
    }
    gnutls_certificate_free_credentials(trial);
    return code;
}

enum status keypair_set(struct keypair *keypair, const char *cert_pem, const char *key_pem,
                        struct error *err)
{
    double expiry_s = 0;
    int code = validate(cert_pem, key_pem, &expiry_s);
    if (code < 0)
        return error_set(err, STATUS_INVALID, "not a PEM certificate and its private key: %s",
                         gnutls_strerror(code));
    pthread_mutex_lock(&keypair->lock);
    free(keypair->cert_pem);
    free(keypair->key_pem);
    keypair->cert_pem = mem_string(cert_pem);
    keypair->key_pem = mem_string(key_pem);
    keypair->expiry_s = expiry_s;
    pthread_mutex_unlock(&keypair->lock);
    return STATUS_OK;
}

bool keypair_get(struct keypair *keypair, struct buf *cert_pem, struct buf *key_pem)
{
    pthread_mutex_lock(&keypair->lock);
    bool held = keypair->cert_pem != NULL;
    if (held) {
        buf_text(cert_pem, keypair->cert_pem);
        buf_text(key_pem, keypair->key_pem);
    }
    pthread_mutex_unlock(&keypair->lock);
    return held;
}

double keypair_expiry_s(struct keypair *keypair)
{
    return keypair->expiry_s;
}
