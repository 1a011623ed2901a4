#include "andreas/kube/certificate.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include <gnutls/crypto.h>
#include <gnutls/x509.h>

#include "andreas/base/clock.h"
#include "andreas/base/keypair.h"

/* A clock that is wrong, ours or the API server's, must not make it "not yet valid". */
static const double BACKDATE_S = 365 * 86400;

struct party {
    gnutls_x509_crt_t cert;
    gnutls_x509_privkey_t key;
};

/* Keeps the first GnuTLS error of a series of calls. */
static void note(int *first, int code)
{
    if (*first >= 0)
        *first = code;
}

static struct party party_new(const char *name, double expiry_s, int *code)
{
    struct party party;
    unsigned char serial[16];
    if (gnutls_x509_crt_init(&party.cert) < 0 || gnutls_x509_privkey_init(&party.key) < 0 ||
        gnutls_rnd(GNUTLS_RND_NONCE, serial, sizeof serial) < 0)
        abort();
    serial[0] = 1; /* positive, with no leading zero */
    note(code, gnutls_x509_privkey_generate(party.key, GNUTLS_PK_ECDSA,
                                            GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0));
    if (*code < 0)
        return party;
    note(code, gnutls_x509_crt_set_version(party.cert, 3));
    note(code, gnutls_x509_crt_set_serial(party.cert, serial, sizeof serial));
    note(code, gnutls_x509_crt_set_key(party.cert, party.key));
    note(code, gnutls_x509_crt_set_dn_by_oid(party.cert, GNUTLS_OID_X520_COMMON_NAME, 0, name,
                                             (unsigned)strlen(name)));
    note(code,
         gnutls_x509_crt_set_activation_time(party.cert, (time_t)(clock_wall_s() - BACKDATE_S)));
    note(code, gnutls_x509_crt_set_expiration_time(party.cert, (time_t)expiry_s));
    return party;
}

static void party_clear(struct party *party)
{
    gnutls_x509_crt_deinit(party->cert);
    gnutls_x509_privkey_deinit(party->key);
}

static int add_host(gnutls_x509_crt_t cert, const char *host)
{
    unsigned char address[16];
    unsigned len = inet_pton(AF_INET, host, address)    ? 4
                   : inet_pton(AF_INET6, host, address) ? 16
                                                        : 0;
    if (len)
        return gnutls_x509_crt_set_subject_alt_name(cert, GNUTLS_SAN_IPADDRESS, address, len,
                                                    GNUTLS_FSAN_APPEND);
    return gnutls_x509_crt_set_subject_alt_name(cert, GNUTLS_SAN_DNSNAME, host,
                                                (unsigned)strlen(host), GNUTLS_FSAN_APPEND);
}

/* Two authorities share a bundle during a rotation, and their key IDs tell them apart. */
static void link_parties(struct party *authority, struct party *server, int *code)
{
    unsigned char id[64];
    size_t len = sizeof id;
    note(code, gnutls_x509_crt_get_key_id(authority->cert, 0, id, &len));
    if (*code < 0)
        return;
    note(code, gnutls_x509_crt_set_subject_key_id(authority->cert, id, len));
    note(code, gnutls_x509_crt_set_authority_key_id(server->cert, id, len));
    note(code, gnutls_x509_crt_set_basic_constraints(authority->cert, 1, 0));
    note(code, gnutls_x509_crt_set_key_usage(authority->cert, GNUTLS_KEY_KEY_CERT_SIGN));
    note(code, gnutls_x509_crt_set_basic_constraints(server->cert, 0, -1));
    note(code, gnutls_x509_crt_set_key_usage(server->cert, GNUTLS_KEY_DIGITAL_SIGNATURE));
    note(code, gnutls_x509_crt_set_key_purpose_oid(server->cert, GNUTLS_KP_TLS_WWW_SERVER, 0));
}

static void take_pem(struct buf *out, gnutls_datum_t *pem)
{
    buf_add(out, (const char *)pem->data, pem->size);
    gnutls_free(pem->data);
}

static void sign(const struct party *authority, gnutls_x509_crt_t cert, struct buf *out, int *code)
{
    gnutls_datum_t pem = {0};
    if (*code >= 0)
        *code = gnutls_x509_crt_sign2(cert, authority->cert, authority->key, GNUTLS_DIG_SHA256, 0);
    if (*code >= 0)
        *code = gnutls_x509_crt_export2(cert, GNUTLS_X509_FMT_PEM, &pem);
    take_pem(out, &pem);
}

enum status certificate_issue(const json_t *hosts, double expiry_s, struct certificate *out,
                              struct error *err)
{
    int code = 0;
    struct party authority = party_new("andreas webhook authority", expiry_s, &code);
    struct party server = party_new("andreas webhook", expiry_s, &code);
    link_parties(&authority, &server, &code);
    for (size_t i = 0; i < json_array_size(hosts); i++)
        note(&code, add_host(server.cert, json_string_value(json_array_get(hosts, i))));
    certificate_clear(out);
    sign(&authority, authority.cert, &out->authority, &code);
    sign(&authority, server.cert, &out->cert, &code);
    gnutls_datum_t pem = {0};
    if (code >= 0)
        code = gnutls_x509_privkey_export2_pkcs8(server.key, GNUTLS_X509_FMT_PEM, NULL,
                                                 GNUTLS_PKCS_PLAIN, &pem);
    take_pem(&out->key, &pem);
    party_clear(&authority);
    party_clear(&server);
    if (code < 0)
        return error_set(err, STATUS_INVALID, "cannot make a certificate: %s",
                         gnutls_strerror(code));
    return STATUS_OK;
}

static bool import(const struct buf *pem, gnutls_x509_crt_t *out)
{
    gnutls_datum_t datum = {(unsigned char *)pem->data, (unsigned)pem->len};
    if (gnutls_x509_crt_init(out) < 0)
        abort();
    return pem->len && gnutls_x509_crt_import(*out, &datum, GNUTLS_X509_FMT_PEM) >= 0;
}

static bool key_fits(const struct certificate *certificate, double at_s)
{
    struct keypair *trial = keypair_new();
    bool fits = keypair_set(trial, buf_string(&certificate->cert), buf_string(&certificate->key),
                            &(struct error){0}) == STATUS_OK &&
                at_s < keypair_expiry_s(trial);
    keypair_free(trial);
    return fits;
}

bool certificate_serves(const struct certificate *certificate, const json_t *hosts, double at_s)
{
    gnutls_x509_crt_t cert, authority;
    unsigned faults = 0;
    bool good = import(&certificate->cert, &cert);
    good = import(&certificate->authority, &authority) && good && key_fits(certificate, at_s) &&
           gnutls_x509_crt_verify(cert, &authority, 1, GNUTLS_VERIFY_DISABLE_TIME_CHECKS,
                                  &faults) >= 0 &&
           !faults;
    for (size_t i = 0; good && i < json_array_size(hosts); i++)
        good = gnutls_x509_crt_check_hostname(cert, json_string_value(json_array_get(hosts, i)));
    gnutls_x509_crt_deinit(cert);
    gnutls_x509_crt_deinit(authority);
    return good;
}

void certificate_copy(struct certificate *to, const struct certificate *from)
{
    certificate_clear(to);
    buf_text(&to->authority, buf_string(&from->authority));
    buf_text(&to->cert, buf_string(&from->cert));
    buf_text(&to->key, buf_string(&from->key));
}

void certificate_clear(struct certificate *certificate)
{
    buf_clear(&certificate->authority);
    buf_clear(&certificate->cert);
    buf_clear(&certificate->key);
}
