/* What a session tells the user of itself. */
#include "base/fs.h"
#include "base/log.h"
#include "base/text.h"
#include "session/parts.h"

#define LACKED_DESCRIPTORS                                            \
	"some files could not be opened, so names and probes may be " \
	"missing; " REMEDY_FOR_DESCRIPTORS

void session_say_ready(const struct session *session)
{
	const struct session_options *options = &session->options;
	const struct job *first = session->jobs.items[0];
	const char *activity =
		options->host ? options->host->activity(options->host->context) : first->activity;
	const char *until = options->host || options->ends_at_once ? "" : "; Ctrl-C reports";

	log_info("tracing %s%s%s%s%s", report_string(first->model, first->model->labels.target),
		 activity ? ": " : "", activity ?: "", options->duration_ns ? " for " : until,
		 options->duration_ns ? format_duration(options->duration_ns).text : "");
}

void session_show_status(struct session *session, uint64_t now)
{
	const struct session_options *options = &session->options;
	uint64_t lost = 0;

	/* A run without end has no last report to say it in. */
	if (options->host && !session->told_of_descriptors && fs_lacked_descriptors()) {
		session->told_of_descriptors = true;
		log_info(LACKED_DESCRIPTORS);
	}
	/* A status line would garble what the command or a stream writes to the terminal. */
	if (options->launch || options->sink.events || options->sink.interval ||
	    !isatty(STDERR_FILENO))
		return;
	vec_each(&session->jobs, job)
		for (enum loss_cause cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
			lost += (*job)->control->lost[cause];
	log_status("%.0f s, %s events, %s lost",
		   (double)(now - session->collector.start_ns) / NS_PER_S,
		   format_count(session->event_count).text, format_count(lost).text);
}

void session_add_closing_notes(struct session *session, struct report *batch)
{
	struct tracker *tracker = session->collector.tracker;
	struct launch *launch = session->options.launch;

	report_add_counter(batch, "bad_map_lines", jit_watch_bad_lines(session->jit));
	stacks_add_health(session->collector.stacks, batch);
	if (tracker_losses(tracker))
		report_add_note(batch,
				"processes changed faster than tracer could follow, so it read "
				"/proc again; some that were short-lived may lack names or probes");
	if (scope_missed(session->scope))
		report_add_note(
			batch,
			"%s descendants could not be followed; use --cgroup for a tree this large",
			format_count(scope_missed(session->scope)).text);
	if (session->cpus_changed)
		report_add_note(batch, "CPUs went offline or came online; on one that came, up to "
				       "a second of samples and of new mappings was missed");
	if (fs_lacked_descriptors())
		report_add_note(batch, LACKED_DESCRIPTORS);
	if (memory_is_short())
		report_add_note(batch,
				"the run ended early, before tracer ran out of memory; raise its "
				"limit (ulimit -v, or memory.max), or group by fewer keys");
	if (launch && launch_wait(launch, 0) && tracker_has_live(tracker))
		report_add_note(batch, "the command left processes running, and tracing ended with "
				       "it; follow them with -p PID -f");
}
