"""Writes a model with no weights, for the stand-in worker, into a new directory."""

import sys

from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import LlamaConfig, PreTrainedTokenizerFast
from transformers.convert_slow_tokenizer import bytes_to_unicode

CHAT_TEMPLATE = (
    "{% for message in messages %}{{ message.role }}: {{ message.content }}\n{% endfor %}"
    "assistant: "
)


def byte_tokenizer() -> PreTrainedTokenizerFast:
    """Return a tokenizer in which each byte is the token of its own value."""
    vocabulary = {symbol: byte for byte, symbol in bytes_to_unicode().items()}
    tokenizer = Tokenizer(models.BPE(vocabulary, merges=[]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        eos_token="</s>",
        chat_template=CHAT_TEMPLATE,
    )


def write_model(directory: str) -> None:
    tokenizer = byte_tokenizer()
    tokenizer.save_pretrained(directory)
    config = LlamaConfig(
        architectures=["StandInForCausalLM"],
        vocab_size=len(tokenizer),
        eos_token_id=tokenizer.eos_token_id,
        max_position_embeddings=16384,
    )
    config.save_pretrained(directory)


if __name__ == "__main__":
    write_model(sys.argv[1])
