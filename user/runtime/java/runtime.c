/* Java on HotSpot: finding a JVM, and what to do about one that we cannot read. */
#include "base/log.h"
#include "elf/exported.h"
#include "proc/memory.h"
#include "runtime/java/allocation.h"
#include "runtime/java/jvm.h"
#include "runtime/jit.h"

#define LIBRARY "libjvm.so"
#define YOUTH_NS (10 * NS_PER_S)
#define UNLOADING_ALERT_NS NS_PER_S
#define UNLOADING_POLL_NS (20 * NS_PER_MS)

static bool publishes_layout(const struct object *object)
{
	return object_exported(object, "gHotSpotVMStructs", NULL);
}

static bool java_recognise(struct runtime_file *file)
{
	file->is_readable = file->object->is_native && publishes_layout(file->object);
	if (!file->is_readable && !streq(path_base(file->object->path), LIBRARY))
		return false;
	file->state = xcalloc(1, sizeof(struct jvm_file));
	return true;
}

static void java_release_file(void *state)
{
	struct jvm_file *file = state;

	vec_free(&file->processes);
	interner_free(&file->functions);
	vec_free(&file->activities);
	free(file);
}

/* The main thread outlives the others under the usual launcher, but not in every program. */
static int read_process(void *context, uint64_t address, void *out, size_t size)
{
	const struct process *process = ((struct runtime_process *)context)->process;

	/* After an exec or an exit, the pid stands for other memory. */
	if (process->died_ns)
		return -ESRCH;
	return memory_read(process->main_thread_exited ? process->live_tid : process->pid, address,
			   out, size);
}

static uint64_t find_symbol(void *context, const char *name)
{
	const struct runtime_process *process = context;
	uint64_t elf_vaddr = object_exported(process->file->object, name, NULL);

	return elf_vaddr ? elf_vaddr + process->bias : 0;
}

static int java_attach(struct runtime_process *process)
{
	struct jvm_file *file = process->file->state;
	struct jvm *jvm = process->state;
	const char *missing;

	/* Until the JVM maps its code cache, the library may still be half initialised. */
	if (!process->process->has_generated_code)
		return -EAGAIN;
	if (!jvm) {
		jvm = process->state = xcalloc(1, sizeof(*jvm));
		jvm->vm = (struct vm){ .read = read_process, .context = process };
		jvm->heap.vm = &jvm->vm;
		jvm->threads.heap = &jvm->heap;
		vec_push(&file->processes, jvm);
		process_read_status(process->process);
	} else if (vm_has(&jvm->vm, VM_CALL_STUB_RETURN) &&
		   !vm_get_static(&jvm->vm, VM_CALL_STUB_RETURN)) {
		return -EAGAIN;
	}
	int error = vm_read_layout(&jvm->vm, find_symbol, &missing);

	if (!error) {
		missing = "code heap";
		error = code_cache_init(&jvm->code, &jvm->vm);
	}
	if (error == -ENOTSUP && read_process(process, process->bias, &(char){ 0 }, 1) == -ESRCH)
		return -ESRCH;
	if (error == -ENOTSUP)
		log_debug("the JVM of pid %d publishes no %s", process->process->pid, missing);
	return error;
}

/* A launcher can run for long before it turns into the JVM, which only born_ns shows. */
static bool is_young(const struct process *process)
{
	return (process->born_ns && now_ns() < process->born_ns + YOUTH_NS) ||
	       clock_ns(CLOCK_REALTIME) - process->start_unix_ns < YOUTH_NS;
}

/*
 * A young JVM soon replaces the code that it has compiled first, and may be a short command. One
 * that is unloading classes is likely to go on.
 */
static bool java_poll(struct runtime_process *process)
{
	struct unloading *unloading = &((struct jvm *)process->state)->code.unloading;
	uint64_t now = now_ns();

	unloading_refresh(unloading, now - UNLOADING_POLL_NS);
	return is_young(process->process) ||
	       (unloading->noticed_ns && now < unloading->noticed_ns + UNLOADING_ALERT_NS);
}

static void java_detach(struct runtime_process *process)
{
	struct jvm_file *file = process->file->state;
	struct jvm *jvm = take(process->state);

	if (!jvm)
		return;
	for (size_t i = file->processes.count; i--;)
		if (file->processes.items[i] == jvm)
			vec_remove(&file->processes, i);
	code_cache_free(&jvm->code);
	java_heap_free(&jvm->heap);
	java_threads_free(&jvm->threads);
	interner_free(&jvm->non_monitors);
	free(jvm);
}

static char *java_name_thread(const struct runtime_stack *stack)
{
	struct jvm *jvm = stack->process->state;

	return java_thread_name(
		&jvm->threads,
		java_threads_find(&jvm->threads, stack->record->own_tid, stack->event->time_ns));
}

/* The JDK's launchers link libjli.so, and load the JVM later from a place beside their folder. */
static bool java_reads_command(const char *program, const object_vec *files)
{
	static const char *const folders[] = { "lib/server", "lib/amd64/server",
					       "jre/lib/amd64/server", "lib/aarch64/server",
					       "jre/lib/aarch64/server" };
	AUTO_FREE char *launcher = realpath(program, NULL);
	bool is_launcher = false;

	vec_each(files, file)
		is_launcher |= streq(path_base((*file)->path), "libjli.so");
	for (size_t i = 0; launcher && is_launcher && i < ARRAY_SIZE(folders); i++) {
		AUTO_FREE char *path =
			xasprintf("%.*s../%s/" LIBRARY, (int)(path_base(launcher) - launcher),
				  launcher, folders[i]);
		CLEANUP(object_unref_at) struct object *library = NULL;

		if (!object_open(path, &library))
			return publishes_layout(library);
	}
	return false;
}

static const struct runtime_stacks java_stacks = {
	.unwind_frame = java_unwind_frame,
	.name_frame = java_name_frame,
	.activity = java_activity,
	.explain_wait = java_explain_wait,
	.read_owner = java_read_owner,
	.unseen_waits = java_unseen_waits,
	.name_thread = java_name_thread,
};

static const struct runtime_jit java_jit = {
	.remedy = "run `jcmd PID Compiler.perfmap` while tracing",
	.unlisted_remedy = "run `jcmd PID Compiler.perfmap` again while tracing",
	.frame_pointer_remedy = "start java with -XX:+PreserveFramePointer",
	/* Without the first option, a JVM before 17 would refuse to start over the last. */
	.variable = { "JAVA_TOOL_OPTIONS",
		      "-XX:+IgnoreUnrecognizedVMOptions -XX:+PreserveFramePointer "
		      "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
		      "DumpPerfMapAtExit" },
	.reads_command = java_reads_command,
};

const struct runtime runtime_java = {
	.name = "Java",
	.language = "java",
	.frame_runtime = "jvm",
	.file_glob = LIBRARY,
	.recognise = java_recognise,
	.allocation = &java_allocation,
	.release_file = java_release_file,
	.attach = java_attach,
	.detach = java_detach,
	.poll = java_poll,
	.unseen_waits =
		"its monitors and locks look like condition variables from outside, so their "
		"owners and deadlocks were not checked; jstack lists those",
	.stacks = &java_stacks,
	.jit = &java_jit,
};
