import types

import huggingface_hub
import pytest
from huggingface_hub import errors

from t2017.errors import UserError
from t2017.interop.hub import Repository


def test_a_failed_download_is_not_taken_for_an_absent_file(monkeypatch):
    def download(name, file, revision):
        if file == "config.json":
            return "snapshots/commit/config.json"
        assert revision == "commit"
        cause = OSError()
        cause.response = types.SimpleNamespace(status_code=404 if file == "absent.json" else 503)
        raise errors.LocalEntryNotFoundError("") from cause

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    assert Repository("owner/model").settings("absent.json", required=False) == {}
    with pytest.raises(UserError, match=r"there\.json could not be fetched"):
        Repository("owner/model").settings("there.json", required=False)
