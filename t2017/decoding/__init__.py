"""From source text to translations: search, batching and the Translator."""
