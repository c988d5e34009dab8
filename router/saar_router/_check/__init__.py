"""`saar check`: a few tiny requests to each pool, and what their answers say."""
