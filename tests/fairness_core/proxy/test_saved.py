"""The name proxy is trained once on a machine."""

from unittest import mock

import pytest

from fairness_core.proxy import NameProxy, Training, saved
from fairness_core.proxy.name_proxy import MANIFEST
from fairness_core.proxy.settings import NameFiles


@pytest.fixture
def train(name_proxy, tmp_path, monkeypatch):
    """Stands in for the training, and counts it. The cache starts empty."""
    monkeypatch.setenv("DISPARITY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(saved, "build_name_tables", mock.Mock())
    monkeypatch.setattr(NameProxy, "train", mock.Mock(return_value=name_proxy))
    return NameProxy.train


def test_it_is_trained_again_only_for_other_settings_or_after_damage(train, name_proxy, tmp_path):
    saved.find_proxy(tmp_path / "no home")
    assert saved.find_proxy(tmp_path / "no home").quality == name_proxy.quality
    assert train.call_count == 1
    [weights] = tmp_path.glob("cache/*/lstm.safetensors")
    weights.write_bytes(weights.read_bytes()[:100])
    weights.with_name(MANIFEST).touch()  # so that it is read again, as by a new process
    for _ in range(2):
        saved.find_proxy(tmp_path / "no home")
    assert train.call_count == 2
    saved.cached_proxy(NameFiles(), Training(seed=1))
    assert train.call_count == 3


def test_a_cache_that_cannot_be_written_stops_nothing(train, name_proxy, tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder would be")
    assert saved.cached_proxy(NameFiles(), Training()) is name_proxy
    assert train.call_count == 1
