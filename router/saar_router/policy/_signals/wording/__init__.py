"""What the words of a message say about the work, by weights trained on prompts to agents."""
