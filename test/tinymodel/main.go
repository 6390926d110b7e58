// Command tinymodel writes a language model of under 500 kB that llama.cpp and
// Ollama both load, so that tests can run real servers with no download.
//
// Its weights are random but for one dimension, which favours the letters a to
// z. So its output is valid text and never ends by itself: a request's token
// limit sets the length, and each token is one letter.
//
// With -tools it favours the end of its answer instead, and then the mark that
// starts a tool call. So it makes one at once if a request requires it.
//
//	go run ./test/tinymodel [-embedding | -tools] FILE
package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
)

const (
	blocks        = 2
	width         = 64
	heads         = 2
	feedForward   = 128
	contextLength = 32768

	chatML = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}" +
		"{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"

	// toolMark is one byte, since the model cannot spell.
	toolMark = '@'
	// llama.cpp learns the form of a call from the template.
	toolChatML = "{% for tool in tools or [] %}{{ tool | tojson }}\n{% endfor %}" +
		"{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content or '' }}" +
		"{% for call in m.tool_calls or [] %}" + string(toolMark) +
		`{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}};` +
		"{% endfor %}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

// The kinds of token, as llama.cpp numbers them.
const (
	normalToken  int32 = 1
	unknownToken int32 = 2
	controlToken int32 = 3
	byteToken    int32 = 6
)

func main() {
	embedding := flag.Bool("embedding", false, "mark it as an embedding model, which Ollama requires of one")
	tools := flag.Bool("tools", false, "have it call tools")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: tinymodel [-embedding | -tools] FILE")
		os.Exit(2)
	}
	if err := os.WriteFile(flag.Arg(0), build(*embedding, *tools).bytes(), 0o644); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func build(embedding, tools bool) *gguf {
	g := new(gguf)
	g.setString("general.architecture", "llama")
	g.setUint("general.file_type", 0) // All tensors are F32.
	g.setUint("llama.context_length", contextLength)
	g.setUint("llama.block_count", blocks)
	g.setUint("llama.embedding_length", width)
	g.setUint("llama.feed_forward_length", feedForward)
	g.setUint("llama.attention.head_count", heads)
	g.setUint("llama.attention.head_count_kv", heads)
	g.setUint("llama.rope.dimension_count", width/heads)
	g.setFloat("llama.attention.layer_norm_rms_epsilon", 1e-5)
	if embedding {
		g.setUint("llama.pooling_type", 1) // The mean.
	}
	tokens := addTokenizer(g)
	if tools {
		g.setString("tokenizer.chat_template", toolChatML)
		g.set("tokenizer.ggml.add_space_prefix", typeBool, []byte{0}) // The space would break a call's grammar.
		addWeights(g, tokens, likesCalls)
	} else {
		g.setString("tokenizer.chat_template", chatML)
		addWeights(g, tokens, likesLetters)
	}
	return g
}

func likesLetters(token string) float32 {
	if token >= byteName('a') && token <= byteName('z') {
		return 3
	}
	return -3
}

func likesCalls(token string) float32 {
	switch token {
	case "</s>":
		return 6
	case byteName(toolMark):
		return 3
	case "▁", byteName(' '), byteName('\t'), byteName('\n'): // JSON allows any number of these.
		return -6
	}
	return -3
}

// addTokenizer gives the model one token for each byte, and returns all tokens.
func addTokenizer(g *gguf) []string {
	tokens, kinds := []string{"<unk>", "<s>", "</s>"}, []int32{unknownToken, controlToken, controlToken}
	for b := range 256 {
		tokens, kinds = append(tokens, byteName(b)), append(kinds, byteToken)
	}
	tokens, kinds = append(tokens, "<|im_start|>", "<|im_end|>", "▁"), append(kinds, controlToken, controlToken, normalToken)

	g.setString("tokenizer.ggml.model", "llama")
	g.setStrings("tokenizer.ggml.tokens", tokens)
	setNumbers(g, "tokenizer.ggml.scores", typeFloat32, make([]float32, len(tokens)))
	setNumbers(g, "tokenizer.ggml.token_type", typeInt32, kinds)
	g.setUint("tokenizer.ggml.unknown_token_id", 0)
	g.setUint("tokenizer.ggml.bos_token_id", 1)
	g.setUint("tokenizer.ggml.eos_token_id", 2)
	return tokens
}

func byteName(b int) string { return fmt.Sprintf("<0x%02X>", b) }

func addWeights(g *gguf, tokens []string, liking func(token string) float32) {
	source := rand.New(rand.NewPCG(1, 1))
	random := func(rows, columns int) []float32 {
		values := make([]float32, rows*columns)
		for i := range values {
			values[i] = float32(source.NormFloat64() * 0.02)
		}
		return values
	}
	ones := slices.Repeat([]float32{1}, width)

	in, out := random(len(tokens), width), random(len(tokens), width)
	for i, token := range tokens {
		in[i*width] = 1
		out[i*width] = liking(token)
	}
	g.addTensor("token_embd.weight", in, width, len(tokens))
	g.addTensor("output_norm.weight", ones, width)
	g.addTensor("output.weight", out, width, len(tokens))

	for block := range blocks {
		name := func(part string) string { return fmt.Sprintf("blk.%d.%s.weight", block, part) }
		g.addTensor(name("attn_norm"), ones, width)
		for _, part := range []string{"attn_q", "attn_k", "attn_v", "attn_output"} {
			g.addTensor(name(part), random(width, width), width, width)
		}
		g.addTensor(name("ffn_norm"), ones, width)
		g.addTensor(name("ffn_gate"), random(feedForward, width), width, feedForward)
		g.addTensor(name("ffn_up"), random(feedForward, width), width, feedForward)
		g.addTensor(name("ffn_down"), random(width, feedForward), feedForward, width)
	}
}
