/*
 * A thread allocates from a buffer of its own, its TLAB, and calls into the JVM only when that is
 * full or the object is large. The JVM then tells Flight Recorder, whether or not that is running.
 * A probe there sees the object that did not fit. It stands for the whole of the new buffer, so
 * each class and stack is sampled in proportion to its bytes.
 */
#include "runtime/java/allocation.h"

#include "arch/architecture.h"
#include "runtime/java/jvm.h"
#include "runtime/java/names.h"
#include "sym/all_symbols.h"

#define CLASS_ARGUMENT 0
/* The size of the new buffer, or that of an object which is allocated outside any. */
#define SIZE_ARGUMENT 2

static bool is_slow_path(const struct symbol *symbol)
{
	static const char *const prefixes[] = {
		"_ZN11AllocTracer27send_allocation_in_new_tlabEP5KlassP",
		"_ZN11AllocTracer28send_allocation_outside_tlabEP5KlassP",
		/* JDK 8, whose KlassHandle is only the pointer. */
		"_ZN11AllocTracer33send_allocation_in_new_tlab_eventE11KlassHandleP",
		"_ZN11AllocTracer34send_allocation_outside_tlab_eventE11KlassHandleP",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (after_prefix(symbol->name, prefixes[i]) && !strchr(symbol->name, '.'))
			return true;
	return false;
}

static void java_find_sites(const struct runtime_file *file, allocation_site_vec *sites,
			    struct pool_layout *pools)
{
	const uint8_t *registers = arch.c_convention.argument_registers;

	vec_each(&object_all_symbols(file->object)->code, symbol)
		if (is_slow_path(symbol))
			vec_push(sites, { symbol->elf_vaddr, false, registers[SIZE_ARGUMENT],
					  registers[CLASS_ARGUMENT] });
}

/* An array's class is named as in a descriptor: "[[I" is int[][]. */
static char *name_element(const char *descriptor)
{
	static const char *const primitives[] = { "Bbyte", "Cchar", "Ddouble", "Ffloat",
						  "Iint",  "Jlong", "Sshort",  "Zboolean" };

	for (size_t i = 0; i < ARRAY_SIZE(primitives); i++)
		if (*descriptor == *primitives[i])
			return xstrdup(primitives[i] + 1);
	AUTO_FREE char *internal = xstrndup(descriptor, strcspn(descriptor, ";"));

	return java_class_name(internal + (*internal == 'L'));
}

static char *java_name_class(struct runtime_process *process, uint64_t klass)
{
	const struct vm *vm = &((const struct jvm *)process->state)->vm;
	AUTO_FREE char *internal = vm_read_class_name(vm, klass);

	if (!internal)
		return NULL;
	size_t dimensions = strspn(internal, "[");
	char *name = dimensions ? name_element(internal + dimensions) : java_class_name(internal);

	for (size_t i = 0; i < MIN(dimensions, UINT8_MAX); i++) {
		AUTO_FREE char *element = name;

		name = xasprintf("%s[]", element);
	}
	return name;
}

static const char *java_unseen_at_sites(struct runtime_process *process)
{
	const struct vm *vm = &((const struct jvm *)process->state)->vm;
	bool refills_itself = false;

	vm_read_switches(vm, (const char *const[]){ "FastTLABRefill" }, 1, &refills_itself);
	return refills_itself ?
		       "in this JVM, code of the C1 compiler can take new TLABs unseen, so "
		       "young code is under-counted; -XX:-FastTLABRefill prevents that" :
		       NULL;
}

const struct runtime_allocation java_allocation = {
	.unseen =
		"the objects in Java's managed heap are not seen; these are the native allocations "
		"of the JVM and its libraries. --mode allocated shows the heap's by class",
	.unseen_at_sites = java_unseen_at_sites,
	.find_sites = java_find_sites,
	.name_class = java_name_class,
};
