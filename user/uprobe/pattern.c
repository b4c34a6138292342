#include "uprobe/pattern.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/fs.h"
#include "base/log.h"

/* A colon on its own; C++ has them in pairs, and character classes inside brackets. */
static const char *find_module_end(const char *typed)
{
	for (const char *at = typed; *at && !after_prefix(at, "[:") && !after_prefix(at, "[abi:");
	     at++) {
		if (after_prefix(at, "::"))
			at++;
		else if (*at == ':')
			return at;
	}
	return NULL;
}

static void split_usdt(const char *typed, struct pattern *pattern)
{
	const char *last = strrchr(typed, ':'), *name = last ? last + 1 : typed;
	const char *before = last ? memrchr(typed, ':', last - typed) : NULL;
	const char *provider = before ? before + 1 : typed;
	int provider_length = last ? (int)(last - provider) : 0;

	if (before && before > typed) {
		pattern->module = xstrndup(typed, before - typed);
	} else if (memchr(provider, '/', provider_length)) {
		pattern->module = xstrndup(provider, provider_length);
		provider_length = 0;
	}
	pattern->name = xasprintf("%.*s:%s", provider_length ?: 1, provider_length ? provider : "*",
				  *name ? name : "*");
}

int patterns_add(pattern_vec *patterns, const char *typed, enum pattern_syntax syntax)
{
	const char *module_end = syntax == PATTERN_USDT_REGEX ? NULL : find_module_end(typed);
	char problem[128];

	vec_push(patterns, { .typed = xstrdup(typed) });
	struct pattern *pattern = vec_last(patterns);

	if (syntax == PATTERN_USDT) {
		split_usdt(typed, pattern);
		return 0;
	}
	pattern->module =
		module_end && module_end > typed ? xstrndup(typed, module_end - typed) : NULL;
	pattern->name = xstrdup(module_end ? module_end + 1 : typed);
	if (!*pattern->name)
		return log_error(-EINVAL, "'%s' names no function; write '%s*' for all", typed,
				 typed);
	int error = syntax != PATTERN_GLOB ?
			    regcomp(&pattern->regex, pattern->name, REG_EXTENDED | REG_NOSUB) :
			    0;

	pattern->is_regex = syntax != PATTERN_GLOB && !error;
	if (!error)
		return 0;
	regerror(error, &pattern->regex, problem, sizeof(problem));
	return log_error(-EINVAL,
			 "%s is not a regular expression: %s; for a glob, leave out --regex",
			 pattern->name, problem);
}

void patterns_free(pattern_vec *patterns)
{
	vec_each(patterns, pattern) {
		free(pattern->typed);
		free(pattern->module);
		free(pattern->name);
		object_unref(pattern->file);
		if (pattern->is_regex)
			regfree(&pattern->regex);
	}
	vec_free(patterns);
}

int pattern_find_file(struct pattern *pattern, pid_t tid)
{
	const char *path = pattern->module;

	if (pattern->file || !path || !strchr(path, '/') || strpbrk(path, "*?["))
		return 0;
	AUTO_CLOSE int root_fd = tid && *path == '/' ? fs_open(O_PATH, "/proc/%d/root", tid) : -1;
	AUTO_CLOSE int path_fd = root_fd < 0 ? -1 : fs_locate_beneath(root_fd, path, 0);
	int fd = path_fd < 0 ? -1 : fs_reopen_regular(path_fd);

	return fd < 0 ? object_open(path, &pattern->file) : object_new(fd, path, &pattern->file);
}

bool pattern_covers_path(const struct pattern *pattern, const char *path)
{
	const char *module = pattern->module, *base = path_base(path);

	if (!module)
		return true;
	if (strchr(module, '/'))
		return fnmatch(module, path, 0) == 0;
	/* libz and libz.so.1 both mean libz.so.1.2.13. */
	const char *rest = after_prefix(base, module);

	return fnmatch(module, base, 0) == 0 || (rest && *rest == '.');
}

bool pattern_covers_module(const struct pattern *pattern, const struct object *object)
{
	return (pattern->file && object_is_same_file(pattern->file, object)) ||
	       pattern_covers_path(pattern, object->path);
}

bool patterns_cover_module(const pattern_vec *patterns, const struct object *object)
{
	vec_each(patterns, pattern)
		if (pattern_covers_module(pattern, object))
			return true;
	return false;
}

bool pattern_matches(const struct pattern *pattern, const char *name)
{
	if (pattern->is_regex)
		return regexec(&pattern->regex, name, 0, NULL, 0) == 0;
	/* operator[] is no valid glob. */
	return streq(pattern->name, name) || fnmatch(pattern->name, name, 0) == 0;
}
