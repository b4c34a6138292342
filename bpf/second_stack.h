/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* In some runtimes a thread uses two stacks: its own, and that of the task that it serves. */
#pragma once

#include "runtime/erlang.h"
#include "runtime/go.h"
#include "stack.h"

/* The thread's own stack becomes the first piece, and the task's the second. False if it cannot. */
INLINE bool plan_task_stack(struct stack_plan *plan, __u64 task_sp, __u64 task_top)
{
	bool is_on_it = task_sp == planned_sp(plan);

	/* If a handler's stack has the first piece, only the one that it interrupted fits. */
	if (!task_top || (plan->pieces[0].size && !is_on_it))
		return false;
	if (!is_on_it)
		plan->pieces[0] = plan->pieces[1];
	if (plan->pieces[0].size < settings.stack_max_bytes)
		plan->flags &= ~STACK_CLIPPED;
	plan_piece(plan, 1, task_sp, task_top);
	return true;
}

VERIFIED_ONCE int plan_erlang_stacks(struct stack_plan *plan, subject_t subject)
{
	if (!plan)
		return 0;
	struct erlang_search search = { .subject = subject, .sp = planned_sp(plan) };

	find_erlang_stack(&search);
	bool is_on_it = search.first_fp - search.sp <= ERLANG_FRAME_MAX_BYTES;

	plan_task_stack(plan, is_on_it ? search.sp : search.first_fp, search.top);
	return 0;
}

VERIFIED_ONCE int plan_go_stacks(struct stack_plan *plan, subject_t subject)
{
	struct go_stacks go = { 0 };

	if (!plan)
		return 0;
	find_go_stacks(subject, planned_sp(plan), &go);
	if (!plan_task_stack(plan, go.goroutine_sp, go.goroutine_top))
		return 0;
	plan->resume_pc = go.resume_pc;
	if (go.parked_sp && !plan->pieces[0].size)
		plan_piece(plan, 0, go.parked_sp, find_stack_top(subject, go.parked_sp));
	return 0;
}

/* Amends a plan. These follow plan_stack(), for the BPF stack has no room to nest them in it. */
INLINE void plan_second_stack(struct stack_plan *plan, subject_t subject)
{
	FORGET_OUTCOME(plan);
	if (!plan->pieces[1].size)
		return;
	if (is_erlang_scheduler(subject))
		plan_erlang_stacks(plan, subject);
	else
		plan_go_stacks(plan, subject);
	FORGET_OUTCOME(plan);
}
