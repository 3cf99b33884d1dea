"""The processes that share a run under `torchrun`. Usually there is just one."""

import os
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from engine.devices import best_device


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls) -> "Team":
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return cls(best_device())
        from accelerate import PartialState

        state = PartialState(cpu=best_device().type != "cuda")
        device = state.device if state.device.type == "cuda" else torch.device("cpu")
        return cls(device, state.process_index, state.num_processes)

    @property
    def leads(self) -> bool:
        """Only the leader validates and writes files."""
        return self.rank == 0

    def synchronised(self, module: nn.Module) -> nn.Module:
        """Every backward pass, and so both of PSAM's, then averages over the team."""
        return module if self.size == 1 else nn.parallel.DistributedDataParallel(module)

    def from_leader(self, value: Any) -> Any:
        """Also a meeting point: nobody passes before the leader is here."""
        box = [value]
        if self.size > 1:
            torch.distributed.broadcast_object_list(box)
        return box[0]
