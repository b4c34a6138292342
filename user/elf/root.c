#include "elf/root.h"

#include <fcntl.h>

#include "base/fs.h"

struct root *root_open(pid_t tid, struct root *likely)
{
	AUTO_CLOSE int fd = fs_open(O_PATH | O_DIRECTORY, "/proc/%d/root", tid);
	struct statx status;

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status) ||
	    (likely && likely->mount_id == status.stx_mnt_id && likely->inode == status.stx_ino))
		return root_ref(likely);
	struct root *root = xcalloc(1, sizeof(*root));

	*root = (struct root){ take_fd(&fd), 1, status.stx_mnt_id, status.stx_ino };
	return root;
}

struct root *root_ref(struct root *root)
{
	if (root)
		root->references++;
	return root;
}

void root_unref(struct root *root)
{
	if (root && !--root->references) {
		close(root->fd);
		free(root);
	}
}
