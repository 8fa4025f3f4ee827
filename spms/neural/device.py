"""Where networks train, and in which precision their matrix products run."""

import os
import re
from dataclasses import dataclass

import torch

from spms.errors import UserError
from spms.gpu import MIN_GPU_BYTES

PRECISIONS = {"bfloat16": torch.bfloat16, "float32": torch.float32}


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype  # of products and activations; weights, losses and the optimizer stay in float32


def detect(device: str = "auto", precision: str = "auto") -> Hardware:
    """CUDA, else the CPU; bfloat16 where it is native. SPMS_DEVICE and SPMS_PRECISION override "auto"."""
    if device == "auto":
        device = os.environ.get("SPMS_DEVICE") or ("cuda" if _has_usable_gpu() else "cpu")
        if device.startswith("cuda") and not torch.cuda.is_available():
            raise UserError(f"SPMS_DEVICE is {device}, but torch finds no GPU on this machine.")
    found = torch.device(device)
    if precision == "auto":
        precision = os.environ.get("SPMS_PRECISION") or ("bfloat16" if _has_bfloat16(found) else "float32")
    if precision not in PRECISIONS:
        raise ValueError(f"precision must be one of {tuple(PRECISIONS)}, got {precision!r}")
    return Hardware(found, PRECISIONS[precision])


def environment() -> dict[str, str]:
    """What must match, beside the library versions, for a fit to repeat bit for bit."""
    hardware = detect()
    if hardware.device.type == "cuda":
        name = torch.cuda.get_device_name(hardware.device)
    else:
        name = f"cpu ({torch.backends.cpu.get_cpu_capability()})"
    processor = torch.cpu.get_capabilities().get("cpu_name", "")  # makers' kernels round differently
    return {"device": name, "processor": processor, "precision": str(hardware.dtype).removeprefix("torch.")}


def _has_usable_gpu() -> bool:
    """torch calls a card available even if it is a small one for a display, or older than all it was built for."""
    if not torch.cuda.is_available() or torch.cuda.get_device_properties("cuda").total_memory < MIN_GPU_BYTES:
        return False
    major, minor = torch.cuda.get_device_capability()
    built_for = re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))
    return 10 * major + minor >= min(map(int, built_for), default=0)


def _has_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32, so only native instructions count."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
