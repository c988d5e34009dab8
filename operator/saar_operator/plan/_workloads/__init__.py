"""What runs for a vllm pool."""
