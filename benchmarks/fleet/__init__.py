"""Routers before a simulated pool of vLLM replicas: python -m benchmarks.fleet TRACES"""
