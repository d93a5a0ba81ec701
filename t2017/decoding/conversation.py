"""A conversation with a text-to-text model."""

from typing import Any

from t2017.data.text import clean
from t2017.decoding.options import Options
from t2017.decoding.translator import Translator


class Conversation:
    """Each prompt holds as many earlier turns as fit the longest input that the model knows."""

    def __init__(self, translator: Translator, turns: int | None = None, **options: Any) -> None:
        """`turns` is the most earlier turns to send. `options` are those of `translate`."""
        self.translator, self.turns = translator, turns
        self.options: dict[str, Any] = options | {"task": "prompt"}
        asked = Options(**self.options).checked(translator.config.model.longest_sentence)
        self._prefix = asked.applied_to(translator.config).data.prefix
        self.history: list[tuple[str, str]] = []

    def say(self, message: str) -> str:
        if not clean(message):
            return ""
        [answer] = self.translator.translate([self.prompt(message)], **self.options)
        self.history.append((message, answer))
        return answer

    def prompt(self, message: str) -> str:
        """The message alone, if no earlier turn goes with it."""
        prompt, transcript = message, f"User: {message} Assistant:"
        for said, answered in self.history[::-1][: self.turns]:
            transcript = f"User: {said} Assistant: {answered} {transcript}"
            [ids] = self.translator.vocabulary.encode([f"{self._prefix} {transcript}"])
            if len(ids) > self.translator.longest_source:
                break
            prompt = transcript
        return prompt
