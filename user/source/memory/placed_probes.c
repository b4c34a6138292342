#include "source/memory/placed_probes.h"

#define FILES_MAX_COUNT 64

void placed_probes_free(struct placed_probes *probes)
{
	vec_each(&probes->files, file)
		object_unref(file->object);
	vec_free(&probes->files);
	vec_free(&probes->links);
	string_vec_free(&probes->problems);
}

static struct allocation_cookie complete_cookie(const struct placed_probes *probes,
						const struct planned_file *file,
						const struct uprobe *planned)
{
	struct allocation_cookie cookie = allocation_cookie_unpack(planned->cookie);

	cookie.slot = probes->slot_number;
	cookie.place += file->first_place;
	cookie.is_pacer = cookie.role == ROLE_HANDS_OUT && probes->pace->has_pacing_place &&
			  cookie.place == probes->pace->pacing_place;
	return cookie;
}

/* Appends those of the planned probes that now belong to a set. */
static void select_probes(const struct placed_probes *probes, const struct planned_file *file,
			  enum uprobe_kind kind, enum probe_set wanted, uprobe_vec *selected)
{
	for (enum probe_set set = 0; set < SET_COUNT; set++) {
		const uprobe_vec *planned = kind == UPROBE_RETURN ? &file->plan->trampolines[set] :
								    &file->plan->entries[set];

		vec_each(planned, probe) {
			struct allocation_cookie cookie = complete_cookie(probes, file, probe);

			if ((cookie.is_pacer ? SET_PACERS : set) == wanted)
				vec_push(selected, { probe->file_offset,
						     .cookie = allocation_cookie_pack(cookie) });
		}
	}
}

static int place_kind(struct placed_probes *probes, const struct planned_file *file,
		      enum uprobe_kind kind, enum probe_set set)
{
	struct uprobe_request request = { probes->program_fd, kind, probes->has_multi, file->object,
					  probes->pid };
	uprobe_vec selected = { 0 };
	fd_vec links = { 0 };

	select_probes(probes, file, kind, set, &selected);
	int error = uprobe_attach(&request, selected.items, selected.count, &links);

	for (size_t i = 0; i < MIN(links.count, selected.count); i++)
		vec_push(&probes->links,
			 { links.items[i], set,
			   allocation_cookie_unpack(selected.items[i].cookie).place });
	vec_each(&selected, probe)
		error = error ?: probe->is_refused ? -EOPNOTSUPP : 0;
	vec_free(&selected);
	vec_free(&links);
	return error;
}

/* Return probes come first, so that we see the end of every call whose start we see. */
static void place_in_file(struct placed_probes *probes, const struct planned_file *file,
			  enum probe_set set)
{
	int error = place_kind(probes, file, UPROBE_RETURN, set) ?:
			    place_kind(probes, file, UPROBE_PLAIN, set);

	if (error && error != -ESRCH)
		vec_push(&probes->problems,
			 xasprintf("some probes could not be placed in %s (%s), so calls are "
				   "missed; see `tracer doctor`",
				   file->object->path,
				   error == -ESTALE ? "it was overwritten" : strerror(-error)));
}

void placed_probes_add_file(struct placed_probes *probes, struct object *object,
			    const struct probe_plan *plan, bool counts_managed)
{
	/* A command's files are opened once before it starts, and again as it maps them. */
	vec_each(&probes->files, known)
		if (known->counts_managed == counts_managed &&
		    object_is_same_file(known->object, object))
			return;
	if (probes->files.count == FILES_MAX_COUNT) {
		vec_push(&probes->problems,
			 xasprintf("pid %d has more than %d files that allocate, and the rest have "
				   "no probes",
				   probes->pid, FILES_MAX_COUNT));
		return;
	}
	vec_push(&probes->files,
		 { object_ref(object), plan, counts_managed, probes->place_count % PLACE_COUNT });
	probes->place_count += plan->probe_count;
	/* Frees come first, so that we see the end of every block whose start we see. */
	for (enum probe_set set = SET_COUNT; set--;)
		if (!probes->is_removed[set])
			place_in_file(probes, vec_last(&probes->files), set);
}

void placed_probes_place(struct placed_probes *probes, enum probe_set set)
{
	if (!probes->is_removed[set])
		return;
	vec_each(&probes->files, file)
		place_in_file(probes, file, set);
	probes->is_removed[set] = false;
}

/* Where each probe has a link, they go one after another, and the process pays until its busy ones
 * have gone. So those are closed first, the busiest first. */
static void close_busy_links(struct placed_probes *probes)
{
	for (;;) {
		struct placed_link *busiest = NULL;
		uint32_t most_hits = 0;

		vec_each(&probes->links, link) {
			uint32_t hits = probes->slot->place_hits[link->place];

			if (link->fd >= 0 && probes->is_removed[link->set] && hits > most_hits) {
				busiest = link;
				most_hits = hits;
			}
		}
		if (!busiest)
			return;
		close_at(&busiest->fd);
	}
}

void placed_probes_remove(struct placed_probes *probes, bool with_mappings)
{
	fd_vec closing = { 0 };
	size_t kept = 0;

	probes->is_removed[SET_BLOCKS] = probes->is_removed[SET_PACERS] = true;
	probes->is_removed[SET_MAPPINGS] |= with_mappings;
	if (!probes->has_multi)
		close_busy_links(probes);
	vec_each(&probes->links, link) {
		if (!probes->is_removed[link->set])
			probes->links.items[kept++] = *link;
		else if (link->fd >= 0)
			vec_push(&closing, link->fd);
	}
	probes->links.count = kept;
	uprobe_detach(&closing);
}

/*
 * A child traps at every breakpoint that it has inherited, although no program runs for it. With
 * uprobe_multi, the kernel takes such breakpoints out only when some probe at their place is
 * removed. So we add probes that do nothing, and remove those.
 */
void placed_probes_sweep_children(struct placed_probes *probes)
{
	AUTO_CLOSE int program_fd = probes->has_multi ? uprobe_load_empty_program(true) : -1;
	fd_vec links = { 0 };

	for (size_t i = 0; program_fd >= 0 && i < probes->files.count; i++) {
		const struct planned_file *file = &probes->files.items[i];
		struct uprobe_request request = { program_fd, UPROBE_PLAIN, true, file->object,
						  probes->pid };
		uprobe_vec selected = { 0 };

		for (enum probe_set set = 0; set < SET_COUNT; set++)
			if (!probes->is_removed[set])
				select_probes(probes, file, UPROBE_PLAIN, set, &selected);
		uprobe_attach(&request, selected.items, selected.count, &links);
		vec_free(&selected);
	}
	uprobe_detach(&links);
}

void placed_probes_take_pool_hits(struct placed_probes *probes, uint32_t hits[static PLACE_COUNT])
{
	memset(hits, 0, PLACE_COUNT * sizeof(*hits));
	vec_each(&probes->files, file) {
		vec_each(&file->plan->entries[SET_BLOCKS], probe) {
			struct allocation_cookie cookie = complete_cookie(probes, file, probe);

			if (cookie.role == ROLE_HANDS_OUT)
				hits[cookie.place] = probes->slot->place_hits[cookie.place];
		}
	}
	for (size_t place = 0; place < PLACE_COUNT; place++)
		probes->slot->place_hits[place] = 0;
}
