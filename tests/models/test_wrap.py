import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torchvision import transforms

import engine
from engine.explain import colours, methods
from engine.explain.heatmap import Target
from engine.masking.windows import mask_of
from engine.store.workspace import Workspace
from tests.explain.test_methods import assert_equals_pytorch_grad_cam
from tests.support import small_cnn

CLASSES = ["MEL", "NV", "BCC"]


class Then(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step = step

    def forward(self, x):
        return self.step(x)


def test_a_module_is_predicted_explained_masked_and_evaluated(photo, dataset):
    module = small_cnn()
    model = engine.wrap(module, CLASSES, size=96)
    assert module.training and all(weight.requires_grad for weight in module.parameters())
    subject = model.subject(photo)
    image, module = subject.tensor.cpu(), module.eval()
    np.testing.assert_allclose(subject.prediction.logits, module(image).detach()[0], atol=1e-6)
    for method, layer in (("gradcam", module[7]), ("gradcam-earlier", module[5])):
        maps = [model.explain(photo, method, code) for code in CLASSES]
        k = int(np.argmax([heatmap.values.max() for heatmap in maps]))
        assert_equals_pytorch_grad_cam(maps[k], module, layer, image, k, None)
    session, mask = model.masking(photo), mask_of([(10, 10)])
    expected = module(session.masked_input(mask).cpu()).detach()[0]
    np.testing.assert_allclose(session.apply(mask), expected, atol=1e-6)
    assert engine.evaluate(model, dataset)["counts"]["images"] == 3


def test_the_key_follows_the_weights_and_what_the_code_does():
    def key(module):
        return engine.wrap(module, CLASSES, size=32).key

    scaled = [nn.Sequential(small_cnn(), Then(lambda x, by=by: x * by)) for by in (1, 9)]
    assert key(small_cnn()) == key(nn.DataParallel(small_cnn())) != key(small_cnn(seed=1))
    assert key(scaled[0]) != key(scaled[1])


@pytest.mark.parametrize(
    ("last", "said"),
    [
        (nn.Softmax(1), "ends in a softmax"),
        (Then(lambda x: x.sigmoid().view(-1, 3)), "or a sigmoid"),
        (nn.Linear(3, 5), "5 logits an image for 3 classes"),
        (Then(lambda x: (x, x)), "returns tuple"),
        (Then(lambda x: x + torch.rand(x.shape)), "is random"),
        (nn.Linear(4, 3), "does not run on images of 32 pixels"),
    ],
)
def test_outputs_that_are_not_the_classes_logits_are_refused(last, said):
    with pytest.raises(engine.InputError, match=said):
        engine.wrap(nn.Sequential(small_cnn(), last), CLASSES, size=32)


def test_a_single_logit_is_a_sigmoid(photo):
    module = nn.Sequential(small_cnn(1), Then(lambda x: x[:, 0])).eval()
    subject = engine.wrap(module, ["benign", "malignant"], size=32).subject(photo)
    assert subject.probabilities[1] == pytest.approx(module(subject.tensor.cpu()).sigmoid().item())


class Ensemble(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = small_cnn(), small_cnn(seed=1)

    def forward(self, x):
        return self.first(x) + self.second(x)


def test_no_map_is_made_from_half_a_network_or_from_cells_that_were_moved(photo):
    mirrored = nn.Sequential(Then(lambda x: x.flip(3)), small_cnn())
    for module in (Ensemble(), mirrored):
        with pytest.raises(engine.InputError, match=r"gradcam needs a layer.*takes integrated"):
            engine.wrap(module, CLASSES, size=96).explain(photo, "gradcam")
    chosen = engine.wrap(Ensemble(), CLASSES, size=96, layer="second.5")
    assert chosen.explain(photo, "gradcam").values.shape == (12, 12)
    with pytest.raises(engine.InputError, match="does not give one grid"):
        engine.wrap(Ensemble(), CLASSES, size=96, layer="second.11")


@pytest.mark.parametrize("shape", [(450, 600), (701, 333), (400, 400)])
def test_a_centre_crop_is_torchvisions_and_its_maps_and_masks_lie_on_the_photograph(shape):
    model = engine.wrap(small_cnn(), CLASSES, size=112, resize=128, mean=[0], std=[1])
    (height, width), photo = shape, np.zeros((*shape, 3), np.uint8)
    y, x = height // 2 - 70, width // 2 + 90
    photo[y - 15 : y + 16, x - 15 : x + 16] = 255
    subject = model.subject(photo, "digest", Workspace().results)
    usual = transforms.Compose([transforms.Resize(128), transforms.CenterCrop(112)])
    expected = transforms.functional.to_tensor(usual(Image.fromarray(photo)))
    torch.testing.assert_close(subject.tensor[0].cpu(), expected)

    about = {
        "name": "light",
        "title": "",
        "signed": False,
        "unit": "",
        "reading": "",
        "settings": (),
    }
    light = engine.Method(compute=lambda s, _: s.tensor[0, 0].cpu().numpy(), **about)
    for heatmap in (
        methods.heatmap(subject, light, Target(0)),
        methods.display_map(subject, light, Target(0)),
    ):
        values = heatmap.resized(width, height)
        middle = (np.indices(shape) * values).sum((1, 2)) / values.sum()
        np.testing.assert_allclose(middle, (y, x), atol=0.6)
    side = min(shape) * 112 / 128
    picture = colours.overlay(
        np.full_like(photo, 255), heatmap, colours.Scale(0, 1, "blank"), False
    )
    assert (picture == 255).all(2).sum() == pytest.approx(side**2, rel=0.02)

    mask = np.zeros(shape, bool)
    mask[y - 24 : y + 25, x - 24 : x + 25] = True
    assert model.masking(photo, "black").masked_input(mask).max() == 0
