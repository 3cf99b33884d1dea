"""ECT-BoFM's decoders and its non-rigid reconstruction loss (equations 1 to 6)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from engine.networks.ect_bofm import EctBofm, mean_over_cells
from engine.networks.spec import STRIDE, WINDOW
from engine.training.targets import COLOUR_TEXTURE_SIZE


def _head(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.ReLU(), nn.Conv2d(inputs, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, outputs, 1)
    )


class Gaussian(nn.Module):
    """A sample from the distribution that the features define; its mean alone if rigid."""

    def __init__(self, inputs: int, hidden: int, outputs: int, non_rigid: bool) -> None:
        super().__init__()
        self.mean = _head(inputs, hidden, outputs)
        self.log_variance = _head(inputs, hidden, outputs) if non_rigid else None

    def forward(self, x: Tensor) -> Tensor:
        mean = self.mean(x)
        if self.log_variance is None:
            return mean
        # A CPU draws ten times as fast into a contiguous tensor.
        noise = torch.randn(mean.permute(0, 2, 3, 1).shape, device=x.device).permute(0, 3, 1, 2)
        return mean + (self.log_variance(x) / 2).exp() * noise.to(mean.dtype)


def decoder_inputs(network: EctBofm, shared: Tensor) -> dict[str, Tensor]:
    """Each stream's features. The colour-texture decoder wants only their mean."""
    return {
        name: stream.diverger(mean_over_cells(shared) if name == "cti" else shared)
        for name, stream in network.named_streams().items()
    }


class Reconstruction(nn.Module):
    def __init__(
        self, streams: tuple[str, ...], width: int, hidden: int, latent: int, non_rigid: bool
    ) -> None:
        super().__init__()
        self.non_rigid = non_rigid
        self.decoders = nn.ModuleDict()
        if "cti" in streams:
            self.decoders["cti"] = nn.Sequential(
                nn.AdaptiveAvgPool2d(1), Gaussian(width, hidden, COLOUR_TEXTURE_SIZE, non_rigid)
            )
        if "ei" in streams:
            self.decoders["ei"] = nn.Sequential(
                Gaussian(width, hidden, latent, non_rigid),
                _head(latent, hidden, latent),
                WindowPainter(latent),
            )

    def forward(self, features: dict[str, Tensor], targets: dict[str, Tensor]) -> Tensor:
        losses = []
        for name, decoder in self.decoders.items():
            output, target = decoder(features[name]).flatten(1).float(), targets[name].flatten(1)
            if self.non_rigid:
                losses.append(F.kl_div(output.log_softmax(1), target, reduction="sum").log1p())
            else:  # the paper's "w/o NRR", with targets scaled to a mean of 1
                losses.append(F.smooth_l1_loss(output, target * target.shape[1]))
        return torch.stack(losses).sum()


class WindowPainter(nn.ConvTranspose2d):
    """Equation 5's transposed convolution: each cell paints its own 33×33 window."""

    def __init__(self, width: int) -> None:
        super().__init__(width, 1, WINDOW, STRIDE)

    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        # One output channel starves the CPU's kernels. Painting 8×8 tiles as 64 channels of
        # a 5×5 kernel at stride 1 gives the same result several times faster.
        spare = -WINDOW % STRIDE
        kernel = F.pixel_unshuffle(F.pad(self.weight, (0, spare, 0, spare)), STRIDE)
        painted = F.conv_transpose2d(input, kernel)
        assert self.bias is not None
        return F.pixel_shuffle(painted, STRIDE)[..., :-spare, :-spare] + self.bias
