/* A comparison in JSON. docs/formats.md describes it. */
#include <inttypes.h>
#include <math.h>

#include "format/json/json.h"
#include "report/compare.h"
#include "report/view.h"

static void write_change(FILE *out, const char *name, struct change change)
{
	fprintf(out, ",\"%s\":{\"base\":%.15g,\"new\":%.15g,\"percent\":", name,
		change.amounts[SIDE_BASE], change.amounts[SIDE_NEW]);
	if (isfinite(change_percent(change)))
		fprintf(out, "%.6g", change_percent(change));
	else
		fputs("null", out);
	fprintf(out, ",\"noise\":%s}", change.is_noise ? "true" : "false");
}

static void write_run(FILE *out, const char *name, const struct comparison *comparison,
		      enum side side)
{
	const struct report *report = comparison->reports[side];

	fprintf(out, ",\"%s\":{\"target\":", name);
	json_string(out, report_string(report, report->labels.target));
	fprintf(out,
		",\"start_unix_ns\":\"%" PRIu64 "\",\"duration_ns\":%" PRIu64
		",\"scale\":%.15g,\"sample_weight\":%.15g,\"health\":",
		report->start_unix_ns, report->duration_ns, comparison->scales[side],
		comparison->sample_weights[side]);
	json_health(out, report);
	putc('}', out);
}

void json_comparison(FILE *out, const struct comparison *comparison)
{
	const struct report *joint = comparison->joint;

	fprintf(out, "{\"per\":\"%s\"", basis_names[comparison->basis]);
	write_run(out, "base", comparison, SIDE_BASE);
	write_run(out, "new", comparison, SIDE_NEW);
	write_change(out, "total", comparison->total);
	fputs(",\"functions\":[", out);
	vec_each(&comparison->functions, function) {
		const struct frame *frame = report_frame(joint, function->frame);
		AUTO_FREE char *label = frame_label(joint, frame);

		fprintf(out,
			"%s\n{\"function\":", function == comparison->functions.items ? "" : ",");
		json_string(out, label);
		fputs(",\"module\":", out);
		json_string(out, report_string(joint, frame->module));
		if (frame->file) {
			fputs(",\"file\":", out);
			json_string(out, report_string(joint, frame->file));
		}
		write_change(out, "self", function->self);
		write_change(out, "total", function->total);
		putc('}', out);
	}
	fputs("],\"rows\":[", out);
	vec_each(&comparison->rows, row) {
		fputs(row == comparison->rows.items ? "\n" : ",\n", out);
		json_name_and_keys(out, joint, report_row_id(joint, row->row),
				   joint->key_names.count - 1);
		write_change(out, "count", row->count);
		for (int i = 0; i < FIGURE_COUNT && row_change_has_figures(row); i++)
			write_change(out, figure_names[i], row->figures[i]);
		putc('}', out);
	}
	fputs("]}", out);
}
