import io
import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pydicom
import pytest
import tifffile
from PIL import Image, ImageCms
from skimage.color import rgb2lab

from engine import InputError
from engine.data import images
from engine.data.catalog import read_dataset
from engine.data.preprocessing import Preprocessing


def saved(image, kind, **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(
        buffer, kind, **options
    )
    return buffer.getvalue()


def dicom(pixels, bits=8, frame=None, syntax=None, space="RGB"):
    record = pydicom.Dataset()
    record.SOPClassUID = pydicom.uid.DermoscopicPhotographyImageStorage
    record.PatientName = "Secret^Patient"
    record.set_pixel_data(pixels, "RGB", bits)
    if frame:
        record.PixelData = pydicom.encaps.encapsulate([bytes(frame)])
        record.file_meta.TransferSyntaxUID, record.PhotometricInterpretation = syntax, space
    buffer = io.BytesIO()
    record.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def lossless_dicom(pixels, bits=8, keep=None, **options):
    frame = imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=bits)[:keep]
    return dicom(pixels, bits, frame, pydicom.uid.JPEGLosslessSV1, **options)


def jpeg_ls_dicom(pixels):
    return dicom(pixels, 8, imagecodecs.jpegls_encode(pixels), pydicom.uid.JPEGLSLossless)


def planar_jpeg_ls_dicom(pixels):
    """One frame header for three channels, then the scan of each."""
    height, width, _ = pixels.shape
    frame = b"\xff\xd8\xff\xf7" + struct.pack(">HBHHB", 17, 8, height, width, 3)
    frame += b"\1\x11\0\2\x11\0\3\x11\0"
    for channel in range(3):
        grey = bytes(imagecodecs.jpegls_encode(pixels[..., channel].copy()))
        scan = bytearray(grey[grey.index(b"\xff\xda") : grey.rindex(b"\xff\xd9")])
        scan[5] = channel + 1
        frame += scan
    return dicom(pixels, 8, frame + b"\xff\xd9", pydicom.uid.JPEGLSLossless)


def tiff(samples, photometric="rgb", **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, samples, photometric=photometric, **options)
    return buffer.getvalue()


def deep(pixels):
    return pixels.astype(np.uint16) * 257


def heic(pixels, **options):
    buffer = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(buffer, quality=90, **options)
    return buffer.getvalue()


def avif(pixels, primaries=1):
    return bytes(imagecodecs.avif_encode(pixels, 95, speed=10, primaries=primaries, transfer=13))


def error(content, photo):
    return np.abs(images.decode(content, "x").astype(int) - photo).mean()


def srgb_profile():
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


LOSSLESS = {
    "png": lambda p: saved(p, "PNG"),
    "bmp": lambda p: saved(p, "BMP"),
    "tiff": lambda p: saved(p, "TIFF"),
    "webp": lambda p: saved(p, "WEBP", lossless=True, method=0),
    "alpha": lambda p: saved(Image.fromarray(p).convert("RGBA"), "PNG"),
    "16-bit png": lambda p: cv2.imencode(".png", p[..., ::-1].astype(np.uint16) * 257)[1].tobytes(),
    "16-bit tiff": lambda p: tiff(deep(p)),
    "planar 16-bit tiff": lambda p: tiff(deep(p).transpose(2, 0, 1), planarconfig="separate"),
    "big-endian 16-bit tiff": lambda p: tiff(deep(p), byteorder=">"),
    "cmyk": lambda p: saved(Image.fromarray(p).convert("CMYK"), "TIFF"),
    "srgb profile": lambda p: saved(p, "PNG", icc_profile=srgb_profile()),
    "dicom": dicom,
    "12-bit dicom": lambda p: dicom(p.astype(np.uint16) << 4, 12),
    "jpeg lossless dicom": lossless_dicom,
    "12-bit jpeg lossless dicom": lambda p: lossless_dicom(p.astype(np.uint16) << 4, 12),
    "jpeg-ls dicom": jpeg_ls_dicom,
    "planar jpeg-ls dicom": planar_jpeg_ls_dicom,
}


