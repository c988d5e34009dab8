"""Where outcomes are kept. A store holds bytes and sums, and knows none of the rules."""
