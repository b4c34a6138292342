#include "kernel/sampler.h"

#include <sys/ioctl.h>

int sampler_start(struct sampler *sampler, const struct perf_event_attr *attr, int program_fd)
{
	sampler->attr = *attr;
	sampler->program_fd = program_fd;
	sampler->is_started = true;
	return sampler_renew(sampler);
}

int sampler_renew(struct sampler *sampler)
{
	if (!sampler->is_started)
		return 0;
	fd_vec_close(&sampler->fds);
	int error = perf_event_open_all(&sampler->attr, &sampler->fds);

	vec_each(&sampler->fds, fd)
		if (!error && (ioctl(*fd, PERF_EVENT_IOC_SET_BPF, sampler->program_fd) ||
			       ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0)))
			error = last_error();
	return error;
}

void sampler_stop(struct sampler *sampler)
{
	fd_vec_close(&sampler->fds);
	sampler->is_started = false;
}
