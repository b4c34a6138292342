/* Decodes a job's calls: gives the kernel their shapes, and gives each listed event its text. */
#pragma once

#include "collect/job.h"
#include "syscall_shape.h"

/* What the job's query needs of the BPF program. */
struct decoding_needs decoding_needs_of(const struct job *job);

/* Names the details that decoding_receive() gives each event. */
void decoding_name_details(struct report *model);

struct decoding;

/* Fills the program's map of shapes. */
int decoding_new(int shapes_fd, struct decoding **decoding);
void decoding_free(struct decoding *decoding);

/* Receives a record of a program that needs notes. */
void decoding_receive(struct decoding *decoding, struct job *job, const struct collector *collector,
		      const struct event *event, struct cursor *record);
