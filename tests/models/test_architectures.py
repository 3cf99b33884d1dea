import numpy as np
import pytest
import timm
import torch
from timm.models.swin_transformer import SwinTransformerBlock
from torch.nn import functional as F

from engine import InputError
from engine.devices import has_fast_bfloat16
from engine.networks.bagnet import LAYOUTS, BagNet
from engine.networks.build import build_network
from engine.networks.fused import FusedWindowAttention, fuse
from engine.networks.local import LocalNetwork
from engine.networks.malafformer import GROUPS, LAF, MFMA, SCALES, extend_swin
from engine.networks.spec import NetworkSpec
from engine.store import weights
from tests.support import plain_network, random_model


@pytest.mark.parametrize("size", LAYOUTS)
def test_a_cell_sees_exactly_its_window(size):
    torch.manual_seed(0)
    backbone = BagNet(LAYOUTS[size]).eval()
    with torch.device("meta"):
        assert BagNet(LAYOUTS[size])(torch.zeros(1, 3, 225, 225)).shape[2:] == (25, 25)
    for row, column in ((0, 0), (1, 3), (4, 4)):
        image = torch.randn(1, 3, 65, 65, requires_grad=True)
        (gradient,) = torch.autograd.grad(backbone(image)[..., row, column].sum(), image)
        expected = torch.zeros(65, 65, dtype=torch.bool)
        expected[8 * row : 8 * row + 33, 8 * column : 8 * column + 33] = True
        assert torch.equal(gradient[0].abs().sum(0) > 0, expected)


def test_bagnet_has_the_published_key_names():
    keys = BagNet(LAYOUTS["bagnet33"]).state_dict()
    assert keys["conv2.weight"].shape == (64, 64, 3, 3)
    assert keys["layer4.0.conv2.weight"].shape == (512, 512, 3, 3)
    assert keys["layer3.5.conv2.weight"].shape == (256, 256, 1, 1)
    assert "layer1.0.downsample.1.running_mean" in keys


@pytest.mark.parametrize("fusion", ["transformer", "mlp"])
@pytest.mark.parametrize("size", LAYOUTS)
def test_fusion_variants_run_and_have_no_local_maps(size, fusion):
    spec = NetworkSpec("ect-bofm", size, fusion=fusion)
    with torch.device("meta"):
        network = build_network(spec, 7)
        assert network(torch.zeros(2, 3, 225, 225)).shape == (2, 7)
        with pytest.raises(ValueError, match="no exact local maps"):
            LocalNetwork(network)
    assert not spec.is_local


@pytest.mark.parametrize("streams", [(), ("ei",), ("cti", "ei")])
def test_the_folded_network_equals_the_plain_one(photo, streams):
    model, plain = random_model(NetworkSpec("ect-bofm", "compact", streams))
    subject = model.subject(photo)
    np.testing.assert_allclose(
        subject.prediction.logits, plain(subject.tensor.cpu()).detach()[0], atol=1e-4
    )


@pytest.mark.parametrize("name", ["ect-bofm", "malafformer", "resnet50"])
def test_shipped_fast_paths_equal_the_plain_networks_in_any_batch(shipped, photo, name):
    model = shipped[name]
    frames = [model.subject(pixels).frame for pixels in (photo, photo[::-1].copy())]
    with torch.no_grad():
        plain = plain_network(model)(model.classifier.tensor(frames).cpu())
    together = [prediction.logits for prediction in model.classifier.predict(frames)]
    np.testing.assert_allclose(together, plain, atol=1e-3)
    np.testing.assert_allclose(model.classifier.predict(frames[1:])[0].logits, plain[1], atol=1e-3)


def test_full_size_malafformer_has_the_papers_parameter_count():
    with torch.device("meta"):
        network = build_network(NetworkSpec("malafformer", "swin_base_patch4_window7_224"), 7)
    assert sum(p.numel() for p in network.parameters()) == pytest.approx(92.7e6, rel=0.01)
    assert sum(isinstance(m, MFMA) for m in network.modules()) == 1 + 1 + 17 + 1
    assert sum(isinstance(m, LAF) for m in network.modules()) == 2


