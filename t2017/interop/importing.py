"""From a Hugging Face folder or hub name to a trained model."""

from t2017.errors import UserError
from t2017.interop.hub import Repository, is_hub_name
from t2017.interop.marian import import_marian
from t2017.interop.t5 import import_t5
from t2017.trained import TrainedModel

IMPORTERS = {"marian": import_marian, "t5": import_t5}


def import_model(name: str) -> TrainedModel:
    repository = Repository(name)
    if not repository.find("config.json"):
        hub = ", and no model of that name could be fetched from the hub" * is_hub_name(name)
        raise UserError(
            f"{name} is not a run or a model: it has no config.json{hub}. Give a --workdir of "
            "t2017 train, an export, a Hugging Face folder, or a hub name such as "
            "google-t5/t5-small."
        )
    kind = repository.settings("config.json").get("model_type")
    if str(kind) not in IMPORTERS:
        raise UserError(
            f"{name} has the architecture {kind}. t2017 reads {' and '.join(IMPORTERS)}."
        )
    try:
        return IMPORTERS[str(kind)](repository)
    except KeyError as error:
        raise UserError(f"Cannot import {name}: it lacks {error}.") from error
    except UserError as error:
        raise UserError(f"Cannot import {name}. {error}") from error
    except (TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise UserError(f"Cannot import {name}: a setting has a wrong value ({error}).") from error
