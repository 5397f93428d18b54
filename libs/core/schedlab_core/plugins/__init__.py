"""Users' own policies, queue orders and schedulers: loading them, and calling them."""
