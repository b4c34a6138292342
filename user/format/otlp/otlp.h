/* A report as OpenTelemetry profiles. */
#pragma once

#include "format/format.h"
#include "format/otlp/common.h"

/* Appends an ExportProfilesServiceRequest. */
void otlp_put_profiles(byte_vec *out, const struct report *report, const struct output_style *style,
		       Otlp__Resource *resource);
