"""CAM (Zhou et al.) and Grad-CAM (Selvaraju et al.)."""

from typing import TYPE_CHECKING, Any

from engine.explain.heatmap import Floats, Target
from engine.explain.local_maps import weigh
from engine.explain.subject import Subject

if TYPE_CHECKING:
    from torch import Tensor


def cam(subject: Subject, target: Target) -> Floats:
    """Σ_c w_c·A_c with its sign kept. It comes with the prediction."""
    return weigh(subject.prediction.cells, target, relative=False).sum(0)


def grad_cam(subject: Subject, target: Target) -> Floats:
    """ReLU(Σ_c mean(∂y/∂A_c)·A_c) at the last layer that the head reads."""
    if subject.model.card.pooled_head:
        # The gradient is w_c / cells everywhere, so no backward pass is needed.
        values = cam(subject, target)
        return values.clip(0) / values.size
    network = subject.model.classifier.network
    # A head that reads only a class token gets nothing from the last block's patch outputs.
    reads_token = getattr(network, "num_prefix_tokens", 0) and network.global_pool == "token"
    return grad_cam_at(subject, target, network.blocks[-1].norm1 if reads_token else None)


def grad_cam_earlier(subject: Subject, target: Target) -> Floats:
    """Grad-CAM at the end of the last stage but one."""
    network = subject.model.classifier.network
    layer = network.get_submodule(network.feature_info[-2]["module"])
    return grad_cam_at(subject, target, layer)


def grad_cam_at(subject: Subject, target: Target, layer: Any) -> Floats:
    """At any module, or with None at the network's last features."""
    import torch

    classifier, found = subject.model.classifier, []

    def cut(_module: object, _inputs: object, output: "Tensor") -> "Tensor":
        # The graph starts here, so nothing before this layer is kept or differentiated.
        found.append(output.detach().requires_grad_())
        return found[-1].clone()

    with classifier.lock, torch.enable_grad():
        if layer is None:
            features = classifier.network.forward_features(subject.tensor)
            logits = classifier.network.forward_head(cut(None, None, features))
        else:
            with layer.register_forward_hook(cut):
                logits = classifier.network(subject.tensor)
    weights = logits.new_tensor(target.weights(logits.shape[1]))
    (gradient,) = torch.autograd.grad(logits[0] @ weights, found[-1])
    importance = classifier.as_grid(gradient).mean((2, 3), keepdim=True)
    return (importance * classifier.as_grid(found[-1].detach())).sum(1)[0].relu().cpu().numpy()
