"""The worker, which answers every prompt with the alphabet."""

import os
import time
from dataclasses import dataclass

import torch
from vllm.config import VllmConfig
from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.kv_cache_interface import FullAttentionSpec, KVCacheConfig, KVCacheSpec
from vllm.v1.outputs import ModelRunnerOutput

STEP_SECONDS = float(os.environ.get("STANDIN_STEP_SECONDS", "0.002"))
CACHE_TOKENS = 1 << 16
EMBEDDING = torch.tensor([0.6, 0.8])


@dataclass
class Sequence:
    prompt_length: int
    generated: int = 0

    def next_token(self) -> int:
        """Return a letter, since the tokenizer gives each byte its own value."""
        token = ord("a") + self.generated % 26
        self.generated += 1
        return token


class StandInWorker:
    def __init__(self, vllm_config: VllmConfig, **_placement: object) -> None:
        self.pooling = vllm_config.model_config.runner_type == "pooling"
        self.cache = FullAttentionSpec(
            block_size=vllm_config.cache_config.block_size,
            num_kv_heads=1,
            head_size=1,
            dtype=torch.float32,
            use_mla=False,
        )
        self.sequences: dict[str, Sequence] = {}
        self.broken = False

    def get_supported_tasks(self) -> tuple[str, ...]:
        return ("embed", "encode") if self.pooling else ("generate",)

    def get_kv_cache_spec(self) -> dict[str, KVCacheSpec]:
        return {"attention": self.cache}

    def determine_available_memory(self) -> int:
        return self.cache.page_size_bytes * CACHE_TOKENS // self.cache.block_size

    def break_down(self) -> None:
        """Have the next step kill the engine. A test calls this through /collective_rpc."""
        self.broken = True

    def execute_model(self, step: SchedulerOutput) -> ModelRunnerOutput:
        if self.broken:
            raise RuntimeError("the stand-in worker was told to break down")
        if step.total_num_scheduled_tokens > 0:
            time.sleep(STEP_SECONDS)

        computed = self.track(step)
        ids = list(step.num_scheduled_tokens)
        tokens: list[list[int]] = []
        embeddings: list[torch.Tensor | None] = []
        for id_ in ids:
            sequence = self.sequences[id_]
            known = sequence.prompt_length + sequence.generated
            caught_up = computed[id_] + step.num_scheduled_tokens[id_] >= known
            if self.pooling:
                embeddings.append(EMBEDDING if caught_up else None)
            else:
                tokens.append([sequence.next_token()] if caught_up else [])

        return ModelRunnerOutput(
            req_ids=ids,
            req_id_to_index={id_: i for i, id_ in enumerate(ids)},
            sampled_token_ids=tokens,
            logprobs=None,
            prompt_logprobs_dict={},
            pooler_output=embeddings,
        )

    def track(self, step: SchedulerOutput) -> dict[str, int]:
        """Update the sequences, and return how many tokens of each came before this step."""
        for id_ in step.finished_req_ids:
            self.sequences.pop(id_, None)
        running = step.scheduled_cached_reqs
        computed = dict(zip(running.req_ids, running.num_computed_tokens, strict=True))
        for request in step.scheduled_new_reqs:
            self.sequences[request.req_id] = Sequence(len(request.prompt_token_ids))
            computed[request.req_id] = request.num_computed_tokens
        return computed

    # With no device, these have nothing to do.

    def init_device(self) -> None: ...
    def load_model(self) -> None: ...
    def initialize_from_config(self, config: KVCacheConfig) -> None: ...
    def initialize_cache(self, num_gpu_blocks: int, num_cpu_blocks: int) -> None: ...
    def compile_or_warm_up_model(self) -> None: ...
    def sleep(self, level: int) -> None: ...
    def wake_up(self, tags: list[str] | None) -> None: ...
    def shutdown(self) -> None: ...
