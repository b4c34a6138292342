#include "source/unseen_waits.h"

void unseen_waits_free(struct unseen_waits *unseen)
{
	vec_free(&unseen->runtimes);
}

void unseen_waits_meet(struct unseen_waits *unseen, const struct sample *sample)
{
	for (size_t i = 0; sample->has_stack && i < sample->stack.strand_count; i++) {
		const struct runtime_stack *stack = &sample->stack.strands[i].stack;
		const struct runtime_stacks *operations = runtime_stack_operations(stack);
		const struct runtime *runtime = stack->process->runtime;
		const char *clause = operations->unseen_waits ? operations->unseen_waits(stack) :
								runtime->unseen_waits;
		bool is_new = clause;

		vec_each(&unseen->runtimes, known)
			is_new &= known->clause != clause;
		if (is_new)
			vec_push(&unseen->runtimes, { runtime, sample->event->pid, clause });
	}
}

void unseen_waits_report(const struct unseen_waits *unseen, const struct job *job,
			 struct report *batch)
{
	const struct target *target = job->environment->target;
	bool is_one_process = target->pids.count == 1 && !target->follows_children;

	vec_each(&unseen->runtimes, each) {
		AUTO_FREE char *note = xasprintf("pid %u%s runs %s, so this report cannot rule out "
						 "contention or a deadlock: %s",
						 each->first_pid,
						 is_one_process ? "" : ", and perhaps not only it,",
						 each->runtime->name, each->clause);

		/* Among the processes of a machine or a cgroup, it may be a minor matter. */
		if (target->pids.count)
			report_add_leading_note(batch, "%s", note);
		else
			report_add_note(batch, "%s", note);
		report_add_counter(batch, REPORT_UNSEEN_WAITS, 1);
	}
}
