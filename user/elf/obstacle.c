#include "elf/obstacle.h"

#include <fcntl.h>

#include "arch/architecture.h"
#include "base/fs.h"

#define MACHINE_LOONGARCH 258

static const char *machine_name(uint16_t machine)
{
	static const struct {
		uint16_t machine;
		const char *name;
	} names[] = {
		{ EM_386, "32-bit x86" },
		{ EM_X86_64, "x86-64" },
		{ EM_ARM, "32-bit ARM" },
		{ EM_AARCH64, "AArch64" },
		{ EM_RISCV, "RISC-V" },
		{ EM_PPC, "PowerPC" },
		{ EM_PPC64, "64-bit PowerPC" },
		{ EM_S390, "s390" },
		{ EM_MIPS, "MIPS" },
		{ EM_SPARCV9, "SPARC" },
		{ EM_BPF, "BPF" },
		{ EM_CUDA, "NVIDIA GPUs" },
		{ EM_AMDGPU, "AMD GPUs" },
		{ MACHINE_LOONGARCH, "LoongArch" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i].machine == machine)
			return names[i].name;
	return "another kind of processor";
}

static const char *obstacle_in_own_machine(const struct object *object)
{
	const struct section *text = object_section(object, ".text");

	if (!object->is_64_bit)
		return "it is 32-bit code, and tracer reads only 64-bit code";
	if (object->has_other_byte_order)
		return "its byte order is not this machine's";
	if (object->elf_type == ET_CORE)
		return "it is a core dump, not a program; give the program that it came from";
	if (object->elf_type == ET_REL)
		return "it has not been linked yet; give the program or library that contains it";
	if (text && text->header.sh_type == SHT_NOBITS)
		return "it is a debug file, which holds no code; give the program, and put this "
		       "file in --debug-dir";
	if (!object->sections.count)
		return "it has no section headers (it was packed, run through sstrip or cut "
		       "short), and tracer finds symbols and USDT probes through those";
	return NULL;
}

char *object_obstacle(const struct object *object)
{
	if (object->elf_machine != arch.elf_machine)
		return xasprintf("it is built for %s, not for %s",
				 machine_name(object->elf_machine), arch.name);
	const char *obstacle = obstacle_in_own_machine(object);

	return obstacle ? xstrdup(obstacle) : NULL;
}

const char *object_open_obstacle(const char *path, int error)
{
	static const struct {
		const char *magic;
		size_t size;
		const char *obstacle;
	} kinds[] = {
		{ ELFMAG, SELFMAG, "its ELF headers are damaged or cut short" },
		{ "#!", 2, "it is a script, which its interpreter runs" },
		{ "!<arch>", 7, "it is a static archive, which has not been linked yet" },
		{ "/* GNU ld", 9, "it is a linker script, which only names the real library" },
		{ "MZ", 2, "it is a Windows or .NET (PE) file, not an ELF file" },
		{ "\xcf\xfa\xed\xfe", 4, "it is a macOS (Mach-O) file, not an ELF file" },
		{ "\0asm", 4, "it is WebAssembly, not an ELF file" },
		{ "PK\3\4", 4, "it is a zip or jar archive, not an ELF file" },
	};
	char start[16] = "";

	if (error == -EINVAL)
		return "it is not a regular file";
	if (error != -ENOEXEC)
		return strerror(-error);
	AUTO_CLOSE int fd = fs_open(O_RDONLY | O_NONBLOCK, "%s", path);
	ssize_t size = fd < 0 ? 0 : read(fd, start, sizeof(start));

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (size >= (ssize_t)kinds[i].size && !memcmp(start, kinds[i].magic, kinds[i].size))
			return kinds[i].obstacle;
	return "it is not an ELF file";
}
