#include "agent/labels.h"

#include <ctype.h>

#include "base/text.h"
#include "format/otlp/otlp.h"

void labels_free(label_vec *labels)
{
	vec_each(labels, label) {
		free(label->name);
		free(label->value);
	}
	vec_free(labels);
}

void labels_set(label_vec *labels, const char *name, const char *value)
{
	if (!value || !*value)
		return;
	vec_each(labels, label) {
		if (streq(label->name, name)) {
			char *printable = text_printable(value);

			free(label->value);
			label->value = printable;
			return;
		}
	}
	vec_push(labels, { xstrdup(name), text_printable(value) });
}

void labels_set_all(label_vec *labels, const label_vec *more)
{
	vec_each(more, label)
		labels_set(labels, label->name, label->value);
}

const char *labels_get(const label_vec *labels, const char *name)
{
	vec_each(labels, label)
		if (streq(label->name, name))
			return label->value;
	return NULL;
}

static bool is_plain(char byte)
{
	return isascii(byte) && isalnum(byte);
}

char *label_name_from(const char *text)
{
	while (*text && !is_plain(*text))
		text++;
	char *name = xasprintf("%s%s", isalpha(*text) ? "" : "key_", text), *out = name;

	for (const char *at = name; *at; at++) {
		if (is_plain(*at))
			*out++ = *at;
		else if (is_plain(at[1]))
			*out++ = '_';
	}
	*out = '\0';
	return name;
}

static const char *kubernetes_name(const char *name)
{
	static const char *const names[][2] = {
		{ "pod", "k8s.pod.name" },
		{ "pod_uid", "k8s.pod.uid" },
		{ "namespace", "k8s.namespace.name" },
		{ "container_name", "k8s.container.name" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (streq(name, names[i][0]))
			return names[i][1];
	return NULL;
}

bool label_describes_pod(const char *name)
{
	return kubernetes_name(name);
}

const char *label_otlp_name(const char *name)
{
	return kubernetes_name(name) ?: otlp_key_name(name);
}
