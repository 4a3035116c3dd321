"""Build, verify and publish Hugging Face tokenizer folders."""
