#include "kernel/selector.h"

#include "base/glob_atom.h"
#include "proc/cgroup.h"
#include "program.h"

static void set_bit(__u64 *words, size_t bit)
{
	words[bit / 64] |= 1ULL << bit % 64;
}

/* Counts the atoms up to a limit, because the kernel keeps only the start of a name. */
static size_t count_atoms(const char *pattern, size_t limit, bool *is_cut_after_star)
{
	bool has_star = false;
	size_t count = 0;

	for (; *pattern && (count < limit || *pattern == '*');
	     pattern += glob_atom_length(pattern)) {
		has_star |= *pattern == '*' && count < limit;
		count += *pattern != '*';
	}
	*is_cut_after_star = *pattern && has_star;
	return count;
}

static const char *add_glob(struct selector *selector, enum select_field field, const char *pattern,
			    bool is_anchored)
{
	bool is_name = field == SELECT_NAME, is_cut_after_star;
	size_t left = count_atoms(pattern, is_name ? COMM_BYTES - 1 : SIZE_MAX, &is_cut_after_star);

	if (is_cut_after_star)
		return "can match nothing, because the kernel keeps only 15 bytes of a name; "
		       "shorten it";
	if (left > PATH_GLOB_MAX_ATOMS)
		return "is too long; give only the end of the path, without a leading /";
	if (selector->globs.count == SELECT_MAX_GLOBS)
		return "is one pattern too many; cover several with one *, or use two jobs";
	vec_extend(&selector->globs, selector->globs.count + 1);
	struct path_glob *glob = vec_last(&selector->globs);

	glob->field = field;
	glob->is_anchored = is_anchored;
	set_bit(glob->accepts, left);
	for (; *pattern && (left || *pattern == '*'); pattern += glob_atom_length(pattern)) {
		if (*pattern == '*') {
			set_bit(glob->stays, left);
			continue;
		}
		left--;
		for (int byte = 1; byte < 256; byte++)
			if (glob_atom_matches(pattern, byte) &&
			    (is_name || (byte == '/') == (*pattern == '/')))
				set_bit(glob->advances[byte], left);
	}
	return NULL;
}

static const char *add_path(struct selector *selector, enum select_field field, const char *pattern)
{
	AUTO_FREE char *path = xasprintf("%s%s", *pattern == '/' ? "" : "/", pattern);

	if (has_suffix(path, "/"))
		path[strlen(path) - 1] = '\0';
	return add_glob(selector, field, path, *pattern == '/');
}

static const char *add_container(struct selector *selector, const char *id)
{
	/* "*-ID" would also match the cgroup of the container's monitor, conmon. */
	static const char *const prefixes[] = { "",	 "docker-", "*containerd[-:]",
						"crio-", "libpod-", "nerdctl-" };
	const char *problem = NULL;

	if (strlen(id) < 4 || strlen(id) > CONTAINER_ID_LENGTH || id[strspn(id, HEX_DIGITS)])
		return "is not a container's id; give 4 to 64 of its first hex digits, not its "
		       "name";
	for (size_t i = 0; !problem && i < ARRAY_SIZE(prefixes); i++) {
		AUTO_FREE char *pattern = xasprintf("%s%s*", prefixes[i], id);

		problem = add_path(selector, SELECT_CONTAINER, pattern);
	}
	return problem;
}

static const char *add_pod(struct selector *selector, const char *uid)
{
	AUTO_FREE char *pattern = xasprintf("*pod%s*", uid);

	if (strlen(uid) < 4 || uid[strspn(uid, HEX_DIGITS "-")])
		return "is not a pod's uid; give its metadata.uid, not its name";
	/* systemd's cgroup names have underscores in place of the dashes. */
	for (char *dash = pattern; (dash = strchr(dash, '-'));)
		*dash = '?';
	return add_path(selector, SELECT_POD, pattern);
}

const char *selector_add(struct selector *selector, enum select_field field, const char *pattern)
{
	if (field == SELECT_NAME)
		return add_glob(selector, field, pattern, true);
	if (field == SELECT_CONTAINER)
		return add_container(selector, pattern);
	return field == SELECT_POD ? add_pod(selector, pattern) :
				     add_path(selector, field, pattern);
}

bool selector_reads_cgroups(const struct selector *selector)
{
	vec_each(&selector->globs, glob)
		if (glob->field != SELECT_NAME && glob->field != SELECT_EXE)
			return true;
	return false;
}

void selector_free(struct selector *selector)
{
	vec_free(&selector->globs);
}
