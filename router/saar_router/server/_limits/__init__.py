"""Holds each request to its caller's budget and rate limits."""
