"""Replays recorded outcomes of several models through the Learned selector and its baselines."""
