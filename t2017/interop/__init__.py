"""Reading Hugging Face's Marian and T5 models into the one Transformer."""
