"""Whether sessions did their job: their records and ratings, the report, and Learned's lessons."""
