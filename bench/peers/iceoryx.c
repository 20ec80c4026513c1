// The round trip and the stream on iceoryx: iceoryx poll|wait|stream SIZE.
// It forks its follower, which sleeps on a pipe between rounds.
#include <iceoryx_binding_c/api.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { IN_FLIGHT = 4 };

static iox_pub_t pub;
static iox_sub_t sub;
static iox_ws_t waitset;
static int streaming;
static uint32_t size;

static void require(int holds, const char *what) {
	if (!holds) {
		fprintf(stderr, "iceoryx peer: %s failed\n", what);
		exit(1);
	}
}

static void join(const char *topic, const char *out, const char *in, int waiting) {
	static iox_pub_storage_t pub_storage;
	static iox_sub_storage_t sub_storage;
	static iox_ws_storage_t ws_storage;
	char name[64];
	snprintf(name, sizeof name, "bench-%s-%s", topic, out);
	iox_set_loglevel(Iceoryx_LogLevel_Error);
	iox_runtime_init(name);
	pub = iox_pub_init(&pub_storage, "bench", topic, out, NULL);
	sub = iox_sub_init(&sub_storage, "bench", topic, in, NULL);
	if (waiting) {
		waitset = iox_ws_init(&ws_storage);
		iox_ws_attach_subscriber_state(waitset, sub, SubscriberState_HAS_DATA, 0, NULL);
	}
	while (!iox_pub_has_subscribers(pub) || iox_sub_get_subscription_state(sub) != SubscribeState_SUBSCRIBED)
		usleep(1000);
}

static void *loan(uint32_t length) {
	void *chunk;
	require(iox_pub_loan_chunk(pub, &chunk, length) == AllocationResult_SUCCESS, "a loan");
	return chunk;
}

static const void *take(void) {
	const void *chunk;
	do {
		iox_notification_info_t info;
		uint64_t missed;
		if (waitset)
			iox_ws_wait(waitset, &info, 1, &missed);
	} while (iox_sub_take_chunk(sub, &chunk) != ChunkReceiveResult_SUCCESS);
	return chunk;
}

static void lead(uint64_t n) {
	uint64_t ahead = streaming ? IN_FLIGHT : 1;
	for (uint64_t i = 0; i < n + ahead; i++) {
		if (i >= ahead)
			iox_sub_release_chunk(sub, take());
		if (i >= n)
			continue;
		uint8_t *data = loan(size);
		if (streaming) {
			memset(data, 0, size);
			data[0] = (uint8_t)i, data[size - 64] = 1;
		} else {
			memcpy(data, &i, sizeof i);
		}
		iox_pub_publish_chunk(pub, data);
	}
}

static void follow(uint64_t n) {
	for (uint64_t i = 0; i < n; i++) {
		const uint8_t *data = take();
		uint64_t sum = 0;
		for (uint32_t at = 0; streaming && at < size; at += 64)
			sum += data[at];
		require(streaming ? sum == (uint8_t)i + 1u : !memcmp(data, &i, sizeof i), "the payload's check");
		iox_sub_release_chunk(sub, data);
		iox_pub_publish_chunk(pub, loan(1));
	}
}

static uint64_t now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return (uint64_t)t.tv_sec * 1000000000 + (uint64_t)t.tv_nsec;
}

int main(int argc, char **argv) {
	int rounds[2];
	char topic[32];
	uint64_t n;
	require(argc == 3 && pipe(rounds) == 0, "starting");
	int waiting = !strcmp(argv[1], "wait");
	streaming = !strcmp(argv[1], "stream");
	size = (uint32_t)atol(argv[2]);
	snprintf(topic, sizeof topic, "%d", getpid());
	FILE *times = fdopen(dup(1), "w"); // iceoryx logs to stdout
	require(freopen("/dev/null", "w", stdout) != NULL, "silencing the log");
	if (fork() == 0) {
		close(rounds[1]);
		join(topic, "back", "forth", waiting);
		while (read(rounds[0], &n, sizeof n) == sizeof n)
			follow(n);
		return 0;
	}
	join(topic, "forth", "back", waiting);
	while (scanf("%" SCNu64, &n) == 1) {
		uint64_t start = now();
		require(write(rounds[1], &n, sizeof n) == sizeof n, "waking the follower");
		lead(n);
		fprintf(times, "%" PRIu64 "\n", now() - start);
		fflush(times);
	}
	close(rounds[1]);
	wait(NULL);
	return 0;
}
