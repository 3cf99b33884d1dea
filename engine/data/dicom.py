"""A DICOM photograph's pixels, whichever way they are compressed."""

import io
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from PIL import Image
from pydicom import uid

_END_OF_IMAGE = b"\xff\xd9"


def read_record(content: bytes) -> pydicom.Dataset:
    return pydicom.dcmread(io.BytesIO(content))


def picture(record: pydicom.Dataset) -> Image.Image:
    """Of a record with one frame."""
    syntax, bits = record.file_meta.TransferSyntaxUID, record.BitsStored
    ordinary_jpeg = syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit) and bits == 8
    if ordinary_jpeg:
        pixels = _jpeg_pixels(record)
    elif syntax in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes):
        pixels = _other_jpeg_pixels(record)
    else:
        pixels = record.pixel_array
    if record.PhotometricInterpretation == "PALETTE COLOR":
        pixels = pydicom.pixels.apply_color_lut(pixels, record)
        bits = 8 * pixels.itemsize
    image = Image.fromarray((pixels >> max(bits - 8, 0)).astype(np.uint8))
    image.info["icc_profile"] = record.get("ICCProfile")
    return image


def _frame(record: pydicom.Dataset) -> bytes:
    return pydicom.encaps.get_frame(record.PixelData, 0, number_of_frames=1)


def _jpeg_pixels(record: pydicom.Dataset) -> NDArray[np.integer]:
    jpeg = Image.open(io.BytesIO(_frame(record)), formats=["JPEG"])
    if jpeg.size != (record.Columns, record.Rows):
        raise ValueError("its JPEG has another size than its header gives")
    # Pillow converts a JPEG that says it is YCbCr, and pydicom would convert it again.
    if "jfif" in jpeg.info or jpeg.info.get("adobe_transform"):
        return np.asarray(jpeg)
    return record.pixel_array


def _other_jpeg_pixels(record: pydicom.Dataset) -> NDArray[np.integer]:
    """JPEG Lossless, JPEG-LS and 12-bit JPEG, for which pydicom has no decoder of its own."""
    import imagecodecs

    frame, bits, channels = _frame(record), record.BitsStored, record.SamplesPerPixel
    if _END_OF_IMAGE not in frame:  # libjpeg would paint the rest grey
        raise ValueError("its JPEG is cut short")
    # Given the memory to fill, a decoder refuses a frame that is larger than the header says.
    out: Any = bytearray(record.Rows * record.Columns * channels * (1 if bits <= 8 else 2))
    if record.file_meta.TransferSyntaxUID in uid.JPEGLSTransferSyntaxes:
        samples = imagecodecs.jpegls_decode(frame, out=out)
    else:
        space = "RGB" if channels > 1 else "GRAYSCALE"  # the same in and out converts nothing
        samples = imagecodecs.jpeg8_decode(frame, colorspace=space, outcolorspace=space, out=out)
    if not record.PhotometricInterpretation.startswith("YBR"):
        return samples
    extra = max(bits - 8, 0)  # pydicom converts only 8 bits
    rgb = pydicom.pixels.convert_color_space((samples >> extra).astype(np.uint8), "YBR_FULL", "RGB")
    return rgb.astype(samples.dtype) << extra
