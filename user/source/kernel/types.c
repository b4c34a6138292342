#include "source/kernel/types.h"

#include <bpf/btf.h>

static struct data_type sibling(struct data_type type, uint32_t id)
{
	return (struct data_type){ type.table, .id = id };
}

static const struct btf_type *resolve(struct data_type type)
{
	const struct btf_type *found = btf__type_by_id(type.table, type.id);

	while (btf_is_mod(found) || btf_is_typedef(found))
		found = btf__type_by_id(type.table, found->type);
	return found;
}

struct type_shape type_shape(struct data_type type)
{
	if (!type.id)
		return (struct type_shape){ .name = "void" };
	if (type.is_pointed_at)
		return (struct type_shape){ TYPE_POINTER, "", sizeof(uint64_t), sizeof(uint64_t),
					    .element = sibling(type, type.id) };
	const struct btf_type *found = resolve(type);
	int64_t size = btf__resolve_size(type.table, type.id);
	struct type_shape shape = { .name = btf__name_by_offset(type.table, found->name_off),
				    .size = MAX(size, 0) };

	if ((btf_is_int(found) || btf_is_any_enum(found)) && shape.size <= sizeof(uint64_t)) {
		bool is_signed = btf_is_int(found) ? btf_int_encoding(found) & BTF_INT_SIGNED :
						     btf_kflag(found);

		shape.kind = TYPE_INTEGER;
		shape.format = shape.size | (is_signed ? FORMAT_SIGNED : 0);
		shape.is_character = streq(shape.name, "char");
	} else if (btf_is_ptr(found)) {
		shape.kind = TYPE_POINTER;
		shape.format = sizeof(uint64_t);
		shape.element = sibling(type, found->type);
	} else if (btf_is_array(found)) {
		shape.kind = TYPE_ARRAY;
		shape.element = sibling(type, btf_array(found)->type);
		shape.count = btf_array(found)->nelems;
	} else if (btf_is_composite(found)) {
		shape.kind = TYPE_RECORD;
	}
	return shape;
}

/* Returns true as soon as visit() does. */
static bool each_member(struct data_type record, uint32_t bit_offset,
			bool (*visit)(void *context, const char *name, struct type_member member),
			void *context)
{
	const struct btf_type *found = resolve(record);

	for (int i = 0; btf_is_composite(found) && i < btf_vlen(found); i++) {
		const char *name =
			btf__name_by_offset(record.table, btf_members(found)[i].name_off);
		struct type_member member = { sibling(record, btf_members(found)[i].type),
					      bit_offset + btf_member_bit_offset(found, i),
					      btf_member_bitfield_size(found, i) };

		if (*name ? visit(context, name, member) :
			    each_member(member.type, member.bit_offset, visit, context))
			return true;
	}
	return false;
}

struct search {
	const char *name;
	struct type_member *member;
	struct suggestion *suggestion;
};

static bool is_sought(void *context, const char *name, struct type_member member)
{
	const struct search *search = context;

	if (search->suggestion)
		suggestion_offer(search->suggestion, name);
	*search->member = member;
	return streq(name, search->name);
}

bool type_find_member(struct data_type record, const char *name, struct type_member *member,
		      struct suggestion *suggestion)
{
	return record.id &&
	       each_member(record, 0, is_sought, &(struct search){ name, member, suggestion });
}

static bool append_name(void *context, const char *name, struct type_member member)
{
	char **names = context;
	AUTO_FREE char *before = *names;

	*names = xasprintf("%s%s%s", before, *before ? ", " : "", name);
	return false;
}

char *type_member_names(struct data_type record)
{
	char *names = xstrdup("");

	each_member(record, 0, append_name, &names);
	return names;
}

char *type_spelling(struct data_type type)
{
	if (!type.id)
		return xstrdup("void");
	const struct btf_type *found = btf__type_by_id(type.table, type.id);
	const char *name = btf__name_by_offset(type.table, found->name_off);

	if (btf_is_mod(found))
		return type_spelling(sibling(type, found->type));
	if (type.is_pointed_at || btf_is_ptr(found)) {
		AUTO_FREE char *target = type_spelling(type_shape(type).element);

		return xasprintf("%s%s*", target, has_suffix(target, "*") ? "" : " ");
	}
	if (btf_is_func_proto(found))
		return xstrdup("function");
	if (btf_is_any_enum(found))
		return xasprintf("enum %s", name);
	if (btf_is_composite(found) || btf_is_fwd(found))
		return xasprintf("%s %s", btf_is_union(found) ? "union" : "struct", name);
	return xstrdup(name);
}
