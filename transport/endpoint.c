#include "transport/endpoint.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"

#define DIGITS "0123456789"
#define HOST_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_"

static const char tcp_scheme[] = "tcp://";
static const char ipc_scheme[] = "ipc://";

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

void endpoint_set_port(struct endpoint *endpoint, uint16_t port)
{
    endpoint->port = port;
    snprintf(endpoint->text, sizeof endpoint->text,
             endpoint->is_ipv6 ? "tcp://[%s]:%u" : "tcp://%s:%u", endpoint->place, port);
}

/* Each parser returns what is wrong, or NULL. */

static const char *parse_path(const char *path, struct endpoint *out)
{
    /* To ZeroMQ, these two begin a temporary name and an abstract one, which has no owner. */
    if (*path == '\0' || *path == '*' || *path == '@') {
        return "it needs the path of a file";
    }
    if (strlen(path) > ZEROMQ_IPC_PATH_BYTES) {
        return "a socket's path holds at most 107 bytes";
    }

    out->is_ipc = true;
    out->is_local = true;
    snprintf(out->place, sizeof out->place, "%s", path);
    snprintf(out->text, sizeof out->text, "%s%s", ipc_scheme, out->place);
    return NULL;
}

static bool is_loopback_ipv4(in_addr_t address)
{
    return ntohl(address) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static const char *classify_host(struct endpoint *out)
{
    if (out->is_ipv6) {
        struct in6_addr address;
        if (inet_pton(AF_INET6, out->place, &address) != 1) {
            return "there is no IPv6 address between its brackets";
        }
        out->is_local = IN6_IS_ADDR_LOOPBACK(&address) ||
                        (IN6_IS_ADDR_V4MAPPED(&address) && is_loopback_ipv4(address.s6_addr32[3]));
        out->is_wildcard = IN6_IS_ADDR_UNSPECIFIED(&address);
        return NULL;
    }

    struct in_addr address;
    if (inet_pton(AF_INET, out->place, &address) == 1) {
        out->is_local = is_loopback_ipv4(address.s_addr);
        out->is_wildcard = address.s_addr == INADDR_ANY;
    } else if (strchr(out->place, ':')) {
        return "an IPv6 address goes in brackets, as in [::1]:7400";
    } else if (out->place[strspn(out->place, HOST_CHARACTERS)] != '\0') {
        return "its host is neither a name nor an address";
    } else {
        out->is_either_family = true;
    }
    return NULL;
}

static const char *parse_host(const char *host, size_t length, struct endpoint *out)
{
    out->is_ipv6 = length >= 2 && host[0] == '[' && host[length - 1] == ']';
    if (out->is_ipv6) {
        host++;
        length -= 2;
    }
    if (length >= sizeof out->place) {
        return "its host's name is too long";
    }

    memcpy(out->place, host, length);
    if (length == 0 || strcasecmp(out->place, "localhost") == 0) {
        snprintf(out->place, sizeof out->place, "127.0.0.1");
    } else if (strcmp(out->place, "*") == 0) {
        snprintf(out->place, sizeof out->place, "0.0.0.0");
        out->is_either_family = true;
    }
    return classify_host(out);
}

static const char *parse_tcp(const char *text, struct endpoint *out)
{
    const char *colon = strrchr(text, ':');
    const char *digits = colon ? colon + 1 : text;
    unsigned long port = strtoul(digits, NULL, 10);

    if (strstr(text, "://") || *digits == '\0' || digits[strspn(digits, DIGITS)] != '\0') {
        return "write HOST:PORT, tcp://HOST:PORT or ipc://PATH";
    }
    if (port > UINT16_MAX) {
        return "a port is at most 65535";
    }

    const char *flaw = parse_host(text, colon ? (size_t)(colon - text) : 0, out);
    endpoint_set_port(out, (uint16_t)port);
    return flaw;
}

bool endpoint_parse(const char *text, struct endpoint *out, struct error *error)
{
    *out = (struct endpoint){0};

    const char *flaw;
    if (starts_with(text, ipc_scheme)) {
        flaw = parse_path(text + strlen(ipc_scheme), out);
    } else {
        flaw = parse_tcp(starts_with(text, tcp_scheme) ? text + strlen(tcp_scheme) : text, out);
    }
    return !flaw || error_set(error, ERROR_BAD_INPUT, "bad endpoint \"%.300s\": %s", text, flaw);
}

static void set_address(struct endpoint *endpoint, const struct sockaddr *address)
{
    endpoint->is_ipv6 = address->sa_family == AF_INET6;
    socklen_t size = endpoint->is_ipv6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);

    getnameinfo(address, size, endpoint->place, sizeof endpoint->place, NULL, 0, NI_NUMERICHOST);
    endpoint_set_port(endpoint, endpoint->port);
}

static bool kernel_has_ipv6(void)
{
    int probe = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (probe >= 0) {
        close(probe);
    }
    return probe >= 0;
}

static const struct addrinfo *prefer_ipv4(const struct addrinfo *found)
{
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        if (each->ai_family == AF_INET) {
            return each;
        }
    }
    return found;
}

bool endpoint_resolve(struct endpoint *endpoint, struct sockaddr_storage *out, struct error *error)
{
    /* IPv6's wildcard takes IPv4 connections too. */
    if (endpoint->is_wildcard && endpoint->is_either_family && kernel_has_ipv6()) {
        snprintf(endpoint->place, sizeof endpoint->place, "::");
    }

    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", endpoint->port);

    struct addrinfo *found;
    int status = getaddrinfo(endpoint->place, port, &wanted, &found);
    if (status != 0) {
        /* While a host starts up, a good name gets the same answers as a wrong one. */
        return error_set(error, ERROR_SYSTEM, "cannot find the host of %s: %s", endpoint->text,
                         gai_strerror(status));
    }

    const struct addrinfo *chosen = prefer_ipv4(found);
    memcpy(out, chosen->ai_addr, chosen->ai_addrlen);
    set_address(endpoint, chosen->ai_addr);
    freeaddrinfo(found);
    return true;
}

static void append_interfaces(const struct endpoint *wildcard, const struct ifaddrs *interfaces,
                              bool wants_loopback, struct buffer *out)
{
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        int family = each->ifa_addr ? each->ifa_addr->sa_family : AF_UNSPEC;
        bool is_served = family == AF_INET || (family == AF_INET6 && wildcard->is_ipv6);
        bool is_loopback = (each->ifa_flags & IFF_LOOPBACK) != 0;
        if (!is_served || !(each->ifa_flags & IFF_UP) || is_loopback != wants_loopback) {
            continue;
        }

        struct endpoint endpoint = *wildcard;
        set_address(&endpoint, each->ifa_addr);
        /* A link-local address names an interface, which means nothing on another host. */
        if (!strchr(endpoint.place, '%')) {
            buffer_append_format(out, "%s%s", out->size > 0 ? "," : "", endpoint.text);
        }
    }
}

char *endpoint_expand(const struct endpoint *endpoint)
{
    struct buffer list = {0};
    struct ifaddrs *interfaces;

    if (endpoint->is_wildcard && getifaddrs(&interfaces) == 0) {
        append_interfaces(endpoint, interfaces, false, &list);
        append_interfaces(endpoint, interfaces, true, &list);
        freeifaddrs(interfaces);
    } else {
        buffer_append_string(&list, endpoint->text);
    }
    return buffer_take(&list);
}
