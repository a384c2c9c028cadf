/* SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0 */
/*
 * How `cnuas exec` talks to a guest's agent.  The daemon passes messages
 * between the two, and numbers the sessions that share the guest's one port.
 */
#ifndef CNUAS_AGENT_H
#define CNUAS_AGENT_H

#include <linux/types.h>

enum cnuas_agent_kind {
	/* To the agent. */
	CNUAS_AGENT_START,		/* struct cnuas_agent_start */
	CNUAS_AGENT_INPUT,		/* bytes, or none for the end */
	CNUAS_AGENT_OUTPUT_TAKEN,
	CNUAS_AGENT_SIGNAL,		/* value: its number */
	CNUAS_AGENT_RESIZE,		/* value: rows << 16 | columns */
	CNUAS_AGENT_HANG_UP,
	/* From it. */
	CNUAS_AGENT_READY,
	CNUAS_AGENT_OUTPUT,		/* bytes; value: 1 or 2, the stream */
	CNUAS_AGENT_INPUT_TAKEN,
	CNUAS_AGENT_EXIT,		/* value: as from waitpid() */
};

struct cnuas_agent_message {
	__u32 session;
	__u32 kind;
	__u32 value;
	__u32 length;		/* of what follows */
};

/* Then strings, each with its NUL: the directory, the words, the environment. */
struct cnuas_agent_start {
	__u32 words;
	__u32 terminal_size;	/* as for a resize; 0 to use pipes */
};

#define CNUAS_AGENT_MAX_LENGTH	(4 << 20)
#define CNUAS_AGENT_CHUNK	(32 << 10)
/* Chunks of output that may be untaken, so that no reader holds up another. */
#define CNUAS_AGENT_WINDOW	4
#define CNUAS_AGENT_SESSIONS	256

#endif /* CNUAS_AGENT_H */
