"""What an embedding worker does. Every batch has one shape, so that a row's vector does not depend on its company.

The worker's tasks are `images` and `sentences`. Each has the values `backbone` and `items`, and its reply holds the
items' vectors, end to end, in the table `vectors`.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from runner.errors import RoundEnded
from runner.workers.messages import Message

# This tells the worker process to block no library once this module has been imported.
UNWANTED = ()

_BATCH_ROWS = 16
_MOST_TOKENS = 256
# A sentence is padded to a multiple of this many tokens, and batched with others of that length.
_TOKEN_STEP = 16
# This is 65,535 / 255.
_SIXTEEN_BITS_TO_EIGHT = 257
_MOST_CAUSE_CHARACTERS = 200


class _ColourScale(NamedTuple):
    """The mean and the standard deviation of each colour in the images that a backbone was trained on."""

    mean: np.ndarray
    spread: np.ndarray


def images(task: Message) -> Message:
    """Reply with a vector for each image file, which is first resized to a square of `size` pixels."""
    import torch

    model = _model(task.values["backbone"])
    colours = _colour_scale(task.values["backbone"])
    pixels = _read_images(task.values["items"], task.values["size"])
    options = {"interpolate_pos_encoding": True} if model.config.model_type in ("vit", "deit") else {}
    vectors = []
    for rows in _full_batches(np.arange(len(pixels))):
        channels_first = torch.from_numpy((pixels[rows] / 255 - colours.mean) / colours.spread).permute(0, 3, 1, 2)
        with torch.inference_mode():
            states = model(pixel_values=channels_first, **options).last_hidden_state
        if states.ndim == 4:  # A convolutional network gives a map for each channel.
            vectors.append(states.mean((2, 3)))
        else:  # A transformer gives a vector for each token, the first of which stands for the whole image.
            vectors.append(torch.cat([states[:, 0], states.mean(1)], 1))
    return _reply(torch.cat(vectors)[: len(pixels)].numpy())


def sentences(task: Message) -> Message:
    """Reply with a vector of length 1 for each text, in the direction of the sum of its tokens' vectors."""
    import torch

    model = _model(task.values["backbone"])
    tokenizer = _pretrained("AutoTokenizer", task.values["backbone"])
    tokens_by_row = tokenizer(task.values["items"], truncation=True, max_length=_MOST_TOKENS)["input_ids"]
    padded_lengths = np.array([math.ceil(len(tokens) / _TOKEN_STEP) * _TOKEN_STEP for tokens in tokens_by_row])
    vectors = np.zeros((len(tokens_by_row), model.config.hidden_size), np.float32)
    for length in np.unique(padded_lengths):
        for rows in _full_batches(np.flatnonzero(padded_lengths == length)):
            unpadded = {"input_ids": [tokens_by_row[row] for row in rows]}
            batch = tokenizer.pad(unpadded, padding="max_length", max_length=int(length), return_tensors="pt")
            with torch.inference_mode():
                total = (model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1)
            vectors[rows] = torch.nn.functional.normalize(total).numpy()
    return _reply(vectors)


def _read_images(paths: list[str], size: int) -> np.ndarray:
    """Return images × height × width × colours, from 0 to 255."""
    from PIL import Image, ImageOps

    pixels = np.zeros((len(paths), size, size, 3), np.float32)
    for position, path in enumerate(paths):
        try:
            with Image.open(path) as image:
                upright = ImageOps.exif_transpose(image)
                if upright.mode.startswith("I"):  # Sixteen bits of grey would be cut off at 255.
                    upright = Image.fromarray((np.asarray(upright) // _SIXTEEN_BITS_TO_EIGHT).astype(np.uint8))
                pixels[position] = upright.convert("RGB").resize((size, size), Image.Resampling.BICUBIC)
        except (OSError, ValueError, Image.DecompressionBombError):
            raise RoundEnded("failed", "data", f"{path} cannot be read as an image. Replace it.") from None
    return pixels


def _full_batches(rows: np.ndarray) -> np.ndarray:
    """Return the rows in batches of one size. The last is filled by starting over from the first row."""
    return np.resize(rows, (math.ceil(len(rows) / _BATCH_ROWS), _BATCH_ROWS))


def _reply(vectors: np.ndarray) -> Message:
    return Message({}, {"vectors": pa.table({"value": vectors.ravel()})})


@cache
def _model(backbone: str) -> Any:
    return _pretrained("AutoModel", backbone, use_safetensors=True).float().eval()


@cache
def _colour_scale(backbone: str) -> _ColourScale:
    from transformers import ImageProcessingMixin

    try:
        settings = ImageProcessingMixin.get_image_processor_dict(backbone)[0]
        return _ColourScale(np.array(settings["image_mean"], np.float32), np.array(settings["image_std"], np.float32))
    except (OSError, KeyError):
        reason = f'"{backbone}" is no backbone for images: it has no preprocessor_config.json that gives their colours.'
        raise RoundEnded("failed", "data", reason) from None


@cache
def _pretrained(class_name: str, backbone: str, **options: Any) -> Any:
    """Load a part of a backbone by the Transformers class of this name, without running any code that comes with it."""
    import transformers

    try:
        return getattr(transformers, class_name).from_pretrained(backbone, trust_remote_code=False, **options)
    except (OSError, ValueError, ImportError) as error:
        cause = " ".join(str(error).split())[:_MOST_CAUSE_CHARACTERS]
        advice = "Name a Transformers model with safetensors weights, on the Hugging Face hub or in a folder."
        raise RoundEnded("failed", "data", f'the backbone "{backbone}" cannot be loaded ({cause}). {advice}') from None
