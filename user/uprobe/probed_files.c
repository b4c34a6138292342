#include "uprobe/probed_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/log.h"
#include "base/text.h"
#include "proc/limits.h"

/* Each probe that is added later is a link of its own, which takes time to close. */
#define ADDED_MAX_COUNT 256
#define SLOW_ADDED_MAX_COUNT 16

size_t selection_count(const struct selection *selection)
{
	size_t count = 0;

	for (int kind = 0; kind < UPROBE_KIND_COUNT; kind++)
		count += selection->probes[kind].count;
	return count;
}

static void move_links(struct attachment *attachment, fd_vec *links)
{
	vec_each(&attachment->links, link)
		vec_push(links, *link);
	vec_free(&attachment->links);
}

/* Leaves its links to the caller. */
static void give_up_file(struct probed_files *files, struct probed_file *file, fd_vec *links)
{
	files->probe_count -= file->probe_count;
	files->added_count -= file->added_count;
	file->probe_count = file->added_count = 0;
	vec_each(&file->attachments, attachment)
		move_links(attachment, links);
	for (int kind = 0; kind < UPROBE_KIND_COUNT; kind++)
		vec_free(&file->selection.probes[kind]);
	vec_free(&file->attachments);
	object_unref(take(file->object));
}

void probed_files_free(struct probed_files *files)
{
	for (struct probed_file *file = files->all; file; file = file->hh.next)
		give_up_file(files, file, &files->spare_links);
	uprobe_detach(&files->spare_links);
	hash_release_all(files->all, free);
}

/*
 * A probe goes on the real file beneath an overlay, which the containers of one image share
 * although each shows it on a device of its own. So there we leave the device out, and tell the
 * file from a copy in an upper layer by its time of creation.
 */
static struct file_identity identity_of(const struct object *object)
{
	struct file_identity identity = { object->status.st_dev, object->status.st_ino,
					  timespec_ns(object->status.st_mtim), 0 };
	struct statfs system;
	struct statx status;

	if (fstatfs(object->fd, &system) || system.f_type != OVERLAYFS_SUPER_MAGIC ||
	    statx(object->fd, "", AT_EMPTY_PATH, STATX_BTIME | STATX_CTIME, &status))
		return identity;
	struct statx_timestamp born =
		status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_ctime;

	identity.device = 0;
	identity.born_ns = born.tv_sec * NS_PER_S + born.tv_nsec;
	return identity;
}

/* A touch changes a file's time but not its code, which must not get its probes a second time. */
static struct probed_file *find_touched(const struct probed_files *files,
					const struct file_identity *identity)
{
	for (struct probed_file *file = files->all; file; file = file->hh.next)
		if (file->object && file->identity.inode == identity->inode &&
		    file->identity.device == identity->device &&
		    file->identity.born_ns == identity->born_ns &&
		    !object_was_rewritten(file->object))
			return file;
	return NULL;
}

struct probed_file *probed_files_find(struct probed_files *files, const struct object *object,
				      bool *is_new)
{
	struct file_identity identity = identity_of(object);
	struct probed_file *file;

	HASH_FIND(hh, files->all, &identity, sizeof(identity), file);
	file = file ?: find_touched(files, &identity);
	*is_new = !file;
	if (file)
		return file;
	file = xcalloc(1, sizeof(*file));
	file->identity = identity;
	HASH_ADD(hh, files->all, identity, sizeof(identity), file);
	return file;
}

void probed_files_remove(struct probed_files *files, struct probed_file *file, fd_vec *links)
{
	give_up_file(files, file, links);
	HASH_DEL(files->all, file);
	free(file);
}

struct attachment *probed_file_attachment(const struct probed_file *file, pid_t pid)
{
	vec_each(&file->attachments, attachment)
		if (!attachment->pid || attachment->pid == pid)
			return attachment;
	return NULL;
}

/* Return probes are placed first, so that we see the end of every call whose start we see. */
static int place(struct probed_files *files, struct probed_file *file,
		 struct attachment *attachment)
{
	static const enum uprobe_kind order[] = { UPROBE_RETURN, UPROBE_PLAIN, UPROBE_SESSION };
	size_t refused = 0;
	int error = 0;

	for (size_t i = 0; !error && i < ARRAY_SIZE(order); i++) {
		struct uprobe_request request = { files->program_fds[order[i]], order[i],
						  files->has_multi, file->object, attachment->pid };
		uprobe_vec *probes = &file->selection.probes[order[i]];

		error = uprobe_attach(&request, probes->items, probes->count, &attachment->links);
		for (size_t j = probes->count; j--;) {
			if (probes->items[j].is_refused) {
				log_debug("the kernel cannot probe %s+%#lx", file->object->path,
					  probes->items[j].file_offset);
				vec_remove(probes, j);
				refused++;
			}
		}
	}
	if (refused)
		attach_notes_add(
			files->notes,
			"the kernel cannot probe %zu instruction%s in %s, so some events are "
			"not seen; -v lists them",
			refused, plural(refused), file->object->path);
	/* The process has gone, or probed_files_drop_rewritten() is about to drop the file. */
	return error == -ESRCH || error == -ESTALE ? 0 : error;
}

