"""A stored model knows only hashes, so a change of tokens needs a new FEATURE_VERSION.

After raising it, write the lists again with `python -m tests.unit.test_pinned_tokens`.
"""

from pathlib import Path

import pytest

from bayesmilter.classifier.features import FEATURE_VERSION
from bayesmilter.learning import read_stored

SAMPLES = sorted((Path(__file__).parent / "pinned").glob("*.eml"))


def listing(sample):
    features = read_stored(sample.read_bytes(), b"").features
    pairs = zip(features.groups, features.texts(), strict=True)
    return "".join(f"{group} {text!r}\n" for group, text in pairs)


def pinned(sample):
    return sample.with_suffix(f".v{FEATURE_VERSION}.txt")


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_tokens_change_only_with_the_feature_version(sample):
    assert listing(sample) == pinned(sample).read_text("utf-8")


if __name__ == "__main__":
    for each in SAMPLES:
        with pinned(each).open("x", encoding="utf-8") as file:
            file.write(listing(each))
