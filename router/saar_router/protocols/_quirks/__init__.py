"""What a pool's profile changes in a request, whether that was translated or not."""
