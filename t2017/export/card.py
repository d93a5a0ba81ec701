"""The model card: what the export is, and how to use it."""

from t2017.model.shapes import count_parameters
from t2017.trained import TrainedModel

USAGE = {
    "t2017": """import t2017

print(t2017.load(FOLDER).translate([TEXT])[0])""",
    "marian": """from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(FOLDER)
model = AutoModelForSeq2SeqLM.from_pretrained(FOLDER)
ids = model.generate(**tokenizer([TEXT], return_tensors="pt"))
print(tokenizer.decode(ids[0], skip_special_tokens=True))""",
    "ctranslate2": """import ctranslate2
from sentencepiece import SentencePieceProcessor

source, target = (SentencePieceProcessor(f"{FOLDER}/{side}.spm") for side in ("source", "target"))
[result] = ctranslate2.Translator(FOLDER).translate_batch([source.encode(TEXT, out_type=str)])
print(target.decode(result.hypotheses[0]))""",
}


def model_card(trained: TrainedModel, format_name: str) -> str:
    data, model = trained.config.data, trained.config.model
    task = (
        "A text-to-text model"
        if data.task == "prompt"
        else f"Translation from {data.source} to {data.target}"
    )
    # t2017 adds the prefix itself. Elsewhere it is part of the text.
    text = f"{data.prefix.strip()} A dog runs.".strip() if format_name != "t2017" else "A dog runs."
    fields = "\n".join(f"| {name} | {value} |" for name, value in vars(model).items())
    size = f"{count_parameters(trained.params):,} parameters and {trained.vocabulary.size:,} pieces"
    return f"""# {task}

An encoder-decoder Transformer with {size}, exported by t2017 in the
{format_name} format. It was trained on inputs of up to {trained.longest_source} tokens. The terms
of its training data, and of any model that it began from, apply to it.

```python
FOLDER, TEXT = ".", {text!r}
{USAGE[format_name]}
```

| Field | Value |
|---|---|
{fields}
"""
