"""A plugin that lets vLLM run with no GPU and no weights.

It replaces only the worker. The API server, the scheduler, the prefix cache and
the sleep routes are vLLM's own. So it proves vLLM's protocol, and nothing about
GPU memory or speed.
"""


def platform_name() -> str:
    return "standin.platform.StandInPlatform"


def register_model() -> None:
    # vLLM calls platform_name while it is still being imported.
    from vllm import ModelRegistry

    from standin.model import StandInForCausalLM

    ModelRegistry.register_model("StandInForCausalLM", StandInForCausalLM)
