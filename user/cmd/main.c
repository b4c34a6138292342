#include <fcntl.h>

#include "base/text.h"
#include "cmd/source_command.h"

bool command_at(size_t index, struct command *command)
{
	static const struct command *const others[] = { &command_top, &command_list, &command_agent,
							&command_report, &command_doctor };
	size_t source_count = 0;

	while (source_types[source_count])
		source_count++;
	if (index >= source_count + ARRAY_SIZE(others))
		return false;
	*command = index < source_count ? source_command(source_types[index]) :
					  *others[index - source_count];
	return true;
}

/* If one were closed, a target's file or a BPF map would take its number and get our output. */
static void open_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	CLEANUP(args_free) struct args args;

	open_standard_streams();
	memory_reserve();
	text_init();
	if (args_parse(argc, argv, &args))
		return EXIT_USAGE;
	if (args.wants_version) {
		puts("tracer " TRACER_VERSION);
		return EXIT_SUCCESS;
	}
	if (args.wants_help || argc <= 1) {
		help_write(&args, !args.names_command, args.wants_help ? stdout : stderr);
		return args.wants_help ? EXIT_SUCCESS : EXIT_USAGE;
	}
	return args.command.run(&args);
}
