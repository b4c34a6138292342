/*
 * Calls umask at once, as often as it is told; perhaps after `rename NAME` or `move CGROUP_PROCS`.
 */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "target.h"

int main(int argc, char **argv)
{
	if (argc > 3 && strcmp(argv[2], "rename") == 0)
		CHECK(prctl(PR_SET_NAME, argv[3]) == 0);
	else if (argc > 3)
		CHECK(write(open(argv[3], O_WRONLY), "0", 1) == 1);
	for (long left = number_at(argc, argv, 1, 1); left--;)
		umask(022);
	return 0;
}
