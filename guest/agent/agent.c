// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
/* A guest's process 1 once it has booted: it runs what `cnuas exec` asks for. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utmp.h>

#include <cnuas_agent.h>

#define STREAMS 3
/* What a pipe holds.  More after the exit comes from something left running. */
#define CHUNKS_AFTER_EXIT 32

struct session {
	__u32 number;		/* 0 if the place is free */
	pid_t pid;
	int streams[STREAMS];	/* our ends, or -1 */
	bool exited;
	int status;
	int untaken, chunks_left;
	char *input;
	size_t input_size, input_written;
};

static struct session sessions[CNUAS_AGENT_SESSIONS];
static int port;
static pid_t console_shell;

static void transfer(bool out, void *bytes, size_t size)
{
	while (size) {
		ssize_t done = out ? write(port, bytes, size) : read(port, bytes, size);

		if (done < 0)
			err(1, "cannot use the port");
		/* The port reads as ended until it has heard that the host is there. */
		if (!done)
			usleep(1000);
		bytes += done;
		size -= done;
	}
}

static void tell(__u32 session, __u32 kind, __u32 value, void *bytes, size_t size)
{
	struct cnuas_agent_message message = { session, kind, value, size };

	transfer(true, &message, sizeof(message));
	transfer(true, bytes, size);
}

static void close_stream(struct session *session, int stream)
{
	if (session->streams[stream] >= 0)
		close(session->streams[stream]);
	session->streams[stream] = -1;
}

static void end_session(struct session *session)
{
	for (int stream = 0; stream < STREAMS; stream++)
		close_stream(session, stream);
	free(session->input);
	*session = (struct session){};
}

static struct session *find_session(__u32 number)
{
	for (int i = 0; i < CNUAS_AGENT_SESSIONS; i++)
		if (sessions[i].number == number)
			return &sessions[i];
	return NULL;
}

static pid_t fork_with_default_signals(void)
{
	pid_t pid = fork();
	sigset_t none;

	if (pid)
		return pid;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	return 0;
}

static void start_console_shell(void)
{
	console_shell = fork_with_default_signals();
	if (console_shell)
		return;
	if (!login_tty(open("/dev/ttyS0", O_RDWR)))
		execl("/run/cnuas/busybox", "sh", NULL);
	pause();
	_exit(1);
}

static void __attribute__((noreturn)) become(__u32 word_count, char *strings, const char *end)
{
	char **words = calloc(word_count + 1, sizeof(*words));
	const char *directory = strings;

	clearenv();
	for (__u32 i = 0; (strings += strlen(strings) + 1) < end; i++) {
		if (i < word_count)
			words[i] = strings;
		else
			putenv(strings);
	}
	program_invocation_short_name = "cnuas";
	if (chdir(directory))
		warn("running in /, because this guest cannot enter %s", directory);
	execvp(words[0], words);
	err(errno == ENOENT ? 127 : 126, "cannot run %s", words[0]);
}

static struct winsize window_of(__u32 size)
{
	return (struct winsize){ .ws_row = size >> 16, .ws_col = size & 0xffff };
}

static bool open_streams(struct session *session, __u32 terminal_size, int *theirs)
{
	struct winsize window = window_of(terminal_size);
	int ends[2];

	if (terminal_size) {
		if (openpty(&ends[0], &theirs[0], NULL, NULL, &window))
			return false;
		session->streams[0] = fcntl(ends[0], F_DUPFD_CLOEXEC, 0);
		session->streams[1] = fcntl(ends[0], F_DUPFD_CLOEXEC, 0);
		close(ends[0]);
		return true;
	}
	for (int stream = 0; stream < STREAMS; stream++) {
		if (pipe2(ends, O_CLOEXEC))
			return false;
		session->streams[stream] = ends[!stream];
		theirs[stream] = ends[!!stream];
	}
	return true;
}

static void start(__u32 number, char *body, size_t size)
{
	static const char refusal[] = "cnuas: the guest cannot run another program\n";
	const struct cnuas_agent_start *request = (void *)body;
	struct session *session = find_session(0);
	int theirs[STREAMS] = { -1, -1, -1 };

	/* These overlays remember the host's files until they are remounted. */
	mount(NULL, "/tmp", NULL, MS_REMOUNT, NULL);
	mount(NULL, "/var", NULL, MS_REMOUNT, NULL);

	if (session) {
		*session = (struct session){ .number = number, .pid = -1,
					     .streams = { -1, -1, -1 },
					     .chunks_left = CHUNKS_AFTER_EXIT };
		if (size > sizeof(*request) && open_streams(session, request->terminal_size, theirs))
			session->pid = fork_with_default_signals();
		if (!session->pid) {
			if (request->terminal_size)
				login_tty(theirs[0]);
			else
				setsid();
			for (int stream = 0; stream < STREAMS && !request->terminal_size; stream++)
				dup2(theirs[stream], stream);
			become(request->words, body + sizeof(*request), body + size);
		}
		for (int stream = 0; stream < STREAMS; stream++) {
			close(theirs[stream]);
			fcntl(session->streams[stream], F_SETFL, O_NONBLOCK);
		}
		if (session->pid > 0)
			return;
		end_session(session);
	}
	tell(number, CNUAS_AGENT_OUTPUT, STDERR_FILENO, (void *)refusal, strlen(refusal));
	tell(number, CNUAS_AGENT_EXIT, W_EXITCODE(126, 0), NULL, 0);
}

