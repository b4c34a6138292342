#include "agent/config.h"

#include "base/log.h"
#include "session/session.h"

#define DEFAULT_LISTEN "127.0.0.1:9477"
/* During a reload, the old jobs and the new both run. */
#define JOBS_MAX_COUNT (SESSION_MAX_JOBS / 2)

static void read_access(struct document *document, const struct agent_flags *flags,
			struct config *config)
{
	static const char wanted[] = "ADDR:PORT with an IP address, such as " DEFAULT_LISTEN;
	const cJSON *item = document_member(document->root, "listen");
	const char *listen = document_string(document, item, DEFAULT_LISTEN);
	const char *token_file =
		document_string(document, document_member(document->root, "token_file"), NULL);
	bool needs_no_token =
		document_flag(document, document_member(document->root, "no_token"), false);

	if (address_parse(listen, &config->listen)) {
		document_fail(document, item, "this takes %s", wanted);
	} else if (flags->listen && address_parse(flags->listen, &config->listen)) {
		document->has_failed = log_error(true, "--listen takes %s", wanted);
	} else if (flags->token_file || token_file) {
		config->token = token_read(flags->token_file ?: token_file);
		document->has_failed |= !config->token;
	} else if (!address_is_loopback(&config->listen) && !needs_no_token &&
		   !flags->needs_no_token) {
		document->has_failed = log_error(
			true,
			"others could read profiles at %s; require a token with --token-file FILE, "
			"or pass --no-token (in a config: token_file, no_token)",
			address_text(&config->listen).text);
	}
}

static void read_labels(struct document *document, struct config *config)
{
	const cJSON *object = document_member(document->root, "labels");

	environment_read_labels(document, &config->labels);
	for (const cJSON *label = document_object(document, object, NULL) ? object->child : NULL;
	     label; label = label->next)
		labels_set(&config->labels, label->string, document_string(document, label, NULL));
	labels_set(&config->labels, "service.name",
		   document_string(document, document_member(document->root, "service"), NULL));
}

static void read_jobs(struct document *document, struct config *config)
{
	const cJSON *profile = document_member(document->root, "profile");
	const cJSON *list = document_member(document->root, "jobs");

	if (!cJSON_IsFalse(profile))
		vec_push(&config->jobs,
			 job_config_read_profile(document, cJSON_IsTrue(profile) ? NULL : profile));
	document_each(list, item) {
		if (config->jobs.count == JOBS_MAX_COUNT) {
			document_fail(document, item,
				      "there can be at most %d jobs, with the profile",
				      JOBS_MAX_COUNT);
			break;
		}
		struct job_config *job = job_config_read(document, item);

		vec_each(&config->jobs, other)
			if (job && *job->name && !(*other)->is_default &&
			    streq((*other)->name, job->name))
				document_fail(document, document_member(item, "name"),
					      "another job has this name; give each its own");
		if (job)
			vec_push(&config->jobs, job);
	}
	if (!config->jobs.count && !document->has_failed)
		document_fail(document, profile, "without it there is nothing to do; add \"jobs\"");
}

int config_read(const struct agent_flags *flags, struct config **result)
{
	static const char *const keys[] = { "listen",  "token_file", "no_token",       "history",
					    "service", "labels",     "otlp",	       "pyroscope",
					    "profile", "jobs",	     "container_logs", NULL };
	CLEANUP(document_free) struct document document = { 0 };
	CLEANUP(config_free_at) struct config *config = xcalloc(1, sizeof(*config));
	int error = flags->config_path ? document_read(flags->config_path, &document) : 0;
	const cJSON *root = document.root;

	if (error)
		return error;
	document_object(&document, root, keys);
	read_access(&document, flags, config);
	config->history_ns = document_duration(&document, document_member(root, "history"),
					       5 * NS_PER_S, 3600 * NS_PER_S, 300 * NS_PER_S);
	config->container_logs = xstrdup(document_string(
		&document, document_member(root, "container_logs"), "/var/log/containers"));
	read_labels(&document, config);
	endpoints_read_otlp(&document, document_member(root, "otlp"), flags->otlp,
			    config->endpoints);
	endpoint_read_pyroscope(&document, document_member(root, "pyroscope"), flags->pyroscope,
				&config->endpoints[CHANNEL_PYROSCOPE]);
	read_jobs(&document, config);
	if (document.has_failed)
		return -EINVAL;
	*result = take(config);
	return 0;
}

void config_free(struct config *config)
{
	if (!config)
		return;
	vec_each(&config->jobs, job)
		job_config_free(*job);
	vec_free(&config->jobs);
	for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++)
		endpoint_free(&config->endpoints[channel]);
	labels_free(&config->labels);
	free(config->container_logs);
	free(config->token);
	free(config);
}
