#include "format/listing.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/json/json.h"

void listing_free(listing *rows)
{
	vec_each(rows, row) {
		vec_each(&row->arguments, argument)
			free(argument->operand);
		vec_free(&row->arguments);
		vec_each(&row->parameters, parameter) {
			free(parameter->name);
			free(parameter->type);
		}
		vec_free(&row->parameters);
		vec_free(&row->fields);
		free(row->name);
		free(row->symbol);
	}
	vec_free(rows);
}

static const char *truth(bool value)
{
	return value ? "true" : "false";
}

static void write_json_probe(const struct listed *row, FILE *out)
{
	fprintf(out, ",\"sites\":%" PRIu64 ",\"semaphore\":%s,\"args\":[", row->site_count,
		truth(row->has_semaphore));
	vec_each(&row->arguments, argument) {
		fprintf(out,
			"%s{\"size\":%d,\"signed\":%s,\"float\":%s,\"readable\":%s,\"operand\":",
			argument == row->arguments.items ? "" : ",", argument->size,
			truth(argument->is_signed), truth(argument->is_float),
			truth(!argument->problem));
		json_string(out, argument->operand);
		putc('}', out);
	}
	putc(']', out);
}

static void write_json_kernel(const struct listed *row, FILE *out)
{
	fputs(",\"args\":[", out);
	vec_each(&row->parameters, parameter) {
		fputs(parameter == row->parameters.items ? "{\"name\":" : ",{\"name\":", out);
		json_string(out, parameter->name);
		fputs(",\"type\":", out);
		json_string(out, parameter->type);
		putc('}', out);
	}
	fputs("],\"fields\":[", out);
	vec_each(&row->fields, field) {
		fputs(field == row->fields.items ? "" : ",", out);
		json_string(out, *field);
	}
	putc(']', out);
}

void listing_write_json(const listing *rows, const struct report *about, FILE *out)
{
	json_begin_report(out, about);
	vec_each(rows, row) {
		fprintf(out, "%s\n{\"name\":", row == rows->items ? "" : ",");
		json_string(out, row->name);
		fprintf(out, ",\"kind\":\"%s\",\"module\":",
			row->kernel_kind      ?:
				row->is_probe ? "usdt" :
						"func");
		json_string(out, row->module);
		if (row->kernel_kind) {
			write_json_kernel(row, out);
		} else if (row->is_probe) {
			write_json_probe(row, out);
		} else {
			fputs(",\"symbol\":", out);
			json_string(out, row->symbol);
			fprintf(out, ",\"size\":%" PRIu64 ",\"offset\":%" PRIu64 "%s", row->size,
				row->file_offset, row->is_ifunc ? ",\"ifunc\":true" : "");
		}
		putc('}', out);
	}
	fputs("\n]}\n", out);
}

static void write_printable(const char *text, FILE *out)
{
	AUTO_FREE char *safe = text_printable(text);

	fputs(safe, out);
}

static void write_text_probe(const struct listed *row, FILE *out)
{
	fputs("  usdt  ", out);
	write_printable(row->name, out);
	putc('(', out);
	vec_each(&row->arguments, argument) {
		const char *integer = argument->is_signed ? "int" : "uint";

		fprintf(out, "%s%s%d%s", argument == row->arguments.items ? "" : ", ",
			argument->is_float ? "float" : integer, 8 * argument->size,
			argument->problem ? " unreadable" : "");
	}
	putc(')', out);
	if (row->site_count > 1)
		fprintf(out, "  %" PRIu64 " sites", row->site_count);
}

static void write_text_kernel(const struct listed *row, FILE *out)
{
	fprintf(out, "  %s  %s(", row->kernel_kind, row->name);
	vec_each(&row->parameters, parameter)
		fprintf(out, "%s%s%s%s", parameter == row->parameters.items ? "" : ", ",
			parameter->type, has_suffix(parameter->type, "*") ? "" : " ",
			parameter->name);
	putc(')', out);
	vec_each(&row->fields, field)
		fprintf(out, "%s%s", field == row->fields.items ? "  also " : ", ", *field);
}

void listing_write_text(const listing *rows, FILE *out)
{
	vec_each(rows, row) {
		if (row == rows->items || !streq(row[-1].module, row->module)) {
			write_printable(row->module, out);
			putc('\n', out);
		}
		if (row->kernel_kind) {
			write_text_kernel(row, out);
		} else if (row->is_probe) {
			write_text_probe(row, out);
		} else {
			fputs("  func  ", out);
			write_printable(row->name, out);
			fprintf(out, row->is_ifunc ? "  IFUNC" : "  %" PRIu64 " bytes", row->size);
		}
		putc('\n', out);
	}
}
