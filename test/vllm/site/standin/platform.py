"""The platform, which has vLLM use the stand-in worker."""

from typing import TYPE_CHECKING

from vllm.platforms.interface import Platform, PlatformEnum

if TYPE_CHECKING:
    from vllm.config import ModelConfig, VllmConfig


class StandInPlatform(Platform):
    _enum = PlatformEnum.OOT
    device_name = "standin"
    device_type = "cpu"

    def is_sleep_mode_available(self) -> bool:
        return True

    @classmethod
    def supports_v1(cls, model_config: "ModelConfig") -> bool:
        return True

    @classmethod
    def is_async_output_supported(cls, enforce_eager: bool | None) -> bool:
        return False

    @classmethod
    def check_and_update_config(cls, vllm_config: "VllmConfig") -> None:
        vllm_config.parallel_config.worker_cls = "standin.worker.StandInWorker"
        vllm_config.cache_config.block_size = vllm_config.cache_config.block_size or 16
