#include "source/crash/signals.h"

#include <signal.h>

#include "arch/architecture.h"

/* An overflow faults near the stack pointer: below it in a push or a probe, above it in a new
 * frame. */
#define OVERFLOW_BELOW_BYTES (64 * KIB)
#define CODE_SYS_SECCOMP 1

struct short_text signal_name(int number)
{
	struct short_text name;

	if (sigabbrev_np(number))
		snprintf(name.text, sizeof(name.text), "SIG%s",
			 number == SIGIO ? "IO" : sigabbrev_np(number));
	else
		snprintf(name.text, sizeof(name.text), "SIG%d", number);
	return name;
}

bool signal_is_fault(const struct delivered_signal *signal)
{
	return signal->number && (SIGNAL_BIT(signal->number) & SIGNALS_OF_FAULTS) &&
	       signal->origin.code > 0;
}

static const char *code_name(const struct delivered_signal *signal)
{
#define CODE(number, code)          \
	{                           \
		number, code, #code \
	}
	static const struct {
		uint32_t number; /* 0: any */
		int code;
		const char *name;
	} codes[] = {
		CODE(0, SI_USER),
		CODE(0, SI_KERNEL),
		CODE(0, SI_QUEUE),
		CODE(0, SI_TIMER),
		CODE(0, SI_TKILL),
		CODE(SIGSEGV, SEGV_MAPERR),
		CODE(SIGSEGV, SEGV_ACCERR),
		CODE(SIGSEGV, SEGV_PKUERR),
		CODE(SIGBUS, BUS_ADRALN),
		CODE(SIGBUS, BUS_ADRERR),
		CODE(SIGBUS, BUS_MCEERR_AR),
		CODE(SIGFPE, FPE_INTDIV),
		CODE(SIGFPE, FPE_FLTDIV),
		CODE(SIGFPE, FPE_FLTOVF),
		CODE(SIGFPE, FPE_FLTINV),
		CODE(SIGILL, ILL_ILLOPN),
		CODE(SIGTRAP, TRAP_BRKPT),
		{ SIGSYS, CODE_SYS_SECCOMP, "SYS_SECCOMP" },
	};
#undef CODE

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		if (codes[i].code == signal->origin.code &&
		    (!codes[i].number || codes[i].number == signal->number))
			return codes[i].name;
	return NULL;
}

/* The kernel gives none for a general protection fault. */
static bool has_address(const struct delivered_signal *signal)
{
	return signal_is_fault(signal) && signal->origin.code != SI_KERNEL;
}

static bool is_overflow(const struct delivered_signal *signal)
{
	return signal->number == SIGSEGV && has_address(signal) &&
	       signal->origin.address - (signal->registers[REG_SP] - OVERFLOW_BELOW_BYTES) <
		       OVERFLOW_BELOW_BYTES + getpagesize() &&
	       signal->origin.address != signal->registers[REG_PC];
}

static void add_text(struct report *report, uint32_t row, const char *name, const char *text)
{
	if (text)
		report_add_fact(report, row, "signal", name, key_string(report, text));
}

static void add_origin(struct report *report, uint32_t row, const struct delivered_signal *signal)
{
	const struct signal_origin *origin = &signal->origin;
	AUTO_FREE char *comm = xstrndup(origin->sender_comm, sizeof(origin->sender_comm));

	add_text(report, row, "code", code_name(signal));
	add_text(report, row, "cause", is_overflow(signal) ? "stack_overflow" : NULL);
	if (has_address(signal))
		report_add_fact(report, row, "signal", "address", key_integer(origin->address));
	if (!origin->has_sender)
		return;
	report_add_fact(report, row, "signal", "sender_pid", key_integer(origin->sender_pid));
	report_add_fact(report, row, "signal", "sender_uid", key_integer(origin->sender_uid));
	/* A process outside our namespace is not ours to name. */
	add_text(report, row, "sender_comm", origin->sender_pid ? comm : NULL);
}

void signal_add_facts(struct report *report, uint32_t row, const struct delivered_signal *first,
		      uint32_t verdict)
{

	report_add_fact(report, row, "signal", "number",
			key_integer(first ? first->number : verdict & VERDICT_SIGNAL));
	add_text(report, row, "died_of", signal_name((int)(verdict & VERDICT_SIGNAL)).text);
	report_add_fact(report, row, "signal", "core_dumped",
			key_integer(!!(verdict & VERDICT_CORE_DUMPED)));
	add_text(report, row, "cause", verdict & VERDICT_OUT_OF_MEMORY ? "oom_killer" : NULL);
	if (!first)
		return;
	add_origin(report, row, first);
	for (size_t i = 0; i < REG_COUNT; i++)
		report_add_fact(report, row, "registers", arch.register_names[i],
				key_integer(first->registers[i]));
}