static bool is_affordable(struct probed_files *files, struct probed_file *file)
{
	size_t total = files->probe_count + selection_count(&file->selection);

	if (!files->has_multi && total > SLOW_DETACH_MAX_PROBES && !files->is_forced) {
		attach_notes_add_unprobed(
			files->notes,
			"%s is not traced: this kernel removes probes one by one, and %zu "
			"would take about %s; choose fewer, pass --force, or use Linux 6.6",
			file->object->path, total,
			format_duration(total * SLOW_DETACH_MS * NS_PER_MS).text);
		return false;
	}
	file->probe_count += total - files->probe_count;
	files->probe_count = total;
	return true;
}

static const char *remedy_for(int error)
{
	if (error == -EACCES || error == -EPERM)
		return "that takes CAP_SYS_ADMIN on this kernel";
	return error == -EMFILE ? REMEDY_FOR_DESCRIPTORS : "see `tracer doctor`";
}

static int place_or_explain(struct probed_files *files, struct probed_file *file,
			    struct attachment *attachment)
{
	int error = place(files, file, attachment);

	if (error && !file->is_counted_unprobed)
		attach_notes_add_unprobed(files->notes, "cannot place probes in %s: %s; %s",
					  file->object->path, strerror(-error), remedy_for(error));
	file->is_counted_unprobed |= error != 0;
	return error;
}

int probed_files_attach(struct probed_files *files, struct probed_file *file, pid_t pid)
{
	if (!file->object || probed_file_attachment(file, pid))
		return -EALREADY;
	if (!is_affordable(files, file))
		return -E2BIG;
	vec_push(&file->attachments, { .pid = pid });
	log_debug("%s: %zu probes", file->object->path, selection_count(&file->selection));
	return place_or_explain(files, file, vec_last(&file->attachments));
}

void probed_files_extend(struct probed_files *files, struct probed_file *file,
			 struct object *object, const u32_vec *pids, struct uprobe probe)
{
	struct uprobe_request request = { files->program_fds[UPROBE_PLAIN], UPROBE_PLAIN,
					  files->has_multi, object, 0 };

	vec_each(&file->selection.probes[UPROBE_PLAIN], known)
		if (known->file_offset == probe.file_offset && known->cookie == probe.cookie)
			return;
	if (file->was_overwritten ||
	    files->added_count >= (files->has_multi ? ADDED_MAX_COUNT : SLOW_ADDED_MAX_COUNT))
		return;
	files->added_count++;
	file->added_count++;
	if (!file->object) {
		file->object = object_ref(object);
		vec_each(pids, pid)
			vec_push(&file->attachments, { .pid = (pid_t)*pid });
	}
	vec_push(&file->selection.probes[UPROBE_PLAIN], probe);
	vec_each(&file->attachments, attachment) {
		request.pid = attachment->pid;
		uprobe_attach(&request, &probe, 1, &attachment->links);
	}
}

void probed_files_replace(struct probed_files *files,
			  bool (*keeps)(void *context, struct uprobe *probe), void *context)
{
	fd_vec old_links = { 0 };

	for (struct probed_file *file = files->all; file; file = file->hh.next) {
		size_t before = selection_count(&file->selection);

		for (int kind = 0; kind < UPROBE_KIND_COUNT; kind++) {
			uprobe_vec *probes = &file->selection.probes[kind];
			size_t kept = 0;

			vec_each(probes, probe)
				if (keeps(context, probe))
					probes->items[kept++] = *probe;
			probes->count = kept;
		}
		if (selection_count(&file->selection) == before)
			continue;
		vec_each(&file->attachments, attachment) {
			move_links(attachment, &old_links);
			place_or_explain(files, file, attachment);
		}
	}
	uprobe_detach(&old_links);
}

bool probed_files_renew(struct probed_files *files, const struct probed_file *only, pid_t pid)
{
	VEC(struct probed_file *) renewed = { 0 };
	fd_vec old_links = { 0 };

	for (struct probed_file *file = files->all; file; file = file->hh.next) {
		if ((!only || file == only) && probed_file_attachment(file, pid)) {
			move_links(probed_file_attachment(file, pid), &old_links);
			vec_push(&renewed, file);
		}
	}
	uprobe_detach(&old_links);
	vec_each(&renewed, file)
		place_or_explain(files, *file, probed_file_attachment(*file, pid));
	bool had_any = renewed.count;

	vec_free(&renewed);
	return had_any;
}

void probed_files_drop_rewritten(struct probed_files *files)
{
	fd_vec links = { 0 };

	for (struct probed_file *file = files->all; file; file = file->hh.next) {
		if (file->object && object_was_rewritten(file->object)) {
			attach_notes_add(files->notes,
					 "%s was overwritten, so its probes were removed",
					 file->object->path);
			give_up_file(files, file, &links);
			file->was_overwritten = true;
		}
	}
	uprobe_detach(&links);
}
