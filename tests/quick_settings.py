"""Settings under which a retention method fits in a moment, and still finds a strong signal."""

QUICK = {
    "habit": {"rounds": 20, "networks": 1, "steps": 80},
    "wsdm": {"effort": 0.04, "epochs": 1, "epoch_rows": 2000},
}
