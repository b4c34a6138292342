#include "format/foreign.h"

#include <elf.h>

#define MAGIC(text) text, sizeof(text) - 1
#define UNPACK "; unpack it first (tracer itself expands only gzip)"
#define CONVERT_TO_PPROF "; convert it with pprof -proto PROGRAM FILE > out.pb.gz"
#define FETCH_AS_PPROF "it is a pprof profile as text; fetch it again without debug=1 or debug=2"

static const struct {
	size_t offset;
	const char *magic;
	size_t size;
	const char *advice;
} binaries[] = {
	{ 0, MAGIC("PERFILE2"),
	  "it is a perf.data file; give tracer its text, as in: perf script -i FILE | tracer "
	  "report -" },
	{ 0, MAGIC("FLR\0"),
	  "it is a Flight Recorder (JFR) file; convert it to pprof or folded stacks, as with "
	  "jfrconv" },
	{ 4, MAGIC(" PROFILE 1.0"),
	  "it is an HPROF heap dump; open it in a heap analyser, such as Eclipse MAT" },
	{ 0, MAGIC("gmon"), "it is a gmon.out file, which holds no stacks; read it with gprof" },
	{ 0, MAGIC("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"),
	  "it is a CPU profile in the old format of gperftools" CONVERT_TO_PPROF },
	{ 7, MAGIC(" trace\0"),
	  "it is an execution trace; get a pprof file from it with the trace tool's -pprof "
	  "option" },
	{ 0, MAGIC("\x17\x08\x44tracing"),
	  "it is a trace.dat file of ftrace; read it with trace-cmd report" },
	{ 0, MAGIC("DTiJ"),
	  "it is a jitdump file, which holds names and no samples; tracer reads it by itself while "
	  "it profiles the process" },
	{ 0, MAGIC("SQLite format 3"),
	  "it is an SQLite database; export its profile as pprof or folded stacks" },
	{ 0, MAGIC("PK\3\4"), "it is a zip archive" UNPACK },
	{ 257, MAGIC("ustar"), "it is a tar archive" UNPACK },
	{ 0, MAGIC("\x28\xb5\x2f\xfd"), "it is compressed with zstd" UNPACK },
	{ 0, MAGIC("\3757zXZ"), "it is compressed with xz" UNPACK },
	{ 4, MAGIC("1AY&SY"), "it is compressed with bzip2" UNPACK },
};

static const struct {
	const char *words, *advice;
} texts[] = {
	{ "speedscope.app", "it is a speedscope file; have its profiler write folded stacks (also "
			    "called raw or collapsed) or pprof" },
	{ "\"callFrame\"", "it is a .cpuprofile file; open it in a browser's developer tools, or "
			   "profile the process with tracer" },
	{ "\"traceEvents\"", "it is a Chrome trace; open it in Perfetto's UI" },
	{ "\nevents: ", "it is a Callgrind or Cachegrind file, which holds no whole stacks; read "
			"it with callgrind_annotate" },
	{ "heap profile: ", "it is a heap profile as text" CONVERT_TO_PPROF },
	{ "heap_v2/",
	  "it is a heap profile of jemalloc; convert it with jeprof --collapsed PROGRAM FILE" },
	{ " profile: total ", FETCH_AS_PPROF },
	{ "\ncycles/second=", FETCH_AS_PPROF },
	{ "# Total Lost Samples: ",
	  "it is the text of perf report; give tracer that of perf script" },
	{ "\n@[\n",
	  "it is the output of bpftrace; fold its stacks with stackcollapse-bpftrace.pl" },
	{ "\nHealth: ",
	  "it is a text report, which is only for people; save the run with -o FILE.tracer" },
};

static const char *advice_on_elf(struct cursor head)
{
	cursor_skip(&head, EI_NIDENT);
	uint64_t type = cursor_unsigned(&head, sizeof(Elf64_Half));

	if (type == ET_CORE || type == ET_CORE << 8)
		return "it is a core file; open it with gdb PROGRAM FILE, or catch the next "
		       "crash's stack with tracer crash";
	return "it is a program or a library (ELF); to profile a program, run tracer -- PROGRAM";
}

static bool has_magic(struct cursor head, size_t offset, const char *magic, size_t size)
{
	return offset + size <= cursor_left(&head) && !memcmp(head.at + offset, magic, size);
}

const char *foreign_binary_advice(struct cursor head)
{
	if (has_magic(head, 0, ELFMAG, SELFMAG))
		return advice_on_elf(head);
	for (size_t i = 0; i < ARRAY_SIZE(binaries); i++)
		if (has_magic(head, binaries[i].offset, binaries[i].magic, binaries[i].size))
			return binaries[i].advice;
	return NULL;
}

const char *foreign_text_advice(struct cursor head)
{
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (memmem(head.at, cursor_left(&head), texts[i].words, strlen(texts[i].words)))
			return texts[i].advice;
	return NULL;
}
