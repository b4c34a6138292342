#include "format/otlp/common.h"

#include "report/view.h"

Otlp__Value *otlp_text(struct protobuf_pool *pool, const char *text)
{
	Otlp__Value *value = protobuf_new(pool, &otlp__value__descriptor);

	value->kind_case = OTLP__VALUE__KIND_TEXT;
	value->text = protobuf_text(pool, text);
	return value;
}

Otlp__Value *otlp_key(struct protobuf_pool *pool, const struct report *report, struct key key)
{
	struct short_text buffer;

	if (key.type == KEY_STRING || key.type == KEY_UNSIGNED)
		return otlp_text(pool, key_text(report, key, &buffer));
	Otlp__Value *value = protobuf_new(pool, &otlp__value__descriptor);

	if (key.type == KEY_SIGNED) {
		value->kind_case = OTLP__VALUE__KIND_INTEGER;
		value->integer = (int64_t)key.bits;
	} else if (key.type == KEY_DOUBLE) {
		value->kind_case = OTLP__VALUE__KIND_REAL;
		value->real = key_to_double(key);
	}
	return value;
}

Otlp__Attribute *otlp_attribute(struct protobuf_pool *pool, const char *key, Otlp__Value *value)
{
	Otlp__Attribute *attribute = protobuf_new(pool, &otlp__attribute__descriptor);

	attribute->key = protobuf_text(pool, key);
	attribute->value = value;
	return attribute;
}

Otlp__Scope *otlp_scope(struct protobuf_pool *pool)
{
	Otlp__Scope *scope = protobuf_new(pool, &otlp__scope__descriptor);

	scope->name = "tracer";
	scope->version = TRACER_VERSION;
	return scope;
}

const char *otlp_key_name(const char *key)
{
	static const struct {
		const char *ours, *theirs;
	} names[] = {
		{ "pid", "process.pid" },	 { "tid", "thread.id" },
		{ "comm", "thread.name" },	 { "cpu", "cpu.logical_number" },
		{ "container", "container.id" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (streq(key, names[i].ours))
			return names[i].theirs;
	return key;
}
