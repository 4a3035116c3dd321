"""Put a built tokenizer in a Hub repo or a model's folder, and harm nothing that is there."""
