#include "runtime/tables.h"

struct open_tables runtime_tables_open(struct object *object)
{
	const runtime_file_vec *files = runtime_files_of(object);

	vec_each(files, file)
		if (file->runtime->tables)
			return (struct open_tables){ file->runtime,
						     file->runtime->tables->open(object) };
	return (struct open_tables){ 0 };
}

void runtime_tables_close(struct open_tables *open)
{
	if (open->tables)
		open->runtime->tables->close(take(open->tables));
}