@pytest.mark.parametrize("form", LOSSLESS)
def test_a_photograph_is_the_same_in_every_form(photo, form):
    np.testing.assert_array_equal(images.decode(LOSSLESS[form](photo), "wrong.jpg"), photo)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize(("tag", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation_is_applied(photo, kind, tag, turns):
    exif = Image.Exif()
    exif[0x0112] = tag
    content = saved(np.rot90(photo, turns).copy(), kind, exif=exif)
    np.testing.assert_array_equal(images.decode(content, "x"), photo)


def test_lossy_forms_keep_their_colours(photo):
    picture = Image.fromarray(photo)
    cmyk, palette = (
        saved(picture.convert("CMYK"), "JPEG", quality=95),
        saved(picture.quantize(), "PNG"),
    )
    ybr = lossless_dicom(np.asarray(picture.convert("YCbCr")), space="YBR_FULL")
    lab = tiff(rgb2lab(photo).dot(np.diag([2.55, 1, 1])).round().astype(int).astype(np.uint8), 8)
    for content in (heic(photo), avif(photo), cmyk, palette, ybr, lab):
        assert error(content, photo) < 2.5


JFIF_BYTES = 18
ADOBE_YCBCR = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\1"


@pytest.mark.parametrize("adobe", [b"", ADOBE_YCBCR])
@pytest.mark.parametrize("jfif", [0, JFIF_BYTES])
def test_a_jpeg_in_a_dicom_is_converted_once(photo, jfif, adobe):
    jpeg = saved(photo, "JPEG", quality=95, subsampling="4:2:2")
    frame = jpeg[: 2 + jfif] + adobe + jpeg[2 + JFIF_BYTES :]
    content = dicom(photo, 8, frame, pydicom.uid.JPEGBaseline8Bit, "YBR_FULL_422")
    assert error(content, images.decode(jpeg, "x")) < 0.5


@pytest.mark.parametrize("kind", ["heic", "avif"])
def test_display_p3_without_a_profile_is_honoured(kind):
    # sRGB's (200, 60, 50), in Display P3.
    p3 = np.full((64, 64, 3), (185, 71, 58), np.uint8)
    numbers = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 6}
    content = heic(p3, **numbers, full_range_flag=1) if kind == "heic" else avif(p3, 12)
    assert error(content, np.array([200, 60, 50])) < 1.5


@pytest.mark.parametrize("profile", [b"not a profile", imagecodecs.cms_profile("gray", gamma=2.2)])
def test_a_useless_profile_is_ignored(photo, profile):
    plain = images.decode(saved(photo, "JPEG"), "x")
    assert error(saved(photo, "JPEG", icc_profile=profile), plain) == 0


def test_a_colour_profile_is_honoured(photo):
    profile = bytearray(srgb_profile())  # with red and blue exchanged, though it is still "sRGB"
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    profile[red], profile[blue] = ord("b"), ord("r")
    decoded = images.decode(saved(photo[..., ::-1].copy(), "PNG", icc_profile=bytes(profile)), "x")
    assert np.abs(decoded.astype(int) - photo).max() <= 1


def test_erased_pixels_stay_erased(photo):
    alpha = np.full(photo.shape[:2], 255, np.uint8)
    alpha[:50] = 0
    decoded = images.decode(saved(np.dstack([photo, alpha]), "PNG"), "x")
    assert not decoded[:50].any() and (decoded[50:] == photo[50:]).all()


def claiming_size(side):
    content = bytearray(saved(np.zeros((64, 64, 3), np.uint8), "PNG"))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return bytes(content)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda p: saved(p[..., 0], "JPEG"), "greyscale"),
        (lambda p: saved(p[:20, :20], "PNG"), "too small"),
        (lambda p: saved(p, "JPEG")[:9000], "truncated"),
        (lambda p: saved(p, "PNG")[:9000], "truncated"),
        (lambda p: dicom(p)[:9000], "truncated"),
        (lambda p: tiff(p)[:9000], "truncated"),
        (lambda p: lossless_dicom(p, keep=9000), "truncated"),
        (lambda p: tiff(deep(p), "cielab"), "16-bit Lab"),
        (lambda p: heic(p[:64, :64], transfer_characteristics=18), "HDR"),
        (lambda p: b"", "not a JPEG"),
        (lambda p: claiming_size(10_000), "megapixels"),
        (lambda p: claiming_size(60_000), "megapixels"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_bad_image_names_its_cause(photo, make, cause):
    with pytest.raises(InputError, match=f"^scan.jpg .*{cause}"):
        images.decode(make(photo), "scan.jpg")


@pytest.mark.parametrize("seed", range(12))
def test_damage_is_either_harmless_or_an_input_error(photo, seed):
    rng = np.random.default_rng(seed)
    content = bytearray(saved(photo[:90, :90], ["JPEG", "PNG", "WEBP", "BMP"][seed % 4]))
    for position in rng.integers(0, min(len(content), 400), 4):
        content[position] = rng.integers(256)
    try:
        assert images.decode(bytes(content), "x").shape[2] == 3
    except InputError as error:
        assert "\n" not in str(error)


def test_originals_reduce_to_exactly_their_training_copies(real):
    originals = read_dataset(real / "originals")
    assert len(originals.cases) == 21
    for case in originals.cases.itertuples():
        copy = (real / "isic2018" / "ISIC2018_Task3_Test_Input" / f"{case.id}.jpg").read_bytes()
        reduced = Preprocessing().reduce(originals.photo(case))
        np.testing.assert_array_equal(reduced, images.decode(copy, case.id))
