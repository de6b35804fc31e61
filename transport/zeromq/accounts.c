#include "transport/zeromq/accounts.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/utf8.h"

#define SERVICE_USER "sheaf" /* as in the systemd units */

enum {
    USER_ENTRY_BYTES = 16 << 10,
    GROUP_ENTRY_BYTES = 16 << 20, /* it lists every member */
    MOST_GROUPS = NGROUPS_MAX + 1,
};

union address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

static void copy_address(const union address *address, uint32_t *host, uint16_t *port)
{
    if (address->any.sa_family == AF_INET6) {
        memcpy(host, &address->ipv6.sin6_addr, sizeof address->ipv6.sin6_addr);
        *port = address->ipv6.sin6_port;
    } else {
        *host = address->ipv4.sin_addr.s_addr;
        *port = address->ipv4.sin_port;
    }
}

/* Names the socket at the other end, whose source is this end's destination. Failure sets errno. */
static bool describe_peer(int descriptor, struct inet_diag_req_v2 *out)
{
    union address own = {0};
    union address peer = {0};
    if (getsockname(descriptor, &own.any, &(socklen_t){sizeof own}) != 0 ||
        getpeername(descriptor, &peer.any, &(socklen_t){sizeof peer}) != 0) {
        return false;
    }

    *out = (struct inet_diag_req_v2){
        .sdiag_family = (uint8_t)own.any.sa_family,
        .sdiag_protocol = IPPROTO_TCP,
        .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE},
    };
    copy_address(&peer, out->id.idiag_src, &out->id.idiag_sport);
    copy_address(&own, out->id.idiag_dst, &out->id.idiag_dport);
    return true;
}

/* See sock_diag(7). It finds an IPv4 socket under its mapped address too. Failure sets errno. */
static bool find_socket(const struct inet_diag_req_v2 *wanted, struct inet_diag_msg *out)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {.nlmsg_len = sizeof request,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        *wanted,
    };
    struct {
        struct nlmsghdr header;
        union {
            struct inet_diag_msg found;
            struct nlmsgerr failure;
        };
    } reply = {0};

    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0) {
        return false;
    }
    bool was_answered = send(kernel, &request, sizeof request, 0) == sizeof request &&
                        recv(kernel, &reply, sizeof reply, MSG_DONTWAIT) > 0;
    int cause = was_answered ? -reply.failure.error : errno;
    close(kernel);

    *out = reply.found;
    errno = cause;
    return reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
}

static bool find_tcp_owner(int descriptor, uid_t *out, struct error *error)
{
    struct inet_diag_req_v2 peer;
    struct inet_diag_msg found;

    /* Had the connection been reset meanwhile, its port could have passed to another user. */
    if (!describe_peer(descriptor, &peer) || !find_socket(&peer, &found) ||
        !describe_peer(descriptor, &peer)) {
        return error_set_errno(error, "asking the kernel for the socket at the other end");
    }

    /* A closed socket lingers without a file and passes for root's. In place of one that is gone,
     * the kernel gives whichever listens on its port. */
    if (found.idiag_state != TCP_ESTABLISHED || found.idiag_inode == 0) {
        return error_set(error, ERROR_SYSTEM, "no process holds the socket at the other end");
    }
    *out = found.idiag_uid;
    return true;
}

static bool read_credentials(int descriptor, struct ucred *out)
{
    int family = AF_UNSPEC;
    getsockopt(descriptor, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
    return family == AF_UNIX &&
           getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, out, &(socklen_t){sizeof *out}) == 0;
}

bool account_of_peer(int descriptor, uid_t *out, struct error *error)
{
    struct ucred credentials;
    if (!read_credentials(descriptor, &credentials)) {
        return find_tcp_owner(descriptor, out, error);
    }
    *out = credentials.uid;
    return true;
}

/* Each of these two fills MOST_GROUPS places at most, and returns how many. */

static size_t list_process_groups(int descriptor, gid_t *groups)
{
    struct ucred credentials;
    socklen_t size = NGROUPS_MAX * sizeof *groups;
    if (!read_credentials(descriptor, &credentials) ||
        getsockopt(descriptor, SOL_SOCKET, SO_PEERGROUPS, groups + 1, &size) != 0) {
        return 0;
    }
    groups[0] = credentials.gid;
    return 1 + size / sizeof *groups;
}

static size_t list_user_groups(uid_t user, gid_t *groups)
{
    char strings[USER_ENTRY_BYTES];
    struct passwd entry;
    struct passwd *found = NULL;
    getpwuid_r(user, &entry, strings, sizeof strings, &found);

    int count = MOST_GROUPS;
    bool is_listed = found && getgrouplist(entry.pw_name, entry.pw_gid, groups, &count) >= 0;
    return is_listed ? (size_t)count : 0;
}

static bool holds_group(const gid_t *groups, size_t count, gid_t group)
{
    for (size_t i = 0; i < count; i++) {
        if (groups[i] == group) {
            return true;
        }
    }
    return false;
}

bool account_is_member(int descriptor, uid_t user, gid_t group)
{
    if (group == ACCOUNT_NO_GROUP) {
        return false;
    }

    gid_t *groups = memory_allocate(MOST_GROUPS, sizeof *groups);
    bool is_member = holds_group(groups, list_process_groups(descriptor, groups), group) ||
                     holds_group(groups, list_user_groups(user, groups), group);
    free(groups);
    return is_member;
}

bool account_is_own_or_root(uid_t user)
{
    return user == geteuid() || user == 0;
}

bool account_is_trusted_daemon(uid_t user, uid_t named)
{
    if (account_is_own_or_root(user) || user == named) {
        return true;
    }

    uid_t service = 0;
    struct error absent;
    return account_find_user(SERVICE_USER, &service, &absent) && user == service;
}

static bool parse_number(const char *text, const char *kind, id_t *out, struct error *error)
{
    char *end = NULL;
    unsigned long long number = strtoull(text, &end, 10);
    if (end == text || *end != '\0' || number >= UINT32_MAX) {
        return error_set(error, ERROR_BAD_INPUT, "this host has no %s \"%s\"", kind, text);
    }
    *out = (id_t)number;
    return true;
}

bool account_find_user(const char *name, uid_t *out, struct error *error)
{
    char strings[USER_ENTRY_BYTES];
    struct passwd entry;
    struct passwd *found = NULL;
    getpwnam_r(name, &entry, strings, sizeof strings, &found);

    if (!found) {
        return parse_number(name, "user", out, error);
    }
    *out = entry.pw_uid;
    return true;
}

bool account_find_group(const char *name, gid_t *out, struct error *error)
{
    char *strings = memory_allocate(GROUP_ENTRY_BYTES, 1);
    struct group entry;
    struct group *found = NULL;
    getgrnam_r(name, &entry, strings, GROUP_ENTRY_BYTES, &found);
    free(strings);

    if (!found) {
        return parse_number(name, "group", out, error);
    }
    *out = entry.gr_gid;
    return true;
}

struct account_name account_name(uid_t user)
{
    char strings[USER_ENTRY_BYTES];
    struct passwd entry;
    struct passwd *found = NULL;
    getpwuid_r(user, &entry, strings, sizeof strings, &found);

    struct account_name name;
    size_t length = found ? strlen(entry.pw_name) : 0;
    if (length > 0 && length < sizeof name.text && utf8_is_valid(entry.pw_name, length)) {
        snprintf(name.text, sizeof name.text, "%s", entry.pw_name);
    } else {
        snprintf(name.text, sizeof name.text, "%u", user);
    }
    return name;
}