/* The group does not exist until the child has run a little. */
static void signal_program(const struct session *session, int number)
{
	if (!session->exited && kill(-session->pid, number))
		kill(session->pid, number);
}

static void take_message(void)
{
	struct cnuas_agent_message message;
	struct session *session;
	struct winsize window;
	char *body;

	transfer(false, &message, sizeof(message));
	body = calloc(1, message.length + 1);
	if (!body)
		err(1, "cannot take a message");
	transfer(false, body, message.length);
	session = find_session(message.session);

	if (!session) {
		if (message.kind == CNUAS_AGENT_START)
			start(message.session, body, message.length);
	} else if (message.kind == CNUAS_AGENT_INPUT && !message.length) {
		close_stream(session, STDIN_FILENO);
	} else if (message.kind == CNUAS_AGENT_INPUT && !session->input) {
		session->input = body;
		session->input_size = message.length;
		session->input_written = 0;
		return;
	} else if (message.kind == CNUAS_AGENT_OUTPUT_TAKEN) {
		session->untaken--;
	} else if (message.kind == CNUAS_AGENT_SIGNAL) {
		signal_program(session, message.value);
	} else if (message.kind == CNUAS_AGENT_RESIZE) {
		window = window_of(message.value);
		ioctl(session->streams[STDOUT_FILENO], TIOCSWINSZ, &window);
	} else if (message.kind == CNUAS_AGENT_HANG_UP) {
		signal_program(session, SIGKILL);
		end_session(session);
	}
	free(body);
}

static void reap(int signals)
{
	struct signalfd_siginfo ignored;
	int status;
	pid_t pid;

	if (read(signals, &ignored, sizeof(ignored)) < 0)
		return;
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (pid == console_shell)
			start_console_shell();
		for (int i = 0; i < CNUAS_AGENT_SESSIONS; i++) {
			if (sessions[i].pid == pid && !sessions[i].exited) {
				sessions[i].exited = true;
				sessions[i].status = status;
			}
		}
	}
}

static void feed(struct session *session)
{
	ssize_t done = write(session->streams[STDIN_FILENO],
			     session->input + session->input_written,
			     session->input_size - session->input_written);

	if (done < 0 && errno != EAGAIN)
		close_stream(session, STDIN_FILENO);
	if (done > 0)
		session->input_written += done;
	if (session->input_written < session->input_size)
		return;
	free(session->input);
	session->input = NULL;
	tell(session->number, CNUAS_AGENT_INPUT_TAKEN, 0, NULL, 0);
}

static void drain(struct session *session, int stream)
{
	static char chunk[CNUAS_AGENT_CHUNK];

	while (session->streams[stream] >= 0 && session->untaken < CNUAS_AGENT_WINDOW) {
		ssize_t size = read(session->streams[stream], chunk, sizeof(chunk));

		if (size < 0 && errno == EAGAIN && !session->exited)
			return;
		if (size > 0) {
			tell(session->number, CNUAS_AGENT_OUTPUT, stream, chunk, size);
			session->untaken++;
		}
		if (size <= 0 || (session->exited && --session->chunks_left < 0))
			close_stream(session, stream);
	}
}

/* Moves what can be moved, and gives the number of descriptors that it adds to @waits. */
static int tend(struct session *session, struct pollfd *waits)
{
	int count = 0;

	if (session->input && session->streams[STDIN_FILENO] >= 0)
		feed(session);
	drain(session, STDERR_FILENO);
	drain(session, STDOUT_FILENO);
	if (session->exited && session->streams[STDOUT_FILENO] < 0 &&
	    session->streams[STDERR_FILENO] < 0) {
		tell(session->number, CNUAS_AGENT_EXIT, session->status, NULL, 0);
		end_session(session);
		return 0;
	}

	if (session->input)
		waits[count++] = (struct pollfd){ session->streams[STDIN_FILENO], POLLOUT, 0 };
	for (int stream = 1; stream < STREAMS && session->untaken < CNUAS_AGENT_WINDOW; stream++)
		waits[count++] = (struct pollfd){ session->streams[stream], POLLIN, 0 };
	return count;
}

int main(int argc, char **argv)
{
	static struct pollfd waits[2 + STREAMS * CNUAS_AGENT_SESSIONS];
	sigset_t blocked;

	port = argc == 2 ? open(argv[1], O_RDWR | O_CLOEXEC) : -1;
	if (port < 0)
		err(1, "cannot open the port to the host");
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGCHLD);
	sigaddset(&blocked, SIGPIPE);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	waits[0] = (struct pollfd){ port, POLLIN, 0 };
	waits[1] = (struct pollfd){ signalfd(-1, &blocked, SFD_CLOEXEC), POLLIN, 0 };
	tell(0, CNUAS_AGENT_READY, 0, NULL, 0);
	start_console_shell();

	for (;;) {
		int count = 2;

		for (int i = 0; i < CNUAS_AGENT_SESSIONS; i++)
			if (sessions[i].number)
				count += tend(&sessions[i], waits + count);
		poll(waits, count, -1);
		if (waits[1].revents)
			reap(waits[1].fd);
		if (waits[0].revents & POLLIN)
			take_message();
	}
}
