// Preloaded into llama-server, this makes each step of decoding take TOKEN_MS
// milliseconds. A long stream from the tiny model then costs almost no CPU.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <unistd.h>

// The layout of llama_batch in llama.h, which is passed by value.
struct batch {
	int32_t n_tokens;
	void *arrays[6];
};

int32_t llama_decode(void *context, struct batch batch) {
	int32_t (*decode)(void *, struct batch) = dlsym(RTLD_NEXT, "llama_decode");
	usleep(TOKEN_MS * 1000);
	return decode(context, batch);
}
