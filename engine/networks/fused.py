"""Inference layers that call oneDNN directly where they can.

On a CPU, PyTorch sends linear layers and small convolutions to MKL, which runs at half of
oneDNN's speed on AMD processors, and it reorders a convolution's weights on every call.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_weights

_ONEDNN = torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()


def _use_onednn(x: Tensor) -> bool:
    return _ONEDNN and x.is_cpu and not x.requires_grad  # its kernels have no backward pass


def _precision() -> torch.dtype:
    """Autocast does not reach oneDNN's own operators."""
    return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else torch.float32


class _PackedWeights:
    """A layer's weights in the layout that oneDNN wants for each shape of input.

    It converts a wrong layout on every call, at ten times the cost of the layer itself. Shapes
    that want the same layout share one copy.
    """

    def __init__(self) -> None:
        self._by_shape: dict[object, Tensor] = {}
        self._by_layout: dict[bytes, Tensor] = {}

    def get(self, shape: object, pack: Callable[[], Tensor]) -> Tensor:
        if shape not in self._by_shape:
            packed = pack()
            layout = torch.ops.mkldnn._get_mkldnn_serialized_md(packed).numpy().tobytes()
            self._by_shape[shape] = self._by_layout.setdefault(layout, packed)
        return self._by_shape[shape]


class FusedConv(nn.Module):
    """Convolution, bias, an optional residual and an optional ReLU in one kernel."""

    weight: Tensor
    bias: Tensor

    def __init__(
        self, weight: Tensor, bias: Tensor, stride: int = 1, padding: int = 0, relu: bool = False
    ) -> None:
        super().__init__()
        self.register_buffer(
            "weight", weight.detach().contiguous(memory_format=torch.channels_last)
        )
        self.register_buffer("bias", bias.detach())
        self.stride, self.padding, self.relu = stride, padding, relu
        self.kernel = weight.shape[-1]
        self._packed = _PackedWeights()

    @classmethod
    def of(cls, conv: Any, norm: Any, relu: bool, weight: Tensor | None = None) -> "FusedConv":
        """Fold a batch norm into the convolution before it."""
        weight, bias = fuse_conv_bn_weights(
            conv.weight if weight is None else weight,
            conv.bias,
            *(norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias),
        )
        return cls(weight, bias, conv.stride[0], conv.padding[0], relu)

    def unrolled(self) -> "FusedConv":
        """The same layer as a 1×1 kernel, for windows laid out as (row, column, channel)."""
        weight = self.weight.permute(0, 2, 3, 1).flatten(1)[..., None, None]
        return FusedConv(weight, self.bias, relu=self.relu)

    def forward(self, x: Tensor, add: Tensor | None = None, dilation: int | None = None) -> Tensor:
        """Giving a `dilation` drops the stride, for a pass over every window."""
        stride, spacing = (1, dilation if self.kernel > 1 else 1) if dilation else (self.stride, 1)
        if not _use_onednn(x):
            if self.kernel == 1 and x.is_cpu:
                spacing = 2  # changes nothing, but keeps a single thread's work from going to MKL
            out = F.conv2d(x, self.weight, self.bias, stride, self.padding, spacing)
            out = out if add is None else out.add_(add)
            return out.relu_() if self.relu else out
        dtype = _precision()
        x = x.to(dtype).contiguous(memory_format=torch.channels_last)
        geometry = ([self.padding] * 2, [stride] * 2, [spacing] * 2, 1)
        reorder = torch.ops.mkldnn._reorder_convolution_weight
        weight = self._packed.get(
            (x.shape, stride, spacing, dtype),
            lambda: reorder(self.weight.to(dtype), *geometry, list(x.shape)),
        )
        convolve, bias = torch.ops.mkldnn._convolution_pointwise, self.bias.to(dtype)
        if add is None:
            return convolve(x, weight, bias, *geometry, "relu" if self.relu else "none", [], "")
        add = add.to(dtype).contiguous(memory_format=torch.channels_last)
        after = "relu" if self.relu else None
        return convolve.binary(x, add, weight, bias, *geometry, "add", None, after, [], None)


