"""Where networks run."""

import torch


def best_device() -> torch.device:
    if torch.cuda.is_available():
        # cuDNN's default keeps 10 bits, and a masked crop would then not equal the whole pass.
        torch.backends.cudnn.allow_tf32 = False
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
