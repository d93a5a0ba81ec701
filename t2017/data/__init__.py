"""From parallel text to packed batches: corpus, vocabulary, token cache, batches."""