class FusedLinear(nn.Module):
    def __init__(self, linear: nn.Linear, gelu: bool) -> None:
        super().__init__()
        self.weight, self.bias, self.gelu = linear.weight, linear.bias, gelu
        self._packed = _PackedWeights()

    def forward(self, x: Tensor) -> Tensor:
        if not _use_onednn(x):
            out = F.linear(x, self.weight, self.bias)
            return F.gelu(out) if self.gelu else out
        rows, reorder = x.numel() // x.shape[-1], torch.ops.mkldnn._reorder_linear_weight
        dtype = _precision()
        weight = self._packed.get((rows, dtype), lambda: reorder(self.weight.to(dtype), rows))
        after: tuple[Any, ...] = ("gelu", [], "none") if self.gelu else ("none", [], "")
        bias = None if self.bias is None else self.bias.to(dtype)
        return torch.ops.mkldnn._linear_pointwise(x.to(dtype), weight, bias, *after)


def fused_shortcut(block: Any) -> FusedConv | None:
    """A residual block's projection, if it has one."""
    projection = block.downsample
    return FusedConv.of(projection[0], projection[1], relu=False) if projection else None


class FusedBottleneck(nn.Module):
    """timm's plain ResNet bottleneck."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.enter = FusedConv.of(block.conv1, block.bn1, relu=True)
        self.middle = FusedConv.of(block.conv2, block.bn2, relu=True)
        self.leave = FusedConv.of(block.conv3, block.bn3, relu=True)
        self.shortcut = fused_shortcut(block)

    def forward(self, x: Tensor) -> Tensor:
        return self.leave(self.middle(self.enter(x)), self.shortcut(x) if self.shortcut else x)


class FusedWindowAttention(nn.Module):
    """timm's Swin attention. PyTorch's CPU kernel for it is slow in bf16, so that is spelt out."""

    bias: Tensor  # (head, token, token)

    def __init__(self, plain: Any) -> None:
        super().__init__()
        self.plain, plain.fused_attn = plain, True
        self.register_buffer("bias", plain._get_rel_pos_bias()[0].detach())

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """`x` is (image × window, token, width), and `mask` (window, token, token)."""
        plain = self.plain
        if not x.is_cpu or _precision() != torch.bfloat16:
            return plain(x, mask)
        parts = plain.qkv(x).unflatten(2, (3, len(self.bias), -1)).permute(2, 0, 3, 1, 4)
        query, key, value = parts.contiguous()
        bias = self.bias if mask is None else self.bias + mask[:, None]
        scores = (query @ key.mT).view(-1, *bias.shape)
        weights = bias.add(scores, alpha=plain.scale).softmax(-1).view(-1, *self.bias.shape)
        return plain.proj((weights @ value).transpose(1, 2).flatten(2))


_PLAIN_RESNETS = ("resnet50", "resnet101", "resnet152")
_SMALLEST_FUSED_LINEAR = 9000  # weights; below this the call costs more than it saves


def fuse(network: Any, timm_name: str) -> None:
    """Speed up a timm network for inference, in place. Its outputs stay the same."""
    if timm_name.partition(".")[0] in _PLAIN_RESNETS:
        network.conv1 = FusedConv.of(network.conv1, network.bn1, relu=True)
        network.bn1, network.act1 = nn.Identity(), nn.Identity()
        for stage in (network.layer1, network.layer2, network.layer3, network.layer4):
            for i, block in enumerate(stage):
                stage[i] = FusedBottleneck(block)
    for parent in list(network.modules()):
        if type(parent).__name__ == "SwinTransformerBlock":
            parent.attn = FusedWindowAttention(parent.attn)
        for name, child in parent.named_children():
            if type(child) is nn.Linear and child.weight.numel() >= _SMALLEST_FUSED_LINEAR:
                activation = getattr(parent, "act", None)
                gelu = (type(parent).__name__, name) == ("Mlp", "fc1") and (
                    type(activation) is nn.GELU and activation.approximate == "none"
                )
                setattr(parent, name, FusedLinear(child, gelu))
                if gelu:
                    parent.act = nn.Identity()
