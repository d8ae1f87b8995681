"""CTR-RAD (Zhang, Kang, Li, Qiu and Li, KDD 2024): a click-through model scores each app that the user has.

Equation numbers in this package are that paper's.
"""
