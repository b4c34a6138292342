#include "source/kernel/fields.h"

#include <fnmatch.h>

#define FIELDS(...) ((const struct tracepoint_field[]){ __VA_ARGS__, { 0 } })

/* clang-format off */
#define TASK(prefix, task) \
	{ prefix "comm", task "->comm" }, { prefix "pid", task "->pid" }, { prefix "prio", task "->prio" }

/* A request without data, such as a flush, has the sector -1, which tracefs shows as 0. */
#define REQUEST                                                                         \
	{ "dev", "args.rq->q->disk->major << 20 | args.rq->q->disk->first_minor" },     \
	{ "disk", "args.rq->q->disk->disk_name" },                                      \
	{ "sector", "args.rq->__sector * (args.rq->__sector != -1)" }

#define SOCKET                                                                          \
	{ "family", "args.sk->__sk_common.skc_family" },                                \
	{ "saddr", "ntop(args.sk->__sk_common.skc_rcv_saddr)" },                        \
	{ "sport", "bswap(((struct inet_sock *)args.sk)->inet_sport)" },                \
	{ "daddr", "ntop(args.sk->__sk_common.skc_daddr)" },                            \
	{ "dport", "bswap(args.sk->__sk_common.skc_dport)" },                           \
	{ "saddr_v6", "args.sk->__sk_common.skc_v6_rcv_saddr" },                        \
	{ "daddr_v6", "args.sk->__sk_common.skc_v6_daddr" }

static const struct {
	const char *tracepoints; /* an extended glob */
	const struct tracepoint_field *fields;
} table[] = {
	{ "sched_switch", FIELDS(TASK("prev_", "args.prev"), TASK("next_", "args.next")) },
	{ "sched_@(waking|wakeup|wakeup_new|migrate_task|process_exit|process_free)",
	  FIELDS(TASK("", "arg0")) },
	{ "sched_process_fork", FIELDS(TASK("parent_", "arg0"), TASK("child_", "arg1")) },
	{ "sched_process_exec",
	  FIELDS({ "filename", "str(args.bprm->filename)" }, { "pid", "arg0->pid" }) },
	{ "signal_generate", FIELDS({ "comm", "args.task->comm" }, { "pid", "args.task->pid" }) },
	{ "irq_handler_entry", FIELDS({ "name", "str(args.action->name)" }) },
	{ "block_@(rq_insert|rq_issue|rq_merge|io_start|io_done)",
	  FIELDS(REQUEST, { "nr_sector", "args.rq->__data_len >> 9" },
		 { "bytes", "args.rq->__data_len" }) },
	{ "block_rq_@(complete|error)", FIELDS(REQUEST, { "nr_sector", "args.nr_bytes >> 9" }) },
	{ "tcp_@(retransmit_skb|receive_reset|destroy_sock)",
	  FIELDS(SOCKET, { "state", "args.sk->__sk_common.skc_state" }) },
	{ "inet_sock_set_state", FIELDS(SOCKET, { "protocol", "args.sk->sk_protocol" }) },
};
/* clang-format on */

const struct tracepoint_field *tracepoint_fields(const char *tracepoint)
{
	static const struct tracepoint_field none[1];

	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		if (!fnmatch(table[i].tracepoints, tracepoint, FNM_EXTMATCH))
			return table[i].fields;
	return none;
}
