"""What works, though hardly as its author means it to."""
