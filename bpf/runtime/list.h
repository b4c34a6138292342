/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Every reader, with its number and its two functions. toolkit.h says what those do. */
#pragma once

#include "runtime/erlang.h"
#include "runtime/go.h"
#include "runtime/node.h"
#include "runtime/php.h"
#include "runtime/python.h"
#include "runtime/ruby.h"

/* clang-format off */
#define FOR_EACH_READER(USE) \
	USE(ERLANG_READER, find_erlang_stack, reads_no_frames) \
	USE(GO_READER, find_go_stacks, reads_no_frames) \
	USE(NODE_READER, start_node, read_node_frame) \
	USE(PHP_READER, start_php, read_php_frame) \
	USE(PYTHON_READER, start_python, read_python_frame) \
	USE(RUBY_READER, start_ruby, read_ruby_frame) \
	/* This ends the list. */
/* clang-format on */
