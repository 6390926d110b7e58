package engine

// An engine is a kind of model server.
type engine struct {
	name string

	// starts reports whether a command names the engine's program.
	starts func(command) bool
	// images are parts of its images' names, between a first / and a final colon.
	// telltale is what no later engine takes.
	images   []string
	telltale option

	// abbreviates is set if it takes the start of a flag for the whole, as Python's argparse does.
	abbreviates bool
	// moreArgs is a variable that holds further arguments.
	moreArgs    string
	strict      bool
	defaultPort int

	// The model is served under its own name unless it is given others.
	names, model  option
	port, context option
	// All have a prefix cache. A flag of noCache turns it off, as does a variable that is false.
	noCache option
	// finish reads what takes more than one option.
	finish func(*Server, launch)
}

// engines has those that wrap or resemble another before that one.
var engines = []engine{
	{
		name:   "NIM",
		starts: func(c command) bool { return c.runs("nim-serve") },
		images: []string{nimRegistry}, telltale: variables("NIM_SERVED_MODEL_NAME", "NIM_MODEL_NAME", "NIM_MODEL_PATH", "NIM_MODEL_PROFILE", "NIM_CACHE_PATH"),
		moreArgs: "NIM_PASSTHROUGH_ARGS", abbreviates: true, strict: true, defaultPort: 8000,
		names:   flags("--served-model-name").or("NIM_SERVED_MODEL_NAME"),
		port:    variables("NIM_SERVER_PORT", "NIM_HTTP_API_PORT"),
		context: flags("--max-model-len", "--context-length").or("NIM_MAX_MODEL_LEN"),
		noCache: flags("--no-enable-prefix-caching", "--disable-radix-cache").or("NIM_ENABLE_KV_CACHE_REUSE"),
		finish:  finishNIM,
	},
	{
		name:   "SGLang",
		starts: func(c command) bool { return c.serves("sglang") || c.mentions("sglang.launch_server") },
		images: []string{"sglang"}, telltale: flags("--max-running-requests", "--mem-fraction-static"),
		abbreviates: true, defaultPort: 30000,
		names:   flags("--served-model-name"),
		model:   flags("--model-path", "--model"),
		port:    flags("--port"),
		context: flags("--context-length"),
		noCache: flags("--disable-radix-cache"),
		finish:  finishSGLang,
	},
	{
		name:   "vLLM",
		starts: command.startsVLLM,
		images: []string{"vllm"}, telltale: flags("--served-model-name", "--max-num-seqs", "--max-model-len"),
		abbreviates: true, strict: true, defaultPort: 8000,
		names:   flags("--served-model-name"),
		model:   flags("--model"),
		port:    flags("--port"),
		context: flags("--max-model-len"),
		noCache: flags("--no-enable-prefix-caching"),
		finish:  finishVLLM,
	},
	{
		name:   "TGI",
		starts: func(c command) bool { return c.runs("text-generation-launcher") },
		images: []string{"text-generation-inference", "/tgi", "-tgi:"}, telltale: flags("--max-total-tokens", "--num-shard").or("MAX_TOTAL_TOKENS", "NUM_SHARD"),
		defaultPort: 80, // Its images set PORT.
		model:       flags("--model-id").or("MODEL_ID"),
		port:        flags("--port", "-p").or("PORT"),
		context:     flags("--max-total-tokens").or("MAX_TOTAL_TOKENS"),
		noCache:     variables("PREFIX_CACHING"),
		finish:      finishTGI,
	},
	{
		name:   "llama.cpp",
		starts: func(c command) bool { return c.runs("llama-server") },
		images: []string{"llama.cpp", "llama-cpp"}, telltale: flags("--n-gpu-layers", "-ngl", "-hf", "--ctx-size").or("LLAMA_ARG_MODEL", "LLAMA_ARG_ALIAS"),
		// Its default port is 8080 or 9931, depending on its release.
		port:    flags("--port").or("LLAMA_ARG_PORT"),
		context: flags("--ctx-size", "-c").or("LLAMA_ARG_CTX_SIZE"),
		noCache: flags("--no-cache-prompt").or("LLAMA_ARG_CACHE_PROMPT"),
		finish:  finishLlama,
	},
	{
		name:   ollama,
		starts: func(c command) bool { return c.runs("ollama") },
		images: []string{"ollama:"}, telltale: variables("OLLAMA_NUM_PARALLEL"),
		strict: true, defaultPort: 11434,
		context: variables("OLLAMA_CONTEXT_LENGTH"),
		finish:  finishOllama,
	},
}