@torch.no_grad()
def test_mfma_is_a_softmax_across_its_two_inputs():
    torch.manual_seed(0)
    module, inputs = MFMA(32, 7), torch.randn(2, 3, 7, 7, 32)
    total, scores = inputs.sum(0).permute(0, 3, 1, 2), 0
    for scale, mlp in zip(SCALES, module.mlps, strict=True):
        coarse = mlp(F.adaptive_avg_pool2d(total, scale).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        scores = scores + F.interpolate(coarse, 7, mode="bilinear")
    shares = scores.unflatten(1, (2, 32)).softmax(1).permute(1, 0, 3, 4, 2)
    torch.testing.assert_close(module(*inputs), (shares * inputs).sum(0))


@torch.no_grad()
def test_mfma_gives_the_value_worked_by_hand():
    module = MFMA(1, 4)
    for mlp in module.mlps:  # each scale scores the previous block 0, and the current its mean
        mlp[0].weight.fill_(1), mlp[0].bias.zero_(), mlp[2].bias.zero_()
        mlp[2].weight.copy_(torch.tensor([[0.0], [1.0]]))
    previous, current = torch.zeros(2, 1, 4, 4, 1)
    previous[0, 0, 0], current[0, 0, 0] = 0.2, 0.6
    # The sum is 0.8 in one cell: means of 0.05, 0.2 and 0.8 at the three scales.
    share = np.exp(1.05) / (np.exp(0) + np.exp(1.05))
    expected = torch.zeros(1, 4, 4, 1)
    expected[0, 0, 0] = (1 - share) * 0.2 + share * 0.6
    torch.testing.assert_close(module(previous, current), expected)


@torch.no_grad()
@pytest.mark.parametrize("grouped", [False, True])
def test_laf_follows_equations_2_to_4(grouped):
    torch.manual_seed(0)
    module, x = LAF(32, grouped), torch.randn(1, 5, 5, 32)
    module.skip_scale.fill_(0.3)
    groups = F.conv2d(
        x.permute(0, 3, 1, 2), module.enter.weight[..., None, None], module.enter.bias
    )
    focused = []
    for cbam, group in zip(module.cbams, groups.chunk(GROUPS, 1), strict=True):
        pools = F.adaptive_avg_pool2d(group, 1), F.adaptive_max_pool2d(group, 1)
        channel = sum(cbam.channel(pool.flatten(1)) for pool in pools).sigmoid()[..., None, None]
        refined = channel * group
        summary = torch.cat([refined.mean(1, keepdim=True), refined.amax(1, keepdim=True)], 1)
        weight = channel * F.conv2d(summary, cbam.spatial.weight, padding=3).sigmoid()  # (2)
        focused.append(group * torch.where(weight > weight.mean(), 1.0, weight))
    if grouped:
        convs = zip(module.leave.weight.chunk(GROUPS), module.leave.bias.chunk(GROUPS), strict=True)
        restored = [F.conv2d(each, *conv) for each, conv in zip(focused, convs, strict=True)]  # (3)
        expected = torch.cat(restored, 1) + 0.3 * groups  # (4)
    else:
        mixer = module.leave.weight[..., None, None], module.leave.bias
        expected = F.conv2d(torch.cat(focused, 1), *mixer) + 0.3 * x.permute(0, 3, 1, 2)
    torch.testing.assert_close(module(x), expected.permute(0, 2, 3, 1))


@torch.no_grad()
def test_lafs_gate_gives_the_value_worked_by_hand():
    module = LAF(2 * GROUPS, grouped=True)
    for weight in module.parameters():
        weight.zero_()
    module.enter.weight.copy_(2 * torch.eye(16))
    module.leave.weight.fill_(1), module.skip_scale.fill_(0.5)
    module.cbams[0].channel[2].bias[0] = np.log(3) / 2
    # Weights are 0.75 × 0.5 and 0.5 × 0.5. The first is above their mean, and becomes 1.
    first_group = module(torch.arange(1.0, 17).view(1, 1, 1, 16)).flatten()[:2]
    assert first_group.tolist() == pytest.approx([2 * 1 + 4 * 0.25 + 1, 2 * 1 + 4 * 0.25 + 2])


def test_the_specification_chooses_lafs_form():
    for laf, shape in ((True, (384, 384)), ("grouped", (384, 48, 1, 1))):
        with torch.device("meta"):
            spec = NetworkSpec("malafformer", "swin_tiny_patch4_window7_224", laf=laf)
            network = build_network(spec, 7, near_identity=True)
        assert network.layers[2].laf.leave.weight.shape == shape


@pytest.mark.parametrize("rate", [0.0, 0.2])
def test_stochastic_depth_is_what_was_asked_for(rate):
    with torch.device("meta"):
        swin = build_network(NetworkSpec("timm", "swin_tiny_patch4_window7_224"), 2, drop_path=rate)
        build_network(NetworkSpec("timm", "vgg11"), 2)  # which has no such setting
    rates = [module.drop_prob for module in swin.modules() if hasattr(module, "drop_prob")]
    assert max(rates, default=0) == pytest.approx(rate)


@torch.no_grad()
def test_laf_does_not_depend_on_the_batch():
    torch.manual_seed(0)
    module, x = LAF(128), torch.randn(2, 7, 7, 128) * torch.tensor([1, 9]).view(2, 1, 1, 1)
    torch.testing.assert_close(module(x)[:1], module(x[:1]))


@torch.no_grad()
@pytest.mark.parametrize("laf", [True, "grouped"])
def test_a_near_identity_start_keeps_what_swin_knows(laf):
    torch.manual_seed(0)
    swin = timm.create_model(
        "swin_tiny_patch4_window7_224", embed_dim=24, depths=(2, 2, 2, 2)
    ).eval()
    image = torch.randn(1, 3, 224, 224)
    before = swin.forward_features(image)
    after = extend_swin(swin, True, laf, near_identity=True).eval().forward_features(image)
    assert 0 < (after - before).norm() / before.norm() < 0.02


@torch.no_grad()
@pytest.mark.skipif(not has_fast_bfloat16(torch.device("cpu")), reason="this CPU lacks bf16")
@pytest.mark.parametrize("shift", [0, 3])
def test_window_attention_in_bf16_equals_timms(shift):
    torch.manual_seed(0)
    block = SwinTransformerBlock(96, (14, 14), 3, shift_size=shift).eval()
    block.attn.relative_position_bias_table.normal_()
    windows = torch.randn(2 * 4, 49, 96)
    expected = block.attn(windows, block.attn_mask)
    fuse(block, "swin")
    assert isinstance(block.attn, FusedWindowAttention)
    with torch.autocast("cpu", torch.bfloat16):
        found = block.attn(windows, block.attn_mask)
    assert (found - expected).norm() / expected.norm() < 0.01


def test_eight_bit_storage():
    state = {
        "big": torch.randn(200, 200) * torch.logspace(-3, 1, 200)[:, None],
        "bias": torch.randn(9),
    }
    packed = weights.pack(state, quantise=True)
    restored = weights.unpack(packed)
    assert len(packed) < 42_000 and torch.equal(restored["bias"], state["bias"])
    error = (restored["big"] - state["big"]).abs().amax(1) / state["big"].abs().amax(1)
    assert error.max() < 0.0041


def test_a_weights_file_with_anything_but_tensors_is_refused(tmp_path):
    torch.save(torch.nn.Linear(2, 2), tmp_path / "module.pt")
    (tmp_path / "text.safetensors").write_text("hello")
    (tmp_path / "text.pth").write_text("hello")
    for name in ("module.pt", "text.safetensors", "text.pth"):
        with pytest.raises(InputError, match="tensors-only"):
            weights.read_tensors(tmp_path / name)


@pytest.mark.parametrize("streams", [(), ("ei",), ("cti", "ei")])
def test_folded_streams_equal_the_papers_equations_forwards_and_backwards(streams):
    torch.manual_seed(0)
    network = build_network(NetworkSpec("ect-bofm", "compact", streams=streams), 7).double()
    images = torch.randn(3, 3, 57, 49, dtype=torch.float64)
    outputs = network(images), network.forward_head(network.forward_features(images))
    torch.testing.assert_close(*outputs)
    weights = list(network.parameters())
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), weights) for y in outputs))
