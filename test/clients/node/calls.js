// Makes one call with an npm SDK, and prints the text that it gets. If the SDK
// raises, this prints the error's message on standard error and exits with 1.
const [name, url, model, prompt, limit] = process.argv.slice(1);
const tokens = Number(limit);
const messages = [{ role: "user", content: prompt }];

const openAI = async () => new (await import("openai")).OpenAI({ baseURL: url + "/v1", apiKey: "none", maxRetries: 0 });
const anthropic = async () => new (await import("@anthropic-ai/sdk")).Anthropic({ baseURL: url, apiKey: "none", maxRetries: 0 });
const gemini = async () => new (await import("@google/genai")).GoogleGenAI({ apiKey: "none", httpOptions: { baseUrl: url } });
const ollama = async () => new (await import("ollama")).Ollama({ host: url });

async function print(items, textOf) {
  for await (const item of await items) process.stdout.write(textOf(item) ?? "");
}

const calls = {
  chatStream: async () =>
    print((await openAI()).chat.completions.create({ model, messages, max_tokens: tokens, temperature: 0, stream: true }), (c) => c.choices[0]?.delta.content),
  responseStream: async () =>
    print((await openAI()).responses.create({ model, input: prompt, max_output_tokens: tokens, temperature: 0, stream: true }), (e) => e.delta),
  messageStream: async () =>
    print((await anthropic()).messages.create({ model, messages, max_tokens: tokens, temperature: 0, stream: true }), (e) => e.delta?.text),
  geminiStream: async () =>
    print((await gemini()).models.generateContentStream({ model, contents: prompt, config: { maxOutputTokens: tokens } }), (c) => c.text),
  ollamaStream: async () =>
    print((await ollama()).chat({ model, messages, options: { num_predict: tokens, temperature: 0 }, stream: true }), (c) => c.message.content),
  ollamaEmbed: async () => print((await (await ollama()).embed({ model, input: prompt })).embeddings, String),

  listOpenAI: async () => print((await openAI()).models.list(), (m) => m.id + " "),
  listAnthropic: async () => print((await anthropic()).models.list(), (m) => m.display_name + " "),
  listGemini: async () => print((await gemini()).models.list(), (m) => m.name.replace("models/", "") + " "),
  listOllama: async () => print((await (await ollama()).list()).models, (m) => m.name + " "),
};

try {
  await calls[name]();
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
