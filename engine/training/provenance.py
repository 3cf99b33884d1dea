"""Which code and hardware a run used."""

import platform
import re
import subprocess
from pathlib import Path

import torch


def source_commit() -> str:
    """The checkout's commit; empty for an installed package."""
    checkout = Path(__file__).parents[2]
    if not (checkout / ".git").exists():
        return ""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    return subprocess.run(command, cwd=checkout, capture_output=True, text=True).stdout.strip()


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    processors = Path("/proc/cpuinfo")
    named = processors.exists() and re.search(r"model name\s*: (.*)", processors.read_text())
    name = named[1] if named else platform.processor() or platform.machine()
    threads = torch.get_num_threads()
    return f"{name}, MPS" if device.type == "mps" else f"{name}, {threads} CPU thread(s)"
