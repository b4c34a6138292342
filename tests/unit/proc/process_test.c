#include "proc/cgroup.h"
#include "proc/process.h"
#include "unit.h"

DEFINE_CLEANUP(struct process *, process_free)

TEST(mappings_over_time_agree_with_a_plain_table)
{
	CLEANUP(process_free_at) struct process *process = process_new(1, 0, NULL);
	static uint64_t offsets[200][64]; /* by time and address; 0 where nothing is mapped */

	for (uint64_t time = 1; time < ARRAY_SIZE(offsets); time++) {
		uint64_t start = random_below(56), end = start + 1 + random_below(8);

		process_add_mapping(process,
				    (struct mapping){ start, end, 1000 * time, .born_ns = time,
						      .kind = MAPPING_LOST_FILE });
		memcpy(offsets[time], offsets[time - 1], sizeof(*offsets));
		for (uint64_t address = start; address < end; address++)
			offsets[time][address] = 1000 * time + address - start;
	}
	for (uint64_t time = 0; time < ARRAY_SIZE(offsets); time++) {
		for (uint64_t address = 0; address < 64; address++) {
			const struct mapping *mapping =
				process_find_mapping(process, address, time);

			assert_int_equal(mapping ? mapping->file_offset + address - mapping->start :
						   0,
					 offsets[time][address]);
		}
	}
}

TEST(maps_lines_keep_spaces_in_paths)
{
	char lines[] = "1000-2000 r--p 00000000 fe:01 7   /a\n2000-3000 r-xp 00001000 fe:01 7     "
		       "/a b (deleted)\n4000-5000 rwxp 00000000 00:00 0\nx";
	struct mapping_record record;
	char *text = lines;

	require(procfs_next_mapping(&text, &record));
	AUTO_FREE char *path = file_path_of(&record);

	assert_true(record.start == 0x2000 && record.end == 0x3000 &&
		    record.file_offset == 0x1000 && record.inode == 7);
	assert_string_equal(path, "/a b");
	require(procfs_next_mapping(&text, &record));
	assert_string_equal(record.path, "");
	assert_false(procfs_next_mapping(&text, &record));
}

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

TEST(container_ids_are_found_in_each_runtimes_layout)
{
	static const char *const names[] = {
		"/docker/" ID,
		"/system.slice/docker-" ID ".scope",
		"/machine.slice/libpod-" ID ".scope/container",
		"/kubepods.slice/kubepods-pod12ab_34.slice/cri-containerd-" ID ".scope",
		"/kubepods/pod1/crio-" ID ".scope",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_ptr_equal(cgroup_container_id(names[i]), strstr(names[i], ID));
	assert_null(cgroup_container_id("/machine.slice/libpod-conmon-" ID ".scope"));
	assert_null(cgroup_container_id("/user.slice"));
	assert_true(cgroup_contains("/a", "/a/b") && cgroup_contains("/", "/a") &&
		    !cgroup_contains("/a", "/ab"));
}
