/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The two ends of a socket, and the input `peer`. */
#pragma once

#include "syscalls/files.h"

INLINE struct sock_common *socket_of(struct file___descriptors *file)
{
	struct socket *socket = BPF_CORE_READ(file, private_data);

	return (void *)BPF_CORE_READ(socket, sk);
}

INLINE void read_unix_end(struct socket_address *address, struct unix_sock *socket)
{
	struct unix_address *name = BPF_CORE_READ(socket, addr);
	__u64 size = at_most(BPF_CORE_READ(name, len), __builtin_offsetof(typeof(*address), size));

	address->size = size;
	bpf_probe_read_kernel(address, size, (void *)name + bpf_core_type_size(*name));
}

INLINE void read_internet_end(struct socket_address *address, struct sock_common *socket,
			      bool is_remote)
{
	if (is_remote) {
		bpf_core_read(address->port, sizeof(address->port), &socket->skc_dport);
		bpf_core_read(address->ipv4, sizeof(address->ipv4), &socket->skc_daddr);
	} else {
		__u16 port = BPF_CORE_READ(socket, skc_num);

		address->port[0] = port >> 8;
		address->port[1] = port;
		bpf_core_read(address->ipv4, sizeof(address->ipv4), &socket->skc_rcv_saddr);
	}
	address->size = address->port[0] || address->port[1] ? sizeof(*address) : 0;
	if (address->family != FAMILY_INET6 || !bpf_core_field_exists(socket->skc_v6_daddr))
		return;
	if (is_remote)
		bpf_core_read(address->ipv6, sizeof(address->ipv6), &socket->skc_v6_daddr);
	else
		bpf_core_read(address->ipv6, sizeof(address->ipv6), &socket->skc_v6_rcv_saddr);
}

INLINE struct unix_sock *unix_peer_of(struct sock_common *common)
{
	struct unix_sock *socket = (void *)common;

	if (!bpf_core_field_exists(socket->peer) ||
	    BPF_CORE_READ(common, skc_family) != FAMILY_UNIX)
		return NULL;
	return (void *)BPF_CORE_READ(socket, peer);
}

/* Appends one end of a socket to decoding->text. Returns false if that end has no address. */
GLOBAL write_end(struct decoding *decoding, __u64 socket_address, int is_remote)
{
	struct sock_common *socket = (void *)socket_address;

	if (!decoding)
		return false;
	struct socket_address *address = &decoding->address;

	address->family = BPF_CORE_READ(socket, skc_family);
	address->size = 0;
	if (address->family != FAMILY_UNIX)
		read_internet_end(address, socket, is_remote);
	else if (bpf_core_type_exists(struct unix_sock))
		read_unix_end(address, is_remote ? unix_peer_of(socket) : (void *)socket);
	return text_put_address(&decoding->text, address);
}

/* Writes TCP:[127.0.0.1:4000->127.0.0.1:80] or the like. False if neither end has an address. */
GLOBAL write_socket(struct decoding *decoding, __u64 file)
{
	if (!decoding)
		return false;
	struct sock_common *socket = socket_of((void *)file);
	struct small_text *text = &decoding->text;
	struct sock *whole = (void *)socket;
	__u32 protocol = BPF_CORE_READ(whole, sk_protocol);

	text_clear(text);
	if (BPF_CORE_READ(socket, skc_family) == FAMILY_UNIX)
		text_put_literal(text, "UNIX:[");
	else if (protocol == IPPROTO_TCP || protocol == IPPROTO_MPTCP)
		text_put_literal(text, "TCP:[");
	else if (protocol == IPPROTO_UDP)
		text_put_literal(text, "UDP:[");
	else
		return false;
	bool has_local = write_end(decoding, (__u64)socket, false);

	text_put_literal(text, "->");
	bool has_remote = write_end(decoding, (__u64)socket, true);

	if (!has_remote)
		text->length -= sizeof("->") - 1;
	text_put(text, ']');
	return has_local || has_remote;
}

/* Sets decoding->text. Returns false if the descriptor is no socket. */
GLOBAL write_peer(struct decoding *decoding, __u64 descriptor)
{
	struct file___descriptors *file = file_of(descriptor);

	if (!decoding || !file || file_system_of(file) != SOCKFS_MAGIC)
		return false;
	struct sock_common *socket = socket_of(file);

	text_clear(&decoding->text);
	/* The client of a Unix socket rarely has a name, so its server shows what it listens on. */
	if (!write_end(decoding, (__u64)socket, true) && unix_peer_of(socket) &&
	    !write_end(decoding, (__u64)socket, false))
		text_put_literal(&decoding->text, "(unnamed)");
	return true;
}

/* At the entry. */
GLOBAL find_peer(struct decoding *decoding)
{
	if (!decoding)
		return 0;
	text_clear(&decoding->text);
	for (int i = 0; i < SYSCALL_ARGUMENT_COUNT; i++)
		if ((decoding->shape.descriptors >> i & 1) &&
		    write_peer(decoding, decoding->values.arguments[i]))
			break;
	return 0;
}

/* At the return, for the calls that name or learn a peer. */
GLOBAL finish_peer(struct decoding *decoding)
{
	if (!decoding || decoding->shape.peer_source == PEER_OF_SOCKET)
		return 0;
	__u32 source = decoding->shape.peer_source, index = decoding->shape.peer;
	__u64 address = argument_at(decoding, index);
	__u32 size = argument_at(decoding, index + 1);

	if (source == PEER_OF_RESULT)
		return decoding->values.result >= 0 &&
		       write_peer(decoding, decoding->values.result);
	if (decoding->values.result < 0 && (decoding->shape.outputs >> (index & 7) & 1))
		return 0;
	if (source == PEER_RETURNED) {
		bpf_probe_read_user(&size, sizeof(size), (void *)argument_at(decoding, index + 1));
	} else if (source == PEER_IN_MESSAGE) {
		struct user_message *message = (void *)address;

		bpf_probe_read_user(&size, sizeof(size), &message->name_size);
		bpf_probe_read_user(&address, sizeof(address), &message->name);
	}
	__u64 bytes = at_most(size, __builtin_offsetof(struct socket_address, size));

	decoding->address.size = bytes;
	if (bytes <= sizeof(decoding->address.family) ||
	    bpf_probe_read_user(&decoding->address, bytes, (void *)address))
		return 0;
	text_clear(&decoding->text);
	return text_put_address(&decoding->text, &decoding->address);
}
