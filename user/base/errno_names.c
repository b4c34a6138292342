#include "base/errno_names.h"

#define KERNEL_ONLY_FIRST 512
#define KERNEL_ONLY_END 525

struct short_text errno_name(int number)
{
	/*
	 * An interrupted call ends with one of the first five, and is then restarted or gets EINTR.
	 */
	static const char *const kernel_only[KERNEL_ONLY_END - KERNEL_ONLY_FIRST] = {
		"ERESTARTSYS", "ERESTARTNOINTR",	"ERESTARTNOHAND",
		"ENOIOCTLCMD", "ERESTART_RESTARTBLOCK", [12] = "ENOTSUPP"
	};
	const char *name = number >= KERNEL_ONLY_FIRST && number < KERNEL_ONLY_END ?
				   kernel_only[number - KERNEL_ONLY_FIRST] :
				   strerrorname_np(number);
	struct short_text result;

	if (name)
		snprintf(result.text, sizeof(result.text), "%s", name);
	else
		snprintf(result.text, sizeof(result.text), "E%d", number);
	return result;
}

int errno_named(const char *name)
{
	for (int number = 1; *name == 'E' && number < KERNEL_ONLY_END; number++)
		if (streq(errno_name(number).text, name))
			return number;
	return streq(name, "EWOULDBLOCK") ? EWOULDBLOCK : 0;
}
