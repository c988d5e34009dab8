"""Rewrites the weights of the default demand estimate: python -m training.demand"""

from training.demand.models import FOLDER, encode, train_roles, train_tiers

for name, weights in (("tiers.json", train_tiers()), ("roles.json", train_roles())):
    size = (FOLDER / name).write_bytes(encode(weights))
    print(f"Wrote {name}: {len(weights.terms):,} terms, {size:,} bytes")
