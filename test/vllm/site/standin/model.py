"""The model, which vLLM inspects and the worker never runs."""

import torch
from vllm.config import VllmConfig


class StandInForCausalLM(torch.nn.Module):
    """Has the methods by which vLLM recognises a model that generates text."""

    def __init__(self, vllm_config: VllmConfig, prefix: str = "") -> None:
        raise NotImplementedError

    def forward(self, input_ids: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def compute_logits(self, hidden_states: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError
